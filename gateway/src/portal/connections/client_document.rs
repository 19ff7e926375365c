//! The gateway's client ID metadata documents, which the authorization servers of MCP sources fetch.

use http::StatusCode;

use super::target::unknown;
use crate::identity::connections::discovery::{DOCUMENT_PATH, client_document};
use crate::pages::json_reply;
use crate::portal::visit::{Shown, Visit};

pub(in crate::portal) fn describe_client(visit: &Visit<'_>) -> Shown {
    let rest = visit.request.uri().path().strip_prefix(DOCUMENT_PATH).unwrap_or_default();
    let document = client_document(&visit.settings().public_url, rest).ok_or_else(unknown)?;
    Ok(json_reply(StatusCode::OK, &document))
}
