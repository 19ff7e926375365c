//! Modules and crates import in one direction.
//!
//! Each check is a function from a workspace's folder to the breaches in it. The tests here run the checks on this
//! workspace, and each check's own tests run it on small made-up ones.

mod cycles;
mod dependencies;
mod fixture;
mod kinds;
mod layers;
mod manifest;
mod modules;
mod parse;
mod paths;
mod resolve;

use std::path::Path;

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[track_caller]
fn assert_no_breaches(breaches: &[String]) {
    assert!(breaches.is_empty(), "\n{}\n", breaches.join("\n"));
}

#[test]
fn the_gateways_modules_import_only_from_earlier_ones() {
    assert_no_breaches(&layers::breaches(workspace()));
}

#[test]
fn sibling_modules_form_no_cycle() {
    assert_no_breaches(&cycles::breaches(workspace()));
}

#[test]
fn crates_depend_in_one_direction() {
    assert_no_breaches(&dependencies::breaches(workspace()));
}

#[test]
fn only_loading_and_configuration_name_a_kind_of_source() {
    assert_no_breaches(&kinds::breaches(workspace()));
}
