//! The crates of `handlers/` depend in one direction: kinds of source on upstream and core, and upstream on core.
//! Core has no network library.

use std::path::Path;

use super::manifest::{Dependency, Package, Role, read_packages};

/// A crate is a network library if one of the words of its name is here, as in `hyper-util` or `tokio-rustls`.
/// The crate `http` is not one, because it has only types.
const NETWORK_LIBRARIES: &[&str] = &[
    "axum",
    "curl",
    "h2",
    "h3",
    "hickory",
    "hyper",
    "kube",
    "mio",
    "openssl",
    "quinn",
    "redis",
    "reqwest",
    "rustls",
    "socket2",
    "sqlx",
    "tls",
    "tonic",
    "tower",
    "tungstenite",
    "ureq",
];

pub fn breaches(workspace: &Path) -> Vec<String> {
    let packages = read_packages(workspace);
    let mut breaches = Vec::new();
    for package in &packages {
        for dependency in &package.dependencies {
            if let Some(rule) = broken_rule(package.role, dependency, &packages) {
                let folder = package.folder.display();
                breaches.push(format!("{folder}/Cargo.toml has `{}`, but {rule}", dependency.package));
            }
        }
    }
    breaches
}

fn broken_rule(dependent: Role, dependency: &Dependency, packages: &[Package]) -> Option<&'static str> {
    let role = packages.iter().find(|package| package.name == dependency.package).map(|package| package.role);
    if role.is_none() && !dependency.has_path {
        if dependent == Role::Core && is_network_library(&dependency.package) {
            return Some("core may use no network library");
        }
        return None;
    }
    match (dependent, role) {
        (Role::Gateway, _) => None,
        (Role::Core, _) => Some("core may use no crate of the workspace"),
        (Role::Upstream, Some(Role::Core)) => None,
        (Role::Upstream, _) => Some("upstream may use only core"),
        (Role::KindOfSource, Some(Role::Core | Role::Upstream)) => None,
        (Role::KindOfSource, _) => Some("a kind of source may use only core and upstream"),
    }
}

fn is_network_library(name: &str) -> bool {
    name.split(['-', '_']).any(|word| NETWORK_LIBRARIES.contains(&word))
}

mod tests {
    use super::breaches;
    use crate::structure::fixture::workspace_with;

    /// The breaches when the manifest in `handlers/<folder>` has these tables.
    fn breaches_of(folder: &str, tables: &str) -> Vec<String> {
        let workspace = workspace_with(&[
            ("Cargo.toml", "[workspace.dependencies]\nhyper = '1'\nclient = { package = 'reqwest', version = '1' }"),
            (&format!("handlers/{folder}/Cargo.toml"), &format!("package.name = 'toolgate-{folder}'\n{tables}")),
        ]);
        breaches(workspace.path())
    }

    #[test]
    fn core_has_no_network_library() {
        assert_eq!(
            breaches_of("core", "[dependencies]\nhttp = '1'\nhyper.workspace = true"),
            ["handlers/core/Cargo.toml has `hyper`, but core may use no network library"]
        );
        let tables = [
            "[dependencies]\ntokio-rustls = '1'",
            "[dependencies]\nclient.workspace = true",
            "[dependencies.client]\npackage = 'reqwest'",
            "[target.'cfg(unix)'.dependencies]\nhyper-util = '1'",
            "[build-dependencies]\nreqwest = '1'",
        ];
        for table in tables {
            assert_eq!(breaches_of("core", table).len(), 1, "{table}");
        }
    }

    #[test]
    fn core_has_no_crate_of_the_workspace() {
        assert_eq!(
            breaches_of("core", "[dependencies]\ntoolgate-upstream = '1'\nhelper.path = '../../helper'"),
            [
                "handlers/core/Cargo.toml has `toolgate-upstream`, but core may use no crate of the workspace",
                "handlers/core/Cargo.toml has `helper`, but core may use no crate of the workspace",
            ]
        );
    }

    #[test]
    fn upstream_has_only_core() {
        assert_eq!(
            breaches_of("upstream", "[dependencies]\nhyper = '1'\ntoolgate-core = '1'\ntoolgate-mcp = '1'"),
            ["handlers/upstream/Cargo.toml has `toolgate-mcp`, but upstream may use only core"]
        );
    }

    #[test]
    fn a_new_kind_of_source_has_no_other_kind() {
        assert_eq!(
            breaches_of("graphql", "[dependencies]\ntoolgate-core = '1'\ntoolgate-upstream = '1'\ntoolgate-mcp = '1'"),
            ["handlers/graphql/Cargo.toml has `toolgate-mcp`, but a kind of source may use only core and upstream"]
        );
    }

    #[test]
    fn tests_may_have_anything() {
        assert_eq!(breaches_of("core", "[dev-dependencies]\nhyper = '1'\ntoolgate-mcp = '1'"), [""; 0]);
    }
}
