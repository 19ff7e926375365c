//! A tree of every path of a spec, served or not, to find the values that would land on another operation.

use std::borrow::Cow;

use foldhash::HashMap;
use http::Method;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use smallvec::{SmallVec, smallvec};
use wildmatch::WildMatch;

use crate::operation::{Segment, SegmentPart};

/// A list that needs no allocation for a path of usual length.
pub(crate) type ShortVec<T> = SmallVec<[T; 6]>;

const ROOT: usize = 0;
/// The specificity of a segment without variables.
const FULLY_LITERAL: usize = usize::MAX;

/// Paths are compared without regard to case or a trailing slash, as the most lenient routers do.
#[derive(Default)]
pub(crate) struct Routes {
    /// Nodes refer to their children by index in this list.
    nodes: Vec<RouteNode>,
}

#[derive(Default)]
struct RouteNode {
    literals: HashMap<String, usize>,
    patterns: IndexMap<PatternKey, PatternEdge>,
    /// The methods of the operations whose path ends here.
    methods: Vec<Method>,
}

#[derive(PartialEq, Eq, Hash)]
struct PatternKey {
    glob: String,
    spans_segments: bool,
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
pub(crate) fn specificity(template: &Segment) -> usize {
    let mut literal_bytes = 0;
    let mut has_variable = false;
    for part in template {
        match part {
            SegmentPart::Literal(text) => literal_bytes += text.len(),
            SegmentPart::Variable(_) => has_variable = true,
        }
    }
    if has_variable { literal_bytes } else { FULLY_LITERAL }
}

impl Routes {
    pub fn add(&mut self, method: &Method, path: &[Segment]) {
        let mut node = ROOT;
        for template in path.iter().filter(|template| !template.is_empty()) {
            node = self.child(node, template);
        }
        self.ensure_node(node).methods.push(method.clone());
    }

    fn ensure_node(&mut self, index: usize) -> &mut RouteNode {
        if self.nodes.len() <= index {
            self.nodes.resize_with(index + 1, RouteNode::default);
        }
        &mut self.nodes[index]
    }

    /// The child of `parent` that `template` leads to, which is added if it is new.
    fn child(&mut self, parent: usize, template: &Segment) -> usize {
        let unused_index = self.nodes.len().max(ROOT + 1);
        let parent = self.ensure_node(parent);
        let glob = glob_of(template);
        let specificity = specificity(template);
        let child = if specificity == FULLY_LITERAL {
            *parent.literals.entry(glob).or_insert(unused_index)
        } else {
            let spans_segments =
                template.iter().any(|part| matches!(part, SegmentPart::Variable(variable) if variable.spans_segments));
            let entry = parent.patterns.entry(PatternKey { glob, spans_segments });
            let edge = entry.or_insert_with_key(|key| PatternEdge {
                glob: WildMatch::new(&key.glob),
                specificity,
                child: unused_index,
            });
            edge.child
        };
        self.ensure_node(child);
        child
    }

    /// The argument whose value is a fixed part of the path of another operation with this method.
    pub fn colliding_argument<'a>(&self, method: &Method, path: &[SentSegment<'a>]) -> Option<&'a str> {
        let mut matches: ShortVec<_> = smallvec![PartialMatch { node: ROOT, is_spanning: false, blamed: None }];
        for segment in path {
            let text = lowercase(segment.text);
            let mut next = ShortVec::new();
            for current in &matches {
                let node = self.nodes.get(current.node)?;
                if current.is_spanning {
                    next.push(*current);
                }
                if let Some(&child) = node.literals.get(&*text) {
                    let blamed = current.blamed_after(segment, FULLY_LITERAL);
                    next.push(PartialMatch { node: child, is_spanning: false, blamed });
                }
                for (key, edge) in &node.patterns {
                    if edge.specificity == 0 || edge.glob.matches(&text) {
                        let blamed = current.blamed_after(segment, edge.specificity);
                        next.push(PartialMatch { node: edge.child, is_spanning: key.spans_segments, blamed });
                    }
                }
            }
            next.sort_unstable();
            next.dedup();
            matches = next;
        }
        for complete in &matches {
            if complete.blamed.is_some() && self.nodes[complete.node].answers(method) {
                return complete.blamed;
            }
        }
        None
    }
}

impl RouteNode {
    fn answers(&self, method: &Method) -> bool {
        // Servers answer HEAD with their GET handlers.
        self.methods.iter().any(|own| own == method || (method == Method::HEAD && own == Method::GET))
    }
}

impl<'a> PartialMatch<'a> {
    /// The argument to blame once `segment` has matched a template of this specificity.
    fn blamed_after(&self, segment: &SentSegment<'a>, specificity: usize) -> Option<&'a str> {
        if self.blamed.is_none() && specificity > segment.specificity { segment.argument } else { self.blamed }
    }
}

/// The template in lower case, with a wildcard for one or more characters in place of each variable.
fn glob_of(template: &Segment) -> String {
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
