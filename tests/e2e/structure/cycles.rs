//! In every crate and at every level, sibling modules form no import cycle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::manifest::read_packages;
use super::modules::ModulePath;
use super::parse::read_crate;
use super::resolve::{Edge, edges};

/// For each module, the siblings that it or its descendants import from, each with the evidence.
type Graph = BTreeMap<ModulePath, BTreeMap<ModulePath, String>>;

pub fn breaches(workspace: &Path) -> Vec<String> {
    let mut breaches = Vec::new();
    for package in read_packages(workspace) {
        let graph = sibling_graph(edges(&read_crate(workspace, &package.folder)));
        let cycles: BTreeSet<_> = graph.keys().filter_map(|module| shortest_cycle(&graph, module)).collect();
        breaches.extend(cycles.iter().map(|cycle| describe(&package.name, &graph, cycle)));
    }
    breaches
}

/// Moves each edge up to the two siblings at which the paths of its ends part.
fn sibling_graph(edges: Vec<Edge>) -> Graph {
    let mut graph = Graph::new();
    for Edge { from, to, evidence } in edges {
        // The paths never part if one module is inside the other.
        let Some(depth) = from.iter().zip(&to).position(|(left, right)| left != right) else { continue };
        let imported = graph.entry(from[..=depth].to_vec()).or_default();
        imported.entry(to[..=depth].to_vec()).or_insert(evidence);
    }
    graph
}

/// The shortest cycle through `start`. It begins at its first module by name, so that it is the same from any start.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a ModulePath) -> Option<Vec<&'a ModulePath>> {
    let mut reached = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(mut route) = routes.pop_front() {
        let Some(imported) = graph.get(route[route.len() - 1]) else { continue };
        if imported.contains_key(start) {
            let first = (0..route.len()).min_by_key(|&index| route[index])?;
            route.rotate_left(first);
            return Some(route);
        }
        for next in imported.keys() {
            if reached.insert(next) {
                routes.push_back([route.as_slice(), &[next]].concat());
            }
        }
    }
    None
}

fn describe(package: &str, graph: &Graph, cycle: &[&ModulePath]) -> String {
    let closed = [cycle, &cycle[..1]].concat();
    let names: Vec<String> = closed.iter().map(|module| module.join("::")).collect();
    let mut text = format!("{package} has the cycle {}", names.join(" -> "));
    for pair in closed.windows(2) {
        text += &format!("\n  {}", graph[pair[0]][pair[1]]);
    }
    text
}

mod tests {
    use super::breaches;
    use crate::structure::fixture::workspace_with;

    /// The first line of each breach, when the gateway has this source.
    fn cycles_in(source: &str) -> Vec<String> {
        let workspace = workspace_with(&[("gateway/src/lib.rs", source)]);
        let breaches = breaches(workspace.path());
        let first_lines = breaches.iter().map(|breach| breach.lines().next().unwrap());
        first_lines.map(|line| line.replace("toolgate has the cycle ", "")).collect()
    }

    #[test]
    fn a_cycle_is_printed_once_with_each_of_its_imports() {
        let workspace = workspace_with(&[
            ("handlers/mcp/src/lib.rs", "mod link;"),
            ("handlers/mcp/src/link/mod.rs", "mod a; mod b; mod c; mod d;"),
            ("handlers/mcp/src/link/a.rs", "use super::b::B;"),
            ("handlers/mcp/src/link/b.rs", "pub struct B(crate::link::c::C);"),
            ("handlers/mcp/src/link/c.rs", "pub struct C;\nfn f() { vec![super::a::f()]; }"),
            ("handlers/mcp/src/link/d.rs", "use super::a;"),
        ]);
        let expected = "toolgate-mcp has the cycle link::a -> link::b -> link::c -> link::a
  handlers/mcp/src/link/a.rs:1: `super::b::B`
  handlers/mcp/src/link/b.rs:1: `crate::link::c::C`
  handlers/mcp/src/link/c.rs:2: `super::a::f`";
        assert_eq!(breaches(workspace.path()), [expected]);
    }

    #[test]
    fn a_parents_re_exports_are_followed() {
        let siblings = "mod a { use super::B; pub struct A; } mod b { use super::a::A; pub struct B; pub struct C; }";
        for re_export in ["pub use b::B;", "use self::b::{C as B};", "pub use a::*; pub use b::*;"] {
            assert_eq!(cycles_in(&format!("{siblings} {re_export}")), ["a -> b -> a"], "{re_export}");
        }
    }

    #[test]
    fn a_re_export_is_followed_through_several_levels() {
        let source = "pub use outer::B; mod outer { pub use b::B; mod a { use crate::B; } mod b { use super::a; } }";
        assert_eq!(cycles_in(source), ["outer::a -> outer::b -> outer::a"]);
    }

    #[test]
    fn the_imports_of_descendants_count() {
        let source = "mod a { mod x { use crate::b::y; } pub mod z {} } mod b { pub mod y {} use crate::a::z; }";
        assert_eq!(cycles_in(source), ["a -> b -> a"]);
    }

    #[test]
    fn imports_in_one_direction_are_no_cycle() {
        let sources = [
            "mod a { use crate::{b, c}; } mod b { use crate::d; } mod c { use crate::d; } mod d {}",
            "struct Shared; pub use a::A; mod a { use super::Shared; } mod b { use super::{A, Shared}; }",
            "mod a { use super::b; } mod b { #[cfg(test)] mod tests { use crate::a; } }",
            "use a::*; use b::*; mod a { use super::*; pub struct A(Other); } mod b { use super::*; struct B(A); }",
            "use a::*; use c::*; mod a { use super::b; } mod b { use super::C; } mod c { pub struct C; }",
        ];
        for source in sources {
            assert_eq!(cycles_in(source), [""; 0], "{source}");
        }
    }
}
