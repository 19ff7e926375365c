//! Generators often leave a router's own way to write a variable in a path. Here, those become `{name}`.

use toolgate_core::budget;

/// `key` with braces around each variable. Outside of braces, only a name that `is_declared` counts as one.
pub(super) fn with_braces(key: &str, is_declared: &dyn Fn(&str) -> bool) -> String {
    let mut out = String::with_capacity(key.len());
    let mut rest = key;
    while let Some(character) = rest.chars().next() {
        if let Some((inner, after)) = enclosed(rest, '{', '}') {
            // RFC 6570 puts the separator inside.
            let (separator, name) = inner.split_at(usize::from(inner.starts_with(['/', '.']) && !is_declared(inner)));
            out += &format!("{separator}{{{name}}}");
            rest = after;
        } else if let Some((name, constraint, after)) = variable_at(rest).filter(|(name, ..)| is_declared(name)) {
            out += &if constraint.is_empty() { format!("{{{name}}}") } else { format!("{{{name}:{constraint}}}") };
            rest = after;
        } else {
            out.push(character);
            rest = &rest[character.len_utf8()..];
        }
    }
    out
}

/// The name and the constraint of what looks like a variable at the start of `text`, and the rest.
pub(super) fn variable_at(text: &str) -> Option<(&str, &str, &str)> {
    // Flask's and Django's `<int:id>`
    if let Some((inner, rest)) = enclosed(text, '<', '>') {
        let (converter, name) = inner.rsplit_once(':').unwrap_or(("", inner));
        return Some((name, converter, rest));
    }
    // A named group of a regular expression
    if let Some((inner, rest)) = enclosed(text, '(', ')') {
        let (name, pattern) = inner.strip_prefix("?P<").or(inner.strip_prefix("?<"))?.split_once('>')?;
        return Some((name, pattern, rest));
    }
    // Next.js's `[id]` and `[...path]`
    if let Some((inner, rest)) = enclosed(text, '[', ']') {
        return Some(inner.strip_prefix("...").map_or((inner, "", rest), |name| (name, "*", rest)));
    }
    // Express's `:id`, `:id(\d+)`, `:id?`, `:path*` and `*path`
    let marked = text.strip_prefix([':', '*'])?;
    let (name, rest) =
        marked.split_at(marked.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(marked.len()));
    if name.is_empty() {
        return None;
    }
    let (mut constraint, mut rest) = enclosed(rest, '(', ')').unwrap_or(("", rest));
    if text.starts_with('*') {
        constraint = "*";
    } else if let Some(after) = rest.strip_prefix(['*', '+']) {
        (constraint, rest) = ("*", after);
    }
    let without_mark = rest.strip_prefix('?').filter(|after| after.is_empty() || after.starts_with('/'));
    Some((name, constraint, without_mark.unwrap_or(rest)))
}

/// What stands between the bracket that `text` begins with and the one that closes it, and the rest.
pub(super) fn enclosed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(open)?;
    budget::spend(1 + inside.len() / 8).ok()?;
    let mut depth = 0_usize;
    for (at, character) in inside.char_indices() {
        if character == open {
            depth += 1;
        } else if character == close && depth == 0 {
            return Some((&inside[..at], &inside[at + 1..]));
        } else if character == close {
            depth -= 1;
        }
    }
    None
}
