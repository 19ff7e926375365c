//! Pointing out that a caller has nearly what is asked for. This is for the operator alone.

/// A remark on the first of `given` that is one of `wanted` but for its case, punctuation or a plural. Empty if none is.
pub fn note_near_miss(given: &[impl AsRef<str>], wanted: &[impl AsRef<str>]) -> String {
    for wanted in wanted.iter().map(AsRef::as_ref) {
        let gist_wanted = gist(wanted);
        let is_near = |given: &&str| *given != wanted && !gist_wanted.is_empty() && gist(given) == gist_wanted;
        if let Some(given) = given.iter().map(AsRef::as_ref).find(is_near) {
            return format!(" (`{given}` is nearly `{wanted}`)");
        }
    }
    String::new()
}

fn gist(text: &str) -> String {
    let letters: String = text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    letters.trim_end_matches('s').to_owned()
}
