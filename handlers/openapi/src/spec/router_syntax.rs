//! Generators often leave a router's own way to write a variable in a path. Here, those become `{name}`.

use toolgate_core::budget;

/// How many `-` and `.` a name after `:` may have.
const MAX_NAME_SEPARATORS: usize = 8;

/// `key` with braces around each variable. Outside of braces, only a name that `is_declared` counts as one.
pub(super) fn with_braces(key: &str, is_declared: &dyn Fn(&str) -> bool) -> String {
    // In `/{cancel}:cancel`, the second is a verb.
    let is_variable = |name: &str| is_declared(name) && !key.contains(&format!("{{{name}}}"));
    // Django's routes are regular expressions. Anywhere else, `$` is a literal, as in OData's `/$count`.
    let is_regex = key.starts_with('^') || key.starts_with("/^") || key.contains("(?P<") || key.contains("(?<");
    let mut out = String::with_capacity(key.len());
    let mut rest = key;
    let mut open_groups = 0_usize;
    while let Some(character) = rest.chars().next() {
        let next = &rest[character.len_utf8()..];
        if let Some((inner, after)) = enclosed(rest, '{', '}') {
            rest = after;
            match variable_in_group(inner, is_declared) {
                Some(name) if is_variable(name) => {
                    open_groups += 1;
                    rest = next;
                }
                // The group is optional, and nothing fills it.
                Some(_) => {}
                None => push_braced(&mut out, inner, is_declared),
            }
        } else if let Some((name, constraint, after)) =
            variable_at(rest, is_declared).filter(|(name, ..)| is_variable(name))
        {
            out += &if constraint.is_empty() { format!("{{{name}}}") } else { format!("{{{name}:{constraint}}}") };
            rest = after;
        } else {
            match character {
                '}' if open_groups > 0 => open_groups -= 1,
                '^' if is_regex && (out.is_empty() || out.ends_with('/')) => {}
                '$' if is_regex && next.is_empty() => {}
                '\\' if is_regex && next.starts_with(['.', '-', '/', '$']) => {
                    out += &next[..1];
                    rest = &next[1..];
                    continue;
                }
                // A template literal's `${id}`
                '$' if enclosed(next, '{', '}').is_some_and(|(name, _)| is_declared(name)) => {}
                literal => out.push(literal),
            }
            rest = next;
        }
    }
    out
}

/// Appends what a path writes as `{inner}`.
fn push_braced(out: &mut String, inner: &str, is_declared: &dyn Fn(&str) -> bool) {
    // Go's `{$}` only marks the end of the path.
    if inner == "$" && !is_declared(inner) {
        return;
    }
    // RFC 6570 puts the separator inside.
    let has_separator = inner.starts_with(['/', '.']) && !inner.starts_with("...") && !is_declared(inner);
    let (separator, name) = inner.split_at(usize::from(has_separator));
    out.extend([separator, "{", name, "}"]);
}

/// The first variable in an optional group of Express 5, such as `{/:id}` or `{.:format}`, which has `inner`.
fn variable_in_group<'a>(inner: &'a str, is_declared: &dyn Fn(&str) -> bool) -> Option<&'a str> {
    const SEPARATORS: [char; 3] = ['/', '.', '-'];
    let (before, marked) = inner.split_at(inner.find([':', '*'])?);
    if !before.starts_with(SEPARATORS) || !before.ends_with(SEPARATORS) {
        return None;
    }
    variable_at(marked, is_declared).map(|(name, ..)| name)
}

/// The name and the constraint of what looks like a variable at the start of `text`, and the rest.
pub(super) fn variable_at<'a>(
    text: &'a str,
    is_declared: &dyn Fn(&str) -> bool,
) -> Option<(&'a str, &'a str, &'a str)> {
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
    let (name, rest) = marked.split_at(name_length(marked, is_declared));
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

/// The length of the name that `text` begins with. It goes on past a `-` or a `.` only where that makes a declared one.
fn name_length(text: &str, is_declared: &dyn Fn(&str) -> bool) -> usize {
    let word_end = |start: usize| {
        text[start..].find(|it: char| !it.is_alphanumeric() && it != '_').map_or(text.len(), |at| start + at)
    };
    let mut end = word_end(0);
    let mut length = end;
    for _ in 0..MAX_NAME_SEPARATORS {
        if !text[end..].starts_with(['-', '.']) {
            break;
        }
        end = word_end(end + 1);
        if is_declared(&text[..end]) {
            length = end;
        }
    }
    length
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
