//! Restating what ECMA-262 allows only without the `u` flag, which the parser would refuse or read in another way.

use std::ops::RangeInclusive;

const LEADS: RangeInclusive<u32> = 0xD800..=0xDBFF;
const TRAILS: RangeInclusive<u32> = 0xDC00..=0xDFFF;
/// No count of repetitions, code point or name of a property is longer.
const MAX_BRACED_BYTES: usize = 64;

/// `source` in the syntax that all engines read alike.
pub fn modernized(source: &str) -> String {
    let mut out = String::with_capacity(source.len());
    let mut rest = source;
    while let Some((atom, after)) = first_atom(rest) {
        if let Some((class, after)) = surrogate_pair(rest) {
            out += &class;
            rest = after;
        } else if atom == "[" {
            rest = write_class(&mut out, after);
        } else {
            match atom {
                "{" if !is_count(rest) => out += r"\{",
                _ => out += without_needless_escape(atom),
            }
            rest = after;
        }
    }
    out
}

/// The character or the escape that `text` begins with, and the rest.
fn first_atom(text: &str) -> Option<(&str, &str)> {
    let mut characters = text.chars();
    let first = characters.next()?;
    let Some(escaped) = characters.next().filter(|_| first == '\\') else {
        return text.split_at_checked(first.len_utf8());
    };
    let after = characters.as_str();
    let hex_digits =
        |count| if after.bytes().take(count).filter(u8::is_ascii_hexdigit).count() == count { count } else { 0 };
    let more = match escaped {
        'u' | 'x' | 'p' | 'P' if after.starts_with('{') => braced(after).map_or(0, |inner| inner.len() + 2),
        'u' => hex_digits(4),
        'x' => hex_digits(2),
        _ => 0,
    };
    text.split_at_checked(text.len() - after.len() + more)
}

/// What stands between the braces that `text` begins with.
fn braced(text: &str) -> Option<&str> {
    text.get(1..text.bytes().take(MAX_BRACED_BYTES).position(|byte| byte == b'}')?)
}

fn is_count(text: &str) -> bool {
    let is_in_count = |byte: u8| byte.is_ascii_digit() || byte == b',' || byte == b' ';
    braced(text).is_some_and(|inner| !inner.is_empty() && inner.bytes().all(is_in_count))
}

/// To the parser, `\<` and `\>` are the edges of a word.
fn without_needless_escape(atom: &str) -> &str {
    match atom.strip_prefix('\\') {
        Some(escaped) if escaped == "<" || escaped == ">" || escaped.starts_with(|it: char| !it.is_ascii()) => escaped,
        _ => atom,
    }
}

/// Writes the class whose `[` stood before `rest`, and returns what follows it.
fn write_class<'a>(out: &mut String, mut rest: &'a str) -> &'a str {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        rest = after;
    }
    while let Some((start, after)) = first_atom(rest) {
        *out += without_needless_escape(start);
        rest = after;
        if start == "]" {
            break;
        }
        let Some((end, after)) = rest.strip_prefix('-').and_then(first_atom).filter(|(end, _)| *end != "]") else {
            continue;
        };
        // In `[\w-.]`, the hyphen stands for itself.
        *out += if is_class_escape(start) || is_class_escape(end) { r"\-" } else { "-" };
        *out += without_needless_escape(end);
        rest = after;
        // A range that holds the surrogates takes each half of an emoji.
        if code_of(start).is_some_and(|code| code <= *LEADS.start())
            && code_of(end).is_some_and(|code| (*TRAILS.end()..=0xFFFF).contains(&code))
        {
            *out += r"\u{10000}-\u{10FFFF}";
        }
    }
    rest
}

fn is_class_escape(atom: &str) -> bool {
    matches!(atom, r"\d" | r"\D" | r"\s" | r"\S" | r"\w" | r"\W") || atom.starts_with(r"\p") || atom.starts_with(r"\P")
}

/// Escapes such as `\t` count as 0, since it only matters where a code lies among the surrogates.
fn code_of(atom: &str) -> Option<u32> {
    match atom.strip_prefix(r"\u").or(atom.strip_prefix(r"\x")) {
        Some(digits) => u32::from_str_radix(digits.trim_matches(['{', '}']), 16).ok(),
        None if is_class_escape(atom) => None,
        None if atom.starts_with('\\') => Some(0),
        None => atom.chars().next().map(u32::from),
    }
}

/// The class of whole characters that `text` begins with, if it gives them by halves as `\uD83D[\uDE00-\uDE4F]` does.
fn surrogate_pair(text: &str) -> Option<(String, &str)> {
    let (leads, rest) = code_units(text, &LEADS)?;
    let (trails, rest) = code_units(rest, &TRAILS).filter(|_| text.starts_with('[') || rest.starts_with('['))?;
    if leads.start() != leads.end() && trails != TRAILS {
        return None;
    }
    let joined = |lead: &u32, trail: &u32| 0x10000 + ((lead - LEADS.start()) << 10) + (trail - TRAILS.start());
    let (first, last) = (joined(leads.start(), trails.start()), joined(leads.end(), trails.end()));
    Some((format!(r"[\u{{{first:X}}}-\u{{{last:X}}}]"), rest))
}

/// The escape or the class of one range that `text` begins with, if it lies within `all`.
fn code_units<'a>(text: &'a str, all: &RangeInclusive<u32>) -> Option<(RangeInclusive<u32>, &'a str)> {
    let unit = |text: &'a str| {
        let (atom, rest) = first_atom(text)?;
        Some((code_of(atom).filter(|code| all.contains(code))?, rest))
    };
    let Some(inside) = text.strip_prefix('[') else { return unit(text).map(|(code, rest)| (code..=code, rest)) };
    let (start, rest) = unit(inside)?;
    let (end, rest) = unit(rest.strip_prefix('-')?)?;
    Some((start..=end, rest.strip_prefix(']')?))
}
