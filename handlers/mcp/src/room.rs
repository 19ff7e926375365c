//! The memory that a source's messages and lists count against.

use serde_json::Value;
use toolgate_core::Caller;
use toolgate_core::json::weight::NODE_BYTES;
use toolgate_core::memory::{COPIES_OF_A_REPLY, Reservation, Share};
use toolgate_upstream::Failure;

use crate::error::McpError;
use crate::nodes::{self, MAX_RESULT_NODES};

/// A message of this size is no more than a connection's own buffer, and is read however full the memory is.
const UNCOUNTED_BYTES: usize = 16 << 10;
/// The tree of a text of this size fits in what every request reserves.
const UNCOUNTED_TREE_TEXT_BYTES: usize = 256;

/// The server's shares of the process's memory.
pub struct Shares {
    /// For what is read outside any client's request.
    pub messages: Share,
    /// For the lists that are cached.
    pub lists: Share,
}

/// `share`, of which `caller` gets only a part.
pub(crate) fn share_of(share: &Share, caller: Option<&Caller>) -> Share {
    Share { caller: caller.map(Caller::id), ..share.clone() }
}

/// For a request of the gateway's own. A handshake must get through, since small calls depend on it.
pub(crate) fn for_own_request(share: &Share, caller: Option<&Caller>) -> Reservation {
    share_of(share, caller).reservation_beyond(COPIES_OF_A_REPLY * UNCOUNTED_BYTES)
}

/// The room for a message of which `bytes` have arrived. It goes by powers of two, as the buffer does.
pub(crate) fn to_read(bytes: usize, limit: usize) -> usize {
    if bytes <= UNCOUNTED_BYTES { 0 } else { COPIES_OF_A_REPLY * bytes.next_power_of_two().min(limit.max(bytes)) }
}

/// The room for the tree of `text`, besides its strings.
pub(crate) fn to_parse(text: &[u8]) -> usize {
    if text.len() <= UNCOUNTED_TREE_TEXT_BYTES {
        return 0;
    }
    NODE_BYTES * nodes::count(text, usize::MAX, MAX_RESULT_NODES)
}

/// About what `tree` takes.
pub(crate) fn of_tree(tree: &Value) -> usize {
    let content = match tree {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(of_tree).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() + of_tree(member)).sum(),
        _ => 0,
    };
    NODE_BYTES + content
}

/// Counts `bytes` against the request that this task is working for, until it is answered.
pub(crate) async fn keep(bytes: usize) -> Result<(), McpError> {
    if bytes > 0
        && let Some(reservation) = Reservation::current()
    {
        let mut part = reservation.part();
        part.resize(bytes).await.map_err(|_| Failure::NoRoom)?;
        part.keep();
    }
    Ok(())
}
