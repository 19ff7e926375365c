//! Naming the arguments of one operation.

use foldhash::HashMap;
use toolgate_core::tool::{Location, MAX_NAME_LENGTH, is_name_character, replace_runs, suffix_for, with_suffix};

use super::parameters::Lowered;
use crate::schema::add_note;

pub(super) fn assign(parameters: &mut [Lowered], has_body: bool) {
    let is_allowed = |character: char| is_name_character(character) || character == '.';
    let plain = |it: &Lowered| replace_runs(it.wire.name.trim_matches(|character| !is_allowed(character)), is_allowed);
    let mut names: Vec<String> = parameters.iter().map(plain).collect();

    for index in colliding(&names, has_body) {
        names[index] += place_of(&parameters[index]);
    }
    let still_colliding = colliding(&names, has_body);
    for (index, (parameter, mut name)) in parameters.iter_mut().zip(names).enumerate() {
        if name.is_empty() || name.len() > MAX_NAME_LENGTH || still_colliding.binary_search(&index).is_ok() {
            let suffix = suffix_for(&format!("{} {}", place_of(parameter), parameter.wire.name));
            name = with_suffix(if name.is_empty() { "argument" } else { &name }, &suffix, MAX_NAME_LENGTH);
            add_note(&mut parameter.argument.schema, &format!("Sent as `{}`.", parameter.wire.name));
        }
        parameter.wire.argument.clone_from(&name);
        parameter.argument.parameter.argument = name;
    }
}

fn place_of(parameter: &Lowered) -> &'static str {
    match parameter.argument.parameter.location {
        Location::Path => "_path",
        Location::Header => "_header",
        Location::Cookie => "_cookie",
        _ => "_query",
    }
}

/// The positions, in order, of the names that are not unique.
fn colliding(names: &[String], has_body: bool) -> Vec<usize> {
    let mut uses = HashMap::<&str, usize>::default();
    for name in names.iter().map(String::as_str).chain(has_body.then_some("body")) {
        *uses.entry(name).or_default() += 1;
    }
    (0..names.len()).filter(|index| !names[*index].is_empty() && uses[names[*index].as_str()] > 1).collect()
}
