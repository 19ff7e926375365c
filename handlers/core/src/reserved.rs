//! Names that no argument may produce, in any spelling that an API might take for them.

/// Whether an API could read the two as one name: frameworks ignore case, and mix `_`, `-`, `.` and brackets up.
pub fn same_name(a: &str, b: &str) -> bool {
    // The first letter tells most names apart, which matters because a large body has many.
    if let Some(initial_of_a) = initial(a)
        && let Some(initial_of_b) = initial(b)
        && initial_of_a != initial_of_b
    {
        return false;
    }
    a == b || normalized(a).eq(normalized(b))
}

/// The first character in lower case, if it is an ASCII letter or digit.
fn initial(name: &str) -> Option<u8> {
    let first = name.bytes().next()?;
    if first.is_ascii_alphanumeric() { Some(first.to_ascii_lowercase()) } else { None }
}

/// `name` in lower case and without separators.
fn normalized(name: &str) -> impl Iterator<Item = char> {
    let name = name.trim_matches(|character: char| character.is_whitespace() || character.is_control());
    // A leading underscore is kept, because `_id` is not `id`.
    let underscore = if name.starts_with('_') { Some('_') } else { None };
    let letters = name.chars().filter(|character| !matches!(character, '_' | '-' | '.' | ' ' | '[' | ']'));
    // Letters go through upper case first, because some JSON decoders take `ſ` for an `s`.
    underscore.into_iter().chain(letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase))
}

fn letter_count(name: &str) -> usize {
    normalized(name).filter(|letter| *letter != '_').count()
}

/// Whether `key` is `name`, or something inside it such as `name[0]` or `name.x`.
pub fn sets(key: &str, name: &str) -> bool {
    const DELIMITERS: [char; 4] = ['[', ']', '.', '\0'];
    if !key.contains(DELIMITERS) {
        return same_name(key, name);
    }
    // Only the shortest prefix that has enough letters can match. Comparing no other keeps a long key to linear time.
    let letters_in_name = letter_count(name);
    let mut letters_in_prefix = 0;
    let mut prefix_end = 0;
    for segment in key.split(DELIMITERS) {
        letters_in_prefix += letter_count(segment);
        prefix_end += segment.len();
        if letters_in_prefix >= letters_in_name {
            return same_name(&key[..prefix_end], name);
        }
        // Each delimiter is one byte long.
        prefix_end += 1;
    }
    false
}

/// The wire names that a source fills in itself.
#[derive(Clone, Debug, Default)]
pub struct Reserved(pub Vec<String>);

impl Reserved {
    /// Whether an API could take `key` for `name`, though it is spelt differently.
    pub fn is_respelling(key: &str, name: &str) -> bool {
        key != name && same_name(key, name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether sending `key` could set one of these names, or a part of one.
    pub fn covers(&self, key: &str) -> bool {
        self.0.iter().any(|name| sets(key, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_of_a_name_are_covered() {
        let reserved = Reserved(vec!["tenant_ids".into(), "filter[org]".into()]);
        for key in ["tenant_ids", "TenantIds", "tenant.ids", " tenant_ids", "tenant_ids[]", "tenant_idſ", "filter.org"]
        {
            assert!(reserved.covers(key), "{key}");
        }
        for key in ["[[[[[[[[[[tenant_ids][0]", "filter[org]x", "tenant_ids\0x"] {
            assert!(reserved.covers(key), "{key}");
        }
        for key in ["tenant", "tenant_ids2", "_tenant_ids", "filter[organ]", "x[tenant_ids]"] {
            assert!(!reserved.covers(key), "{key}");
        }
    }
}
