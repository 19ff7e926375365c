//! The arguments as they are shown to the person who is asked to confirm or approve a call.

use toolgate_core::Arguments;
use toolgate_core::json::{Kind, Node, is_invisible};

use super::error::CallError;

/// Larger arguments are shown without line breaks and indentation, which could take many times their own size.
const MAX_INDENTED_NODES: usize = 2000;
const MAX_SHOWN_BYTES: usize = 10 << 20;

/// Nothing is left out, since the person agrees to all of it. The limit is above that of a request, so a file fits.
pub fn show(arguments: &Arguments) -> Result<String, CallError> {
    let root = arguments.root();
    let layout = if root.node_count() > MAX_INDENTED_NODES { Layout::Compact } else { Layout::Indented };
    let mut writer = Writer { layout, out: String::new() };
    writer.write(root, 0);
    if writer.is_full() {
        let reason = "The arguments are too large to be shown for confirmation; send less in one call.";
        return Err(CallError::RefusedArguments(reason.to_owned()));
    }
    Ok(writer.out)
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Indented,
    Compact,
}

struct Writer {
    layout: Layout,
    out: String,
}

impl Writer {
    fn write(&mut self, value: Node<'_>, level: usize) {
        match value.kind() {
            Kind::Array => self.write_container(['[', ']'], value.items().map(|item| (None, item)), level),
            Kind::Object => {
                self.write_container(['{', '}'], value.entries().map(|(key, member)| (Some(key), member)), level);
            }
            Kind::String => self.write_quoted(&value.as_str().unwrap_or_default()),
            _ => self.out.push_str(&String::from_utf8_lossy(value.text())),
        }
    }

    fn write_container<'a>(
        &mut self,
        [opening, closing]: [char; 2],
        children: impl Iterator<Item = (Option<Node<'a>>, Node<'a>)>,
        level: usize,
    ) {
        self.out.push(opening);
        for (key, child) in children {
            if self.is_full() {
                return;
            }
            self.break_line(level + 1);
            if let Some(key) = key {
                self.write_quoted(&key.as_str().unwrap_or_default());
                self.out.push_str(if self.layout == Layout::Indented { ": " } else { ":" });
            }
            self.write(child, level + 1);
            self.out.push(',');
        }
        if self.out.ends_with(',') {
            self.out.pop();
            self.break_line(level);
        }
        self.out.push(closing);
    }

    /// Escapes the characters that would hide or reorder what the person reads, too.
    fn write_quoted(&mut self, text: &str) {
        for character in serde_json::to_string(text).unwrap_or_default().chars() {
            if self.is_full() {
                return;
            }
            if is_invisible(character) {
                self.out.extend(character.escape_unicode());
            } else {
                self.out.push(character);
            }
        }
    }

    fn break_line(&mut self, level: usize) {
        if self.layout == Layout::Indented {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", level));
        }
    }

    fn is_full(&self) -> bool {
        self.out.len() > MAX_SHOWN_BYTES
    }
}
