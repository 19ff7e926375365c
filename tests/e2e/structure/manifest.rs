//! The crates of the product, as their `Cargo.toml` files describe them.

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Gateway,
    Core,
    Upstream,
    /// Any other folder of `handlers/`.
    KindOfSource,
}

pub struct Package {
    pub name: String,
    /// The package's folder, relative to the workspace.
    pub folder: PathBuf,
    pub role: Role,
    /// The dependencies for every target and for the build script. Those that only tests have are left out.
    pub dependencies: Vec<Dependency>,
}

pub struct Dependency {
    /// The name under which the manifest lists it, and by which the code knows it.
    pub key: String,
    pub package: String,
    pub has_path: bool,
}

/// The gateway, and then each crate of `handlers/`.
pub fn read_packages(workspace: &Path) -> Vec<Package> {
    let root = read_toml(&workspace.join("Cargo.toml"));
    let shared = root.get("workspace").and_then(|table| table.get("dependencies"));
    let mut folders = vec![PathBuf::from("gateway")];
    for entry in workspace.join("handlers").read_dir().unwrap() {
        let folder = Path::new("handlers").join(entry.unwrap().file_name());
        if workspace.join(&folder).join("Cargo.toml").exists() {
            folders.push(folder);
        }
    }
    folders.sort();
    folders.into_iter().map(|folder| read_package(workspace, folder, shared)).collect()
}

fn read_package(workspace: &Path, folder: PathBuf, shared: Option<&Item>) -> Package {
    let manifest = read_toml(&workspace.join(&folder).join("Cargo.toml"));
    let mut sections = vec![manifest.as_item()];
    sections.extend(entries(manifest.get("target")).map(|(_, section)| section));
    let mut dependencies = Vec::new();
    for section in sections {
        for table in ["dependencies", "build-dependencies"] {
            dependencies.extend(entries(section.get(table)).map(|(key, entry)| read_dependency(key, entry, shared)));
        }
    }
    let role = match folder.file_name().unwrap().to_str().unwrap() {
        "gateway" => Role::Gateway,
        "core" => Role::Core,
        "upstream" => Role::Upstream,
        _ => Role::KindOfSource,
    };
    let name = manifest["package"]["name"].as_str().unwrap().to_owned();
    Package { name, folder, role, dependencies }
}

/// `shared` is the workspace's table of dependencies, to which an entry with `workspace = true` refers.
fn read_dependency(key: &str, entry: &Item, shared: Option<&Item>) -> Dependency {
    let entry = match shared {
        Some(shared) if entry.get("workspace").is_some() => &shared[key],
        _ => entry,
    };
    let package = entry.get("package").and_then(Item::as_str).unwrap_or(key);
    Dependency { key: key.to_owned(), package: package.to_owned(), has_path: entry.get("path").is_some() }
}

fn entries(table: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    table.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
}

fn read_toml(path: &Path) -> DocumentMut {
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    text.parse().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
