//! Every path of a spec, served or not, to find the values that would land on another operation.

use std::borrow::Cow;

use foldhash::HashMap;
use http::Method;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use smallvec::{SmallVec, smallvec};
use wildmatch::WildMatch;

use crate::operation::{Part, Segment};

/// A list that needs no allocation for a path of usual length.
pub(super) type Few<T> = SmallVec<[T; 6]>;

/// Paths are compared without regard to case or a trailing slash, as the most lenient routers do.
#[derive(Default)]
pub(crate) struct Routes {
    /// Children are positions here, and the root is the first.
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    literals: HashMap<String, usize>,
    /// By their glob, and whether they span segments.
    patterns: IndexMap<(String, bool), Pattern>,
    methods: Vec<Method>,
}

struct Pattern {
    glob: WildMatch,
    rank: usize,
    spans_segments: bool,
    node: usize,
}

/// A segment of a path that is about to be sent.
pub(super) struct Written<'a> {
    pub text: &'a str,
    /// That of the template that it came from.
    pub rank: usize,
    pub argument: Option<&'a str>,
}

/// How much of a segment its template fixes.
pub(super) fn rank(template: &Segment) -> usize {
    match template.iter().any(|part| matches!(part, Part::Variable { .. })) {
        true => template.iter().map(|part| if let Part::Literal(text) = part { text.len() } else { 0 }).sum(),
        false => usize::MAX,
    }
}

impl Routes {
    pub fn add(&mut self, method: &Method, path: &[Segment]) {
        let mut at = 0;
        for template in path.iter().filter(|template| !template.is_empty()) {
            let text = template.iter().map(|part| match part {
                Part::Literal(text) => percent_decode_str(text).decode_utf8_lossy().to_lowercase(),
                Part::Variable { .. } => "?*".to_owned(),
            });
            at = self.child(at, text.collect(), template);
        }
        self.node(at).methods.push(method.clone());
    }

    fn node(&mut self, index: usize) -> &mut Node {
        if self.nodes.len() <= index {
            self.nodes.resize_with(index + 1, Node::default);
        }
        &mut self.nodes[index]
    }

    fn child(&mut self, parent: usize, text: String, template: &Segment) -> usize {
        let fresh = self.nodes.len().max(1);
        let (node, rank) = (self.node(parent), rank(template));
        let child = if rank == usize::MAX {
            *node.literals.entry(text).or_insert(fresh)
        } else {
            let spans_segments = template.iter().any(|part| matches!(part, Part::Variable { keeps_slashes: true, .. }));
            let pattern =
                |(text, _): &(String, _)| Pattern { glob: WildMatch::new(text), rank, spans_segments, node: fresh };
            node.patterns.entry((text, spans_segments)).or_insert_with_key(pattern).node
        };
        self.node(child);
        child
    }

    /// The argument whose value is a fixed part of the path of another operation with this method.
    pub(super) fn more_specific<'a>(&self, method: &Method, path: &[Written<'a>]) -> Option<&'a str> {
        // Each state is a node, whether it is inside a value that spans segments, and the argument to blame.
        let mut states: Few<(usize, bool, Option<&str>)> = smallvec![(0, false, None)];
        for segment in path {
            let lower = match segment.text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
                true => Cow::Owned(segment.text.chars().flat_map(char::to_lowercase).collect()),
                false => Cow::Borrowed(segment.text),
            };
            let mut next = Few::new();
            for &(index, is_spanning, blamed) in &states {
                let blame = |rank: usize| blamed.or(segment.argument.filter(|_| rank > segment.rank));
                let node = self.nodes.get(index)?;
                next.extend(is_spanning.then_some((index, true, blamed)));
                next.extend(node.literals.get(&*lower).map(|child| (*child, false, blame(usize::MAX))));
                let fitting =
                    node.patterns.values().filter(|pattern| pattern.rank == 0 || pattern.glob.matches(&lower));
                next.extend(fitting.map(|pattern| (pattern.node, pattern.spans_segments, blame(pattern.rank))));
            }
            next.sort_unstable();
            next.dedup();
            states = next;
        }
        // Servers answer HEAD with their GET handlers.
        let answers = |own: &Method| own == method || (method == Method::HEAD && own == Method::GET);
        states.iter().find_map(|(index, _, blamed)| blamed.filter(|_| self.nodes[*index].methods.iter().any(answers)))
    }
}
