//! Reading the segments of a path from a pattern that demands slashes, such as `^projects/[^/]+$`.

use fancy_regex::{Assertion, Expr};

use super::compiled::parse;
use super::program::Class;

/// What stands between two slashes of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum PathPiece {
    Literal(String),
    /// Any one segment.
    One,
    /// One segment or more. Nothing follows it.
    Many,
}

/// The pieces of each value that fits `source`. It is `None` unless every such value has a slash.
pub fn path_shape(source: &str) -> Option<Vec<PathPiece>> {
    let tree = parse(source).ok().filter(demands_slash)?;
    let mut parts = Vec::new();
    flatten(&tree, &mut parts);
    if !matches!(parts.first(), Some(Expr::Assertion(Assertion::StartText))) {
        return Some(vec![PathPiece::Many]);
    }
    let mut pieces = Vec::new();
    let mut current = PathPiece::Literal(String::new());
    for part in parts {
        match part {
            Expr::Assertion(Assertion::EndText) => {
                pieces.push(current);
                return Some(pieces);
            }
            Expr::Empty | Expr::Assertion(_) | Expr::LookAround(..) => {}
            Expr::Literal { val, .. } if val == "/" => {
                pieces.push(std::mem::replace(&mut current, PathPiece::Literal(String::new())));
            }
            _ if admits_slash(part) => break,
            Expr::Literal { val, casei: false } => {
                if let PathPiece::Literal(text) = &mut current {
                    text.push_str(val);
                }
            }
            _ => current = PathPiece::One,
        }
    }
    pieces.push(PathPiece::Many);
    Some(pieces)
}

fn flatten<'a>(part: &'a Expr, parts: &mut Vec<&'a Expr>) {
    match part {
        Expr::Concat(_) | Expr::Group(_) => part.children_iter().for_each(|child| flatten(child, parts)),
        _ => parts.push(part),
    }
}

fn demands_slash(part: &Expr) -> bool {
    match part {
        Expr::Literal { val, .. } => val.contains('/'),
        Expr::Delegate { inner, .. } => inner == "[/]" || inner == r"[\/]",
        Expr::Alt(alternatives) => alternatives.iter().all(demands_slash),
        Expr::Repeat { child, lo, .. } => *lo > 0 && demands_slash(child),
        Expr::Concat(_) | Expr::Group(_) | Expr::AtomicGroup(_) => part.children_iter().any(demands_slash),
        _ => false,
    }
}

fn admits_slash(part: &Expr) -> bool {
    match part {
        Expr::Literal { val, .. } => val.contains('/'),
        Expr::Delegate { inner, .. } => Class::parse(inner, false).is_ok_and(|class| class.contains('/')),
        Expr::Any { .. } | Expr::Backref { .. } => true,
        Expr::LookAround(..) => false,
        _ => part.children_iter().any(admits_slash),
    }
}
