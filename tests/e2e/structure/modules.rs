//! What the checks know of a crate's source: its modules, the names in each, and the paths that each mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The names that lead from a crate's root to a module. The root's own is empty.
pub type ModulePath = Vec<String>;

pub type Modules = BTreeMap<ModulePath, Module>;

#[derive(Default)]
pub struct Module {
    /// The module's file, relative to the workspace.
    pub file: PathBuf,
    /// The child modules, in the order of their declarations.
    pub children: Vec<String>,
    /// The names of the other items that are defined here.
    pub definitions: BTreeSet<String>,
    /// The path behind each name that a `use` brings in.
    pub imports: BTreeMap<String, Vec<String>>,
    /// The names that are imported without any `pub`. A glob gives them only to descendants.
    pub private_imports: BTreeSet<String>,
    /// The paths of the imports that end in `::*`.
    pub globs: Vec<Vec<String>>,
    pub mentions: Vec<Mention>,
}

impl Module {
    /// Gives a mention with its file and line, for the text of a breach.
    pub fn locate(&self, mention: &Mention) -> String {
        format!("{}:{}: `{}`", self.file.display(), mention.line, mention.segments.join("::"))
    }
}

/// A path as it is written in the source.
pub struct Mention {
    pub segments: Vec<String>,
    pub line: usize,
    pub kind: MentionKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MentionKind {
    /// A `use` that is not `pub`.
    Import,
    /// A `pub use`.
    ReExport,
    /// A path in an expression, a type, a pattern, an attribute or a macro.
    Code,
}
