//! A tree of every path of a spec, served or not, to find the values that would land on another operation.

use std::borrow::Cow;

use foldhash::HashMap;
use http::Method;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use smallvec::{SmallVec, smallvec};
use toolgate_core::schema::pattern::PathPiece;
use wildmatch::WildMatch;

use crate::operation::{PathVariable, Segment, SegmentPart};

/// A list that needs no allocation for a path of usual length.
pub(crate) type ShortVec<T> = SmallVec<[T; 6]>;

const ROOT: usize = 0;
/// The specificity of a segment without variables.
const FULLY_LITERAL: usize = usize::MAX;
/// What a segment gains in specificity if it cannot span several. It counts for less than a byte of literal text.
pub(crate) const SINGLE_SEGMENT: usize = 1;

/// Paths are compared without regard to case or a trailing slash, as the most lenient routers do.
#[derive(Default)]
pub(crate) struct Routes {
    /// Nodes refer to their children by index in this list.
    nodes: Vec<RouteNode>,
    has_fixed_queries: bool,
}

/// A name and a value of a query, as the most lenient routers compare them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct QueryPair {
    pub name: String,
    /// In a fixed query, an empty one stands for any value.
    pub value: String,
}

impl QueryPair {
    pub fn all_in(query: &str) -> impl Iterator<Item = Self> {
        form_urlencoded::parse(query.as_bytes()).map(|(name, value)| Self {
            name: name.trim().trim_end_matches("[]").to_lowercase(),
            value: value.trim().to_lowercase(),
        })
    }
}

#[derive(Default)]
struct RouteNode {
    literals: HashMap<String, usize>,
    patterns: IndexMap<PatternKey, PatternEdge>,
    /// The methods of the operations whose path ends here.
    methods: Vec<Method>,
    /// Those of them that a query selects, as in `/bins?comp=stats`.
    fixed_queries: Vec<(Method, Vec<QueryPair>)>,
}

#[derive(PartialEq, Eq, Hash)]
struct PatternKey {
    glob: String,
    extent: Extent,
}

/// How much of a path an edge takes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Extent {
    OneSegment,
    /// One segment that fits the glob, and any number after it.
    Spanning,
    /// The segment in which a spanning variable ends before further text, as in `{+name}:cancel`.
    EndOfSpan,
}

/// The way to a child by a segment that has variables.
struct PatternEdge {
    glob: WildMatch,
    specificity: usize,
    child: usize,
}

/// A segment of a path that is about to be sent.
pub(crate) struct SentSegment<'a> {
    pub text: &'a str,
    /// The specificity of the template that it came from.
    pub specificity: usize,
    /// The argument that filled it, if any did.
    pub argument: Option<&'a str>,
}

/// One way in which the segments so far match the tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PartialMatch<'a> {
    node: usize,
    /// Whether the last segment matched a variable that may take further segments.
    is_spanning: bool,
    /// The first argument whose value matched something more specific than its own template.
    blamed: Option<&'a str>,
}

/// How much of a segment its template fixes.
pub(crate) fn specificity(template: &[SegmentPart]) -> usize {
    let mut literal_bytes = 0;
    let mut has_variable = false;
    for part in template {
        match part {
            SegmentPart::Literal(text) => literal_bytes += text.len(),
            SegmentPart::Variable(_) => has_variable = true,
        }
    }
    if !has_variable {
        return FULLY_LITERAL;
    }
    2 * literal_bytes + if template.iter().any(spans_segments) { 0 } else { SINGLE_SEGMENT }
}

pub(crate) fn spans_segments(part: &SegmentPart) -> bool {
    matches!(part, SegmentPart::Variable(variable) if variable.spans_segments)
}

/// The segments that `template` stands for, with the shapes of its variables written out.
pub(crate) fn expanded(template: &Segment) -> Vec<Segment> {
    let unnamed = |spans_segments| {
        SegmentPart::Variable(PathVariable {
            name: String::new(),
            spans_segments,
            may_begin_with_slash: false,
            shape: Vec::new(),
        })
    };
    let mut segments = Vec::new();
    let mut current = Segment::new();
    for part in template {
        let SegmentPart::Variable(variable) = part else {
            current.push(part.clone());
            continue;
        };
        if variable.shape.is_empty() {
            current.push(unnamed(variable.spans_segments));
        }
        for (index, piece) in variable.shape.iter().enumerate() {
            if index > 0 {
                segments.push(std::mem::take(&mut current));
            }
            match piece {
                PathPiece::Literal(text) if text.is_empty() => {}
                PathPiece::Literal(text) => current.push(SegmentPart::Literal(text.clone())),
                PathPiece::One => current.push(unnamed(false)),
                PathPiece::Many => current.push(unnamed(true)),
            }
        }
    }
    segments.push(current);
    segments.retain(|segment| !segment.is_empty());
    segments
}

impl Routes {
    pub fn add(&mut self, method: &Method, path: &[Segment], fixed_query: &str) {
        let mut node = ROOT;
        for template in path.iter().flat_map(expanded) {
            node = self.child(node, &template);
        }
        self.ensure_node(node).methods.push(method.clone());
        if !fixed_query.is_empty() {
            self.ensure_node(node).fixed_queries.push((method.clone(), QueryPair::all_in(fixed_query).collect()));
            self.has_fixed_queries = true;
        }
    }

    pub fn has_fixed_queries(&self) -> bool {
        self.has_fixed_queries
    }

    fn ensure_node(&mut self, index: usize) -> &mut RouteNode {
        if self.nodes.len() <= index {
            self.nodes.resize_with(index + 1, RouteNode::default);
        }
        &mut self.nodes[index]
    }

    /// The child of `parent` that `template` leads to, which is added if it is new.
    fn child(&mut self, parent: usize, template: &Segment) -> usize {
        let unused_index = self.unused_index();
        let specificity = specificity(template);
        let edge = |parts: &[SegmentPart], extent| (PatternKey { glob: glob_of(parts), extent }, specificity);
        match template.iter().rposition(spans_segments) {
            None if specificity == FULLY_LITERAL => {
                let child = *self.ensure_node(parent).literals.entry(glob_of(template)).or_insert(unused_index);
                self.ensure_node(child);
                child
            }
            None => self.link(parent, edge(template, Extent::OneSegment), unused_index),
            Some(last) if last + 1 == template.len() => {
                self.link(parent, edge(template, Extent::Spanning), unused_index)
            }
            Some(last) => {
                // The value ends in its first segment, or in a later one.
                let whole = PatternKey { glob: glob_of(template), extent: Extent::OneSegment };
                let child = self.link(parent, (whole, specificity | SINGLE_SEGMENT), unused_index);
                let head = PatternKey { glob: glob_of(&template[..=last]), extent: Extent::Spanning };
                let middle = self.link(parent, (head, self::specificity(&template[..=last])), self.unused_index());
                self.link(middle, edge(&template[last..], Extent::EndOfSpan), child);
                child
            }
        }
    }

    fn unused_index(&self) -> usize {
        self.nodes.len().max(ROOT + 1)
    }

    /// Where the edge with this key and specificity leads from `parent`. A new one leads to `child`.
    fn link(&mut self, parent: usize, (key, specificity): (PatternKey, usize), child: usize) -> usize {
        let entry = self.ensure_node(parent).patterns.entry(key);
        let child =
            entry.or_insert_with_key(|key| PatternEdge { glob: WildMatch::new(&key.glob), specificity, child }).child;
        self.ensure_node(child);
        child
    }

    /// The argument whose value is a fixed part of the path of another operation with this method.
    pub fn colliding_argument<'a>(&self, method: &Method, path: &[SentSegment<'a>]) -> Option<&'a str> {
        for complete in &self.matches(path) {
            if complete.blamed.is_some() && self.nodes[complete.node].methods.iter().any(|own| answers(own, method)) {
                return complete.blamed;
            }
        }
        None
    }

    /// The fixed queries of the operations with this method that the decoded `path` fits.
    pub fn fixed_queries_at(&self, method: &Method, path: &str) -> Vec<&[QueryPair]> {
        let texts = path.split('/').filter(|text| !text.is_empty());
        let segments: ShortVec<_> =
            texts.map(|text| SentSegment { text, specificity: FULLY_LITERAL, argument: None }).collect();
        let nodes = self.matches(&segments).into_iter().filter_map(|complete| self.nodes.get(complete.node));
        let queries = nodes.flat_map(|node| &node.fixed_queries);
        queries.filter(|(own, _)| answers(own, method)).map(|(_, pairs)| pairs.as_slice()).collect()
    }

    fn matches<'a>(&self, path: &[SentSegment<'a>]) -> ShortVec<PartialMatch<'a>> {
        let mut matches: ShortVec<_> = smallvec![PartialMatch { node: ROOT, is_spanning: false, blamed: None }];
        for segment in path {
            let text = lowercase(segment.text);
            let mut next = ShortVec::new();
            for current in &matches {
                let Some(node) = self.nodes.get(current.node) else { continue };
                if current.is_spanning {
                    next.push(*current);
                }
                if let Some(&child) = node.literals.get(&*text) {
                    let blamed = current.blamed_after(segment, FULLY_LITERAL);
                    next.push(PartialMatch { node: child, is_spanning: false, blamed });
                }
                for (key, edge) in &node.patterns {
                    if edge.specificity <= SINGLE_SEGMENT || edge.glob.matches(&text) {
                        let blamed = current.blamed_after(segment, edge.specificity);
                        next.push(PartialMatch {
                            node: edge.child,
                            is_spanning: key.extent == Extent::Spanning,
                            blamed,
                        });
                    }
                }
            }
            next.sort_unstable();
            next.dedup();
            matches = next;
        }
        matches
    }
}

fn answers(own: &Method, sent: &Method) -> bool {
    // Servers answer HEAD with their GET handlers.
    own == sent || (sent == Method::HEAD && own == Method::GET)
}

impl<'a> PartialMatch<'a> {
    /// The argument to blame once `segment` has matched a template of this specificity.
    fn blamed_after(&self, segment: &SentSegment<'a>, specificity: usize) -> Option<&'a str> {
        if self.blamed.is_none() && specificity > segment.specificity { segment.argument } else { self.blamed }
    }
}

/// The template in lower case, with a wildcard for one or more characters in place of each variable.
fn glob_of(template: &[SegmentPart]) -> String {
    let mut glob = String::new();
    for part in template {
        match part {
            SegmentPart::Literal(text) => glob += &percent_decode_str(text).decode_utf8_lossy().to_lowercase(),
            SegmentPart::Variable(_) => glob += "?*",
        }
    }
    glob
}

/// Copies the text only if it may hold a capital letter.
fn lowercase(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        Cow::Owned(text.chars().flat_map(char::to_lowercase).collect())
    } else {
        Cow::Borrowed(text)
    }
}
