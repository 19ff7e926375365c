//! What building a request will take, told before it is built.

use toolgate_core::Arguments;
use toolgate_core::json::Node;

use super::tree;
use crate::operation::{BODY_ARGUMENT, BodyKind, Operation};

/// For a value's place in the tree, and its pair or the headers of its part.
const BYTES_PER_NODE: usize = 400;
/// Percent-encoding adds two bytes, in up to four copies: escaped, with its delimiter escaped, as a list, and as a form.
const BYTES_PER_ESCAPE: usize = 8;
/// A key that is repeated is held as it is, and percent-encoded in a buffer that may have doubled.
const COPIES_OF_GROWTH: usize = 7;

/// A JSON body is sent as it came.
pub(crate) fn bytes_to_encode(operation: &Operation, arguments: &Arguments) -> usize {
    match (operation.body.as_ref().map(|body| &body.kind), arguments.node(BODY_ARGUMENT)) {
        (Some(BodyKind::Json), Some(body)) => arguments.size() - body.text().len(),
        _ => arguments.size(),
    }
}

/// The memory that is needed beyond a few copies of the arguments.
pub(crate) fn room_to_encode(operation: &Operation, arguments: &Arguments) -> usize {
    let parameters = operation.parameters.iter().filter_map(|parameter| arguments.node(&parameter.argument));
    let for_parameters: usize = parameters.map(|value| for_tree(value) + for_escapes(value)).sum();
    let for_body = match (operation.body.as_ref().map(|body| &body.kind), arguments.node(BODY_ARGUMENT)) {
        (None | Some(BodyKind::Json), _) | (_, None) => 0,
        (Some(BodyKind::Form(_)), Some(body)) => for_tree(body) + for_escapes(body),
        (Some(BodyKind::Multipart(_) | BodyKind::Text | BodyKind::Bytes { .. }), Some(body)) => for_tree(body),
    };
    for_parameters + for_body
}

/// A value that will be refused needs nothing.
fn for_tree(value: Node<'_>) -> usize {
    tree::checked_growth(value).map_or(0, |growth| value.node_count() * BYTES_PER_NODE + growth * COPIES_OF_GROWTH)
}

fn for_escapes(value: Node<'_>) -> usize {
    BYTES_PER_ESCAPE * value.text().iter().filter(|byte| !byte.is_ascii_alphanumeric()).count()
}
