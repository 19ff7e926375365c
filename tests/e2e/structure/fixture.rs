//! Made-up workspaces, on which the checks are tested.

use tempfile::TempDir;

/// A workspace with the usual crates, all empty, and then these files, each given by its path and its text.
pub fn workspace_with(files: &[(&str, &str)]) -> TempDir {
    let workspace = tempfile::tempdir().unwrap();
    write(&workspace, "Cargo.toml", "[workspace]");
    for folder in ["gateway", "handlers/core", "handlers/upstream", "handlers/mcp", "handlers/openapi"] {
        let name = folder.replace("gateway", "toolgate").replace("handlers/", "toolgate-");
        write(&workspace, &format!("{folder}/Cargo.toml"), &format!("package.name = '{name}'"));
        write(&workspace, &format!("{folder}/src/lib.rs"), "");
    }
    for (path, text) in files {
        write(&workspace, path, text);
    }
    workspace
}

fn write(workspace: &TempDir, path: &str, text: &str) {
    let path = workspace.path().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}
