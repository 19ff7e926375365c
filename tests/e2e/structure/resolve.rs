//! Following each path through imports and re-exports, to find which modules depend on which.

use std::collections::BTreeSet;

use super::modules::{Mention, MentionKind, ModulePath, Modules};

/// One module's use of another in the same crate.
pub struct Edge {
    pub from: ModulePath,
    pub to: ModulePath,
    /// The file, line and path that make the edge.
    pub evidence: String,
}

/// An edge to each module that a path passes through or ends in. For each pair of modules, the first path is given.
pub fn edges(modules: &Modules) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (from, module) in modules {
        let mut reached = BTreeSet::new();
        for mention in &module.mentions {
            for to in modules_on_route(modules, from, mention) {
                if reached.insert(to.clone()) {
                    edges.push(Edge { from: from.clone(), to, evidence: module.locate(mention) });
                }
            }
        }
    }
    edges
}

fn modules_on_route(modules: &Modules, from: &ModulePath, mention: &Mention) -> Vec<ModulePath> {
    let mut resolver = Resolver { modules, route: Vec::new(), open_lookups: Vec::new() };
    let resolved = resolver.resolve(from, &mention.segments);
    // In code, a lone name is never a module. It is a variable or a field that has the name of one.
    let is_lone_name = mention.kind == MentionKind::Code && mention.segments.len() == 1;
    if is_lone_name && matches!(resolved, Some(Resolved::Module(_))) {
        return Vec::new();
    }
    resolver.route
}

enum Resolved {
    Module(ModulePath),
    /// Any other item, or anything in another crate.
    Item,
}

struct Resolver<'a> {
    modules: &'a Modules,
    /// The modules that have been entered so far.
    route: Vec<ModulePath>,
    /// The names that are being looked up, each after its module's path. Globs can import each other in a circle.
    open_lookups: Vec<Vec<String>>,
}

impl Resolver<'_> {
    /// Gives `None` for a name that the crate's modules do not have, such as another crate or a variable.
    fn resolve(&mut self, from: &ModulePath, segments: &[String]) -> Option<Resolved> {
        let mut current = from.clone();
        for segment in segments {
            match segment.as_str() {
                "crate" => current.clear(),
                "self" => {}
                "super" => {
                    current.pop();
                }
                name => match self.look_up(&current, name)? {
                    Resolved::Module(module) => current = module,
                    Resolved::Item => return Some(Resolved::Item),
                },
            }
            self.route.push(current.clone());
        }
        Some(Resolved::Module(current))
    }

    fn look_up(&mut self, path: &ModulePath, name: &str) -> Option<Resolved> {
        let module = &self.modules[path];
        let full_name = [path.as_slice(), &[name.to_owned()]].concat();
        if self.modules.contains_key(&full_name) {
            return Some(Resolved::Module(full_name));
        }
        if module.definitions.contains(name) {
            return Some(Resolved::Item);
        }
        if self.open_lookups.contains(&full_name) {
            return None;
        }
        self.open_lookups.push(full_name);
        let resolved = match module.imports.get(name) {
            Some(segments) => Some(self.resolve(path, segments).unwrap_or(Resolved::Item)),
            None => self.look_up_in_globs(path, name),
        };
        self.open_lookups.pop();
        resolved
    }

    fn look_up_in_globs(&mut self, path: &ModulePath, name: &str) -> Option<Resolved> {
        for glob in &self.modules[path].globs {
            let route_length = self.route.len();
            if let Some(Resolved::Module(source)) = self.resolve(path, glob)
                && (path.starts_with(&source) || !self.modules[&source].private_imports.contains(name))
                && let Some(resolved) = self.look_up(&source, name)
            {
                return Some(resolved);
            }
            // A glob that does not have the name is not on the route.
            self.route.truncate(route_length);
        }
        None
    }
}
