//! Naming the arguments of one operation.

use foldhash::HashMap;
use toolgate_core::tool::{Location, MAX_NAME_LENGTH, is_name_character, replace_runs, suffix_for, with_suffix};

use super::parameters::LoweredParameter;
use crate::schema::add_note;

/// Gives each parameter an argument name that is valid and unique, and is none of `taken`.
///
/// Names that collide get their location as a suffix. Those that still collide, or are empty or too long, get a hash.
pub(super) fn assign(parameters: &mut [LoweredParameter], taken: &[&str]) {
    let mut names: Vec<String> = parameters.iter().map(|parameter| sanitize(&parameter.wire.name)).collect();
    for index in colliding(&names, taken) {
        names[index] += location_suffix(parameters[index].location);
    }
    let still_colliding = colliding(&names, taken);
    for (index, (parameter, mut name)) in parameters.iter_mut().zip(names).enumerate() {
        if name.is_empty() || name.len() > MAX_NAME_LENGTH || still_colliding.binary_search(&index).is_ok() {
            let suffix = suffix_for(&format!("{} {}", location_suffix(parameter.location), parameter.wire.name));
            let stem = if name.is_empty() { "argument" } else { &name };
            name = with_suffix(stem, &suffix, MAX_NAME_LENGTH);
            add_note(&mut parameter.schema, &format!("Sent as `{}`.", parameter.wire.name));
        }
        parameter.wire.argument = name;
    }
}

fn sanitize(wire_name: &str) -> String {
    let is_allowed = |character: char| is_name_character(character) || character == '.';
    replace_runs(wire_name.trim_matches(|character| !is_allowed(character)), is_allowed)
}

fn location_suffix(location: Location) -> &'static str {
    match location {
        Location::Path => "_path",
        Location::Header => "_header",
        Location::Cookie => "_cookie",
        _ => "_query",
    }
}

/// The indices, in order, of the names that are not unique.
fn colliding(names: &[String], taken: &[&str]) -> Vec<usize> {
    let mut uses = HashMap::<&str, usize>::default();
    for name in names.iter().map(String::as_str).chain(taken.iter().copied()) {
        *uses.entry(name).or_default() += 1;
    }
    (0..names.len()).filter(|&index| !names[index].is_empty() && uses[names[index].as_str()] > 1).collect()
}
