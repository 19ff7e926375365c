//! Finding out which paths lead to something in JSON text.

use toolgate_core::budget;
use toolgate_core::json::{JsonError, JsonText, Kind, Reader};

use super::field_path::FieldPath;
use super::project::{KEY_BYTES_PER_STEP, PathTail, STEPS_PER_MEMBER, tail_below};

/// What is known of one path. Of several findings, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    /// The path met only nulls and empty arrays, so it may well be right.
    Unknown,
    Missing,
    Found,
}

/// Raises each of `matches` by what `json` tells of the path in the same position.
pub(super) fn find_matches(json: &JsonText, paths: &[FieldPath], matches: &mut [Match]) {
    let tails: Vec<_> = paths.iter().map(FieldPath::keys).enumerate().collect();
    let _ = Reader::of_checked(json).and_then(|mut reader| follow(&mut reader, &tails, matches));
}

/// Each of `tails` comes with the position of its path.
fn follow(reader: &mut Reader<'_>, tails: &[(usize, PathTail<'_>)], matches: &mut [Match]) -> Result<(), JsonError> {
    if budget::spend(tails.len()).is_err() || tails.iter().all(|(path, _)| matches[*path] == Match::Found) {
        return reader.skip();
    }
    let mut goes_on = vec![false; tails.len()];
    match reader.kind()? {
        Kind::Null => return reader.skip(),
        Kind::Array => return reader.items(|reader| follow(reader, tails, matches)),
        Kind::Object => reader.members(|reader, key| {
            if budget::spend((STEPS_PER_MEMBER + tails.len()) * (1 + key.len() / KEY_BYTES_PER_STEP)).is_err() {
                return reader.skip();
            }
            let mut below = Vec::new();
            for (&(path, tail), goes_on) in tails.iter().zip(&mut goes_on) {
                let Some(rest) = tail_below(tail, key, str::eq) else { continue };
                *goes_on = true;
                if rest.is_empty() {
                    matches[path] = Match::Found;
                } else {
                    below.push((path, rest));
                }
            }
            follow(reader, &below, matches)
        })?,
        _ => reader.skip()?,
    }
    for (&(path, _), goes_on) in tails.iter().zip(goes_on) {
        if !goes_on {
            matches[path] = matches[path].max(Match::Missing);
        }
    }
    Ok(())
}

/// Whether `json` holds anything but objects and arrays.
pub(super) fn has_values(json: &JsonText) -> bool {
    let mut is_found = false;
    let _ = Reader::of_checked(json).and_then(|mut reader| find_value(&mut reader, &mut is_found));
    is_found
}

fn find_value(reader: &mut Reader<'_>, is_found: &mut bool) -> Result<(), JsonError> {
    match reader.kind()? {
        Kind::Object if !*is_found => reader.members(|reader, _| find_value(reader, is_found)),
        Kind::Array if !*is_found => reader.items(|reader| find_value(reader, is_found)),
        _ => {
            *is_found = true;
            reader.skip()
        }
    }
}
