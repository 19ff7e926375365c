//! Names that no argument may produce, in any spelling that an API might take for them.

/// Whether an API could read the two as one name: frameworks ignore case, and mix `_`, `-`, `.` and brackets up.
pub fn same_name(a: &str, b: &str) -> bool {
    // Most names are told apart by their first letter, and a large body has many.
    let initial = |name: &str| name.bytes().next().filter(u8::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase());
    initial(a).zip(initial(b)).is_none_or(|(a, b)| a == b) && (a == b || essence(a).eq(essence(b)))
}

fn essence(name: &str) -> impl Iterator<Item = char> {
    let name = name.trim_matches(|character: char| character.is_whitespace() || character.is_control());
    // `_id` is not `id`.
    let underscore = name.starts_with('_').then_some('_');
    let letters = name.chars().filter(|character| !matches!(character, '_' | '-' | '.' | ' ' | '[' | ']'));
    // Through upper case, because `ſ` is an `s` to some JSON decoders.
    underscore.into_iter().chain(letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase))
}

/// Whether `key` is `name`, or something inside it such as `name[0]` or `name.x`.
pub fn sets(key: &str, name: &str) -> bool {
    const ENDS: [char; 4] = ['[', ']', '.', '\0'];
    if !key.contains(ENDS) {
        return same_name(key, name);
    }
    // Only the first end with enough letters before it can match, so a long key takes linear time.
    let count = |text: &str| essence(text).filter(|letter| *letter != '_').count();
    let (wanted, mut letters, mut end) = (count(name), 0, 0);
    for piece in key.split(ENDS) {
        letters += count(piece);
        end += piece.len();
        if letters >= wanted {
            return same_name(&key[..end], name);
        }
        end += 1;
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
