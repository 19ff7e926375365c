//! Files that users stored with an earlier release must still be read in full.
//!
//! A folder that is named after a commit holds a configuration, a resource, rule tests and the lock file that it wrote.
//! Never edit one to make a test pass: add a folder for each new release. `database` does the same for the database.

mod database;

use std::path::{Path, PathBuf};

use toolgate_tests::{assert_has, run};

fn releases() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/released");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = paths.filter(|path| path.is_dir() && !path.ends_with("database")).collect();
    assert!(!releases.is_empty(), "no release in {}", folder.display());
    releases
}

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap() {
        let entry = entry.unwrap();
        let destination = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &destination);
        } else {
            std::fs::copy(entry.path(), destination).unwrap();
        }
    }
}

/// Runs a command that must succeed, and returns its output. It runs in a copy, so that it cannot change the release.
async fn run_on(release: &Path, command: &[&str]) -> String {
    let copy = tempfile::tempdir().unwrap();
    copy_folder(release, copy.path());
    let arguments = [command, &["--config", "toolgate.yaml", "--resources", "resources.yaml"]].concat();
    let output = run(copy.path(), &arguments, &[]).await;
    assert_eq!(output.code, 0, "{command:?} in {}: {}{}", release.display(), output.stdout, output.stderr);
    output.stdout
}

#[tokio::test]
async fn every_server_of_a_released_configuration_loads() {
    for release in releases() {
        let report = run_on(&release, &["check", "--no-secrets"]).await;
        let lock: serde_json::Value =
            serde_json::from_slice(&std::fs::read(release.join("toolgate.lock")).unwrap()).unwrap();
        for server in lock["servers"].as_object().unwrap().keys() {
            assert_has(&report, &format!("{server}: "));
        }
    }
}

#[tokio::test]
async fn released_rule_tests_still_pass() {
    for release in releases() {
        run_on(&release, &["test", "rules.yaml"]).await;
    }
}

#[tokio::test]
async fn a_released_lock_file_shows_no_difference() {
    for release in releases() {
        run_on(&release, &["diff"]).await;
    }
}
