//! Reading a crate's files into modules, without the code that is only for tests.

use std::path::{Path, PathBuf};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Item, Meta, Token, UseTree, Visibility};

use super::modules::{Mention, MentionKind, Module, ModulePath, Modules};
use super::paths::{mention_of, mentions_in_strings, mentions_in_tokens};

/// Reads the library in `folder`, which is relative to `workspace`.
pub fn read_crate(workspace: &Path, folder: &Path) -> Modules {
    let mut modules = Modules::new();
    let mut reader = ModuleReader {
        workspace,
        modules: &mut modules,
        path: ModulePath::new(),
        folder: folder.join("src"),
        file: folder.join("src/lib.rs"),
    };
    reader.read_file();
    modules
}

/// Reads one module into `modules`, and starts another reader for each child.
struct ModuleReader<'a> {
    workspace: &'a Path,
    modules: &'a mut Modules,
    path: ModulePath,
    /// The folder in which the files of the module's children are.
    folder: PathBuf,
    file: PathBuf,
}

impl ModuleReader<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.get_mut(&self.path).unwrap()
    }

    fn read_file(&mut self) {
        let name = self.file.display();
        let text = std::fs::read_to_string(self.workspace.join(&self.file));
        let text = text.unwrap_or_else(|error| panic!("{name}: {error}"));
        let file = syn::parse_file(&text).unwrap_or_else(|error| panic!("{name}: {error}"));
        let items = if is_only_for_tests(&file.attrs) { Vec::new() } else { file.items };
        self.read_items(&items);
    }

    fn read_items(&mut self, items: &[Item]) {
        // A module that is declared twice, under different `cfg` conditions, counts as one.
        self.modules.entry(self.path.clone()).or_default().file = self.file.clone();
        for item in items {
            if let Some(name) = defined_name(item)
                && !is_only_for_tests(attributes(item))
            {
                self.module().definitions.insert(name.to_string());
            }
            self.visit_item(item);
        }
    }

    fn add_use_tree(&mut self, tree: &UseTree, prefix: &[String], visibility: &Visibility) {
        match tree {
            UseTree::Path(path) => {
                self.add_use_tree(&path.tree, &[prefix, &[path.ident.to_string()]].concat(), visibility)
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use_tree(tree, prefix, visibility);
                }
            }
            UseTree::Name(name) => self.add_import(prefix, &name.ident, None, visibility),
            UseTree::Rename(rename) => self.add_import(prefix, &rename.ident, Some(&rename.rename), visibility),
            UseTree::Glob(glob) => {
                let line = glob.star_token.span.start().line;
                self.module().globs.push(prefix.to_vec());
                self.module().mentions.push(Mention { segments: prefix.to_vec(), line, kind: use_kind(visibility) });
            }
        }
    }

    fn add_import(&mut self, prefix: &[String], last: &Ident, alias: Option<&Ident>, visibility: &Visibility) {
        let mut segments = prefix.to_vec();
        // `use a::{self}` imports `a`.
        if last != "self" || prefix.is_empty() {
            segments.push(last.to_string());
        }
        let name = match alias {
            Some(alias) => alias.to_string(),
            None => segments.last().unwrap().clone(),
        };
        if matches!(visibility, Visibility::Inherited) {
            self.module().private_imports.insert(name.clone());
        }
        // A `use` inside a function is taken to hold for the whole module, unless the name is imported earlier.
        self.module().imports.entry(name).or_insert_with(|| segments.clone());
        self.module().mentions.push(Mention { segments, line: last.span().start().line, kind: use_kind(visibility) });
    }
}

impl Visit<'_> for ModuleReader<'_> {
    fn visit_item(&mut self, item: &Item) {
        if !is_only_for_tests(attributes(item)) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_only_for_tests(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_impl_item_const(&mut self, constant: &syn::ImplItemConst) {
        if !is_only_for_tests(&constant.attrs) {
            visit::visit_impl_item_const(self, constant);
        }
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if !is_only_for_tests(&function.attrs) {
            visit::visit_trait_item_fn(self, function);
        }
    }

    fn visit_field(&mut self, field: &syn::Field) {
        if !is_only_for_tests(&field.attrs) {
            visit::visit_field(self, field);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let has_path = item.attrs.iter().any(|attribute| attribute.path().is_ident("path"));
        assert!(!has_path, "{}: the structure checks do not follow #[path]", self.file.display());
        let name = item.ident.to_string();
        self.module().children.push(name.clone());
        let mut child = ModuleReader {
            workspace: self.workspace,
            modules: self.modules,
            folder: self.folder.join(&name),
            path: [self.path.clone(), vec![name]].concat(),
            file: self.file.clone(),
        };
        if let Some((_, items)) = &item.content {
            child.read_items(items);
            return;
        }
        child.file = child.folder.with_extension("rs");
        if !child.workspace.join(&child.file).exists() {
            child.file = child.folder.join("mod.rs");
        }
        child.read_file();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use_tree(&item.tree, &[], &item.vis);
    }

    fn visit_item_extern_crate(&mut self, item: &syn::ItemExternCrate) {
        let alias = item.rename.as_ref().map(|(_, alias)| alias);
        self.add_import(&[], &item.ident, alias, &item.vis);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.module().mentions.push(mention_of(path));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.module().mentions.extend(mentions_in_tokens(call.tokens.clone()));
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.visit_path(&list.path);
        self.module().mentions.extend(mentions_in_tokens(list.tokens.clone()));
        // These name functions and types in strings, as in `#[serde(default = "crate::config::port")]`.
        if list.path.is_ident("serde") || list.path.is_ident("schemars") {
            self.module().mentions.extend(mentions_in_strings(list.tokens.clone()));
        }
    }

    /// The path in `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn use_kind(visibility: &Visibility) -> MentionKind {
    if matches!(visibility, Visibility::Public(_)) { MentionKind::ReExport } else { MentionKind::Import }
}

fn is_only_for_tests(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"))
        .any(|attribute| attribute.parse_args().is_ok_and(|condition| requires_test(&condition)))
}

/// Whether a `cfg` condition is `test`, or an `all(..)` that includes it.
fn requires_test(condition: &Meta) -> bool {
    match condition {
        Meta::Path(path) => path.is_ident("test"),
        Meta::List(list) if list.path.is_ident("all") => {
            let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
            parts.is_ok_and(|parts| parts.iter().any(requires_test))
        }
        _ => false,
    }
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::ExternCrate(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

fn defined_name(item: &Item) -> Option<&Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}
