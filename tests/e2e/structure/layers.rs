//! The gateway's top-level modules import only from those that `lib.rs` declares before them.

use std::path::Path;

use super::parse::read_crate;
use super::resolve::edges;

pub fn breaches(workspace: &Path) -> Vec<String> {
    let modules = read_crate(workspace, Path::new("gateway"));
    let order = &modules[&Vec::new()].children;
    let position = |name: &String| order.iter().position(|declared| declared == name);
    let mut breaches = Vec::new();
    for edge in edges(&modules) {
        let Some(importer) = edge.from.first() else { continue };
        let Some(imported) = edge.to.first() else { continue };
        if position(imported) > position(importer) {
            breaches.push(format!("{} is from `{imported}`, which lib.rs declares after `{importer}`", edge.evidence));
        }
    }
    // One path makes an edge to each module that it passes through.
    breaches.dedup();
    breaches
}

mod tests {
    use super::breaches;
    use crate::structure::fixture::workspace_with;

    /// The breaches when `store`, which is declared before `cli`, has this source.
    fn breaches_of_store(source: &str) -> Vec<String> {
        let workspace = workspace_with(&[
            ("gateway/src/lib.rs", "mod config; mod store; mod cli; pub use cli::Toolgate;"),
            ("gateway/src/config.rs", "pub struct Config;"),
            ("gateway/src/store.rs", source),
            ("gateway/src/cli/mod.rs", "mod run; pub use run::*; use crate::{config, store};"),
            ("gateway/src/cli/run.rs", "pub struct Toolgate; pub fn run() {}"),
        ]);
        breaches(workspace.path())
    }

    #[test]
    fn a_breach_names_its_file_line_and_import() {
        assert_eq!(
            breaches_of_store("use crate::config::Config;\nuse crate::cli::Toolgate;"),
            ["gateway/src/store.rs:2: `crate::cli::Toolgate` is from `cli`, which lib.rs declares after `store`"]
        );
    }

    #[test]
    fn each_way_to_name_a_later_module_is_found() {
        let sources = [
            "use crate::{config::Config, cli::{self}};",
            "use crate::cli as commands;",
            "use crate::cli::*;",
            "use super::cli::Toolgate;",
            "use self::super::cli::Toolgate;",
            "use crate::Toolgate;",
            "use crate as root; fn f(_: root::cli::Toolgate) {}",
            "use super::*; fn f(_: Toolgate) {}",
            "mod inner { use super::super::cli; }",
            "fn f() { use crate::cli::run; }",
            "fn f() { crate::cli::run(); }",
            "fn f() { let crate::cli::Toolgate = g(); }",
            "struct S(Vec<Option<crate::cli::Toolgate>>);",
            "impl crate::cli::Trait for S {}",
            "fn f() { crate::cli::say!(); }",
            "fn f() { println!(\"{:?}\", [(1, super::cli::run())]); }",
            "fn f() { json!({\"key\": crate::cli::run::<u8>()}); }",
            "macro_rules! m { () => { $crate::cli::run() } }",
            "macro_rules! m { () => { use crate::{config, cli::run}; } }",
            "struct S { #[arg(value_parser = crate::cli::run)] field: u8 }",
            "struct S { #[serde(default = \"crate::cli::run\")] field: u8 }",
            "#[cfg(not(test))] use crate::cli;",
            "#[cfg(any(test, unix))] use crate::cli;",
            "#[cfg(feature = \"test\")] use crate::cli;",
        ];
        for source in sources {
            assert_eq!(breaches_of_store(source).len(), 1, "{source}");
        }
    }

    #[test]
    fn tests_comments_and_other_things_of_the_same_name_are_no_imports() {
        let sources = [
            "#[cfg(test)] use crate::cli;",
            "#[cfg(all(unix, test))] fn f() { crate::cli::run(); }",
            "#[cfg(test)] mod tests { use crate::cli; }",
            "#[cfg(test)] mod in_a_file_that_is_not_read;",
            "#![cfg(test)] use crate::cli;",
            "impl S { #[cfg(test)] fn f() { crate::cli::run(); } }",
            "/// See [`crate::cli`].\nfn f() { println!(\"crate::cli::run\"); } // crate::cli",
            "use other::cli; fn f() { cli::run(); }",
            "mod cli { pub fn run() {} } fn f() { self::cli::run(); }",
            "use super::*; fn f(cli: u8) -> u8 { cli }",
        ];
        for source in sources {
            assert_eq!(breaches_of_store(source), [""; 0], "{source}");
        }
    }

    #[test]
    fn the_order_is_that_of_the_declarations() {
        for (root, count) in [("mod b; mod a;", 0), ("mod a; mod b;", 1)] {
            let workspace = workspace_with(&[
                ("gateway/src/lib.rs", root),
                ("gateway/src/a.rs", "mod inner;"),
                ("gateway/src/a/inner.rs", "use crate::b;"),
                ("gateway/src/b.rs", ""),
            ]);
            assert_eq!(breaches(workspace.path()).len(), count, "{root}");
        }
    }
}
