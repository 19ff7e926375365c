//! A source's tools as one policy sees them.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use crate::catalogue::{Catalogue, CuratedTool};

/// The position of a selector among those that a policy resolves for each catalogue.
#[derive(Clone, Copy)]
pub struct SelectorId(pub(super) usize);

/// Whether a caller also needs the scopes that the spec states for a tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpecScopes {
    Required,
    Ignored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    Complete,
    /// The source may have tools that the catalogue lacks.
    Partial,
    /// The catalogue has only the tool that gives the link for connecting.
    NotConnected,
}

/// A source's catalogue, with a policy's selectors resolved against it.
#[derive(Clone)]
pub struct View {
    pub catalogue: Arc<Catalogue>,
    /// The tools that differ from the lock or may have escaped a protection, and so are not served.
    pub held: Option<Arc<FixedBitSet>>,
    /// For each [`SelectorId`], the tools that it matches.
    pub(super) selections: Vec<Arc<FixedBitSet>>,
    /// The same for the selectors of the top-level rules.
    pub(super) top_level_selections: Box<[Arc<FixedBitSet>]>,
    pub(super) needs_spec_scopes: bool,
    pub(super) is_complete: bool,
    pub is_for_connecting: bool,
}

impl View {
    pub fn served(&self) -> FixedBitSet {
        self.without_held(self.catalogue.served_positions().clone())
    }

    pub(super) fn without_held(&self, mut tools: FixedBitSet) -> FixedBitSet {
        if let Some(held) = &self.held {
            tools.difference_with(held);
        }
        tools
    }

    /// The tools that `selector` matches. Without a selector, those are all the tools of the catalogue.
    pub fn selected(&self, selector: Option<SelectorId>) -> &FixedBitSet {
        match selector {
            Some(SelectorId(index)) => &self.selections[index],
            None => self.catalogue.served_positions(),
        }
    }

    pub fn find<'a>(&'a self, name: &'a str) -> Option<ResolvedTool<'a>> {
        let (position, tool) = self.catalogue.find(name)?;
        if self.held.as_ref().is_some_and(|held| held.contains(position)) {
            return None;
        }
        Some(ResolvedTool { view: self, position, tool, name })
    }
}

/// One tool of a view.
#[derive(Clone, Copy)]
pub struct ResolvedTool<'a> {
    pub view: &'a View,
    pub position: usize,
    pub tool: &'a CuratedTool,
    pub name: &'a str,
}

impl<'a> ResolvedTool<'a> {
    /// The tool in a form that another thread can keep.
    pub fn shared(&self) -> Option<&'a Arc<CuratedTool>> {
        self.view.catalogue.tool_set().tools().get(self.position)
    }

    pub fn is_in(&self, selector: Option<SelectorId>) -> bool {
        self.view.selected(selector).contains(self.position)
    }
}
