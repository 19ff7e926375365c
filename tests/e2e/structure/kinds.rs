//! Outside loading and configuration, the gateway knows no kind of source.

use std::collections::BTreeSet;
use std::path::Path;

use super::manifest::{Role, read_packages};
use super::modules::{Mention, MentionKind, Module};
use super::parse::read_crate;

/// The top-level modules that may name the crate of a kind of source.
const EXEMPT_MODULES: [&str; 3] = ["config", "load", "fuzzing"];

pub fn breaches(workspace: &Path) -> Vec<String> {
    let kinds = crates_of_kinds(workspace);
    let mut breaches = Vec::new();
    for (path, module) in read_crate(workspace, Path::new("gateway")) {
        if path.first().is_some_and(|top_level| EXEMPT_MODULES.contains(&top_level.as_str())) {
            continue;
        }
        for mention in &module.mentions {
            if kinds.contains(&mention.segments[0]) && !is_re_export_of_lib(&module, mention) {
                breaches.push(format!("{} names a kind of source outside load/ and config/", module.locate(mention)));
            }
        }
    }
    breaches
}

fn is_re_export_of_lib(module: &Module, mention: &Mention) -> bool {
    mention.kind == MentionKind::ReExport && module.file == Path::new("gateway/src/lib.rs")
}

/// The names that the crates of the kinds have in the gateway's code, where its manifest may have renamed them.
fn crates_of_kinds(workspace: &Path) -> BTreeSet<String> {
    let packages = read_packages(workspace);
    let gateway = packages.iter().find(|package| package.role == Role::Gateway).unwrap();
    let mut names = BTreeSet::new();
    for kind in packages.iter().filter(|package| package.role == Role::KindOfSource) {
        let dependency = gateway.dependencies.iter().find(|dependency| dependency.package == kind.name);
        let name = dependency.map_or(&kind.name, |dependency| &dependency.key);
        names.insert(name.replace('-', "_"));
    }
    names
}

mod tests {
    use super::breaches;
    use crate::structure::fixture::workspace_with;

    #[test]
    fn each_way_to_name_a_kind_is_found() {
        let sources = [
            "use toolgate_mcp::Link;",
            "pub use toolgate_mcp::Link;",
            "use {toolgate_core::Tool, toolgate_openapi as openapi};",
            "extern crate toolgate_mcp;",
            "struct S(Option<::toolgate_openapi::Spec>);",
            "fn f() { tokio::join!(g(), toolgate_mcp::stop_children()); }",
        ];
        for source in sources {
            let workspace = workspace_with(&[("gateway/src/lib.rs", "mod cli;"), ("gateway/src/cli.rs", source)]);
            assert_eq!(breaches(workspace.path()).len(), 1, "{source}");
        }
    }

    #[test]
    fn a_new_kind_is_known_by_its_folder_even_if_renamed() {
        let workspace = workspace_with(&[
            ("handlers/graphql/Cargo.toml", "package.name = 'toolgate-graphql'"),
            ("gateway/Cargo.toml", "package.name = 'toolgate'\ndependencies.graph.package = 'toolgate-graphql'"),
            ("gateway/src/lib.rs", "use graph::Schema;"),
        ]);
        assert_eq!(
            breaches(workspace.path()),
            ["gateway/src/lib.rs:1: `graph::Schema` names a kind of source outside load/ and config/"]
        );
    }

    #[test]
    fn loading_configuration_fuzzing_re_exports_and_tests_may_name_a_kind() {
        let root = "mod config; mod load; mod state; #[cfg(fuzzing)] pub mod fuzzing;
            pub use toolgate_mcp::Link;
            pub mod handlers { pub use toolgate_openapi::Spec; }";
        let workspace = workspace_with(&[
            ("gateway/src/lib.rs", root),
            ("gateway/src/config.rs", "use toolgate_openapi::Spec;"),
            ("gateway/src/load/mod.rs", "mod source;"),
            ("gateway/src/load/source.rs", "use toolgate_mcp::Link;"),
            ("gateway/src/fuzzing.rs", "use toolgate_mcp::Link;"),
            (
                "gateway/src/state.rs",
                "use {toolgate_core::Tool, toolgate_upstream::Client}; #[cfg(test)] use toolgate_mcp;",
            ),
        ]);
        assert_eq!(breaches(workspace.path()), [""; 0]);
    }
}
