//! The manual's pages, and the schema that they are checked against.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

pub fn pages() -> impl Iterator<Item = PathBuf> {
    let folders = ["", "docs/guides", "docs/reference", "docs/development"].map(|folder| root().join(folder));
    let files = folders.into_iter().flat_map(|folder| folder.read_dir().unwrap());
    files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

pub async fn schema() -> Value {
    serde_json::from_str(&toolgate_tests::run(&root(), &["schema"], &[]).await.stdout).unwrap()
}
