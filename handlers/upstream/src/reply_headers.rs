//! Which of a reply's headers the model is shown.

use http::{HeaderName, StatusCode};
use toolgate_core::paging::is_paging_header;

use crate::message::Reply;

/// A header with one of these anywhere in its name is never shown.
const CREDENTIAL_MARKS: [&str; 11] =
    ["cookie", "auth", "session", "secret", "passw", "credential", "bearer", "jwt", "csrf", "xsrf", "signature"];
/// A header with a word that ends in one of these is shown only if it is about paging.
const CREDENTIAL_ENDINGS: [&str; 8] = ["token", "tokens", "key", "keys", "ticket", "sid", "otp", "pwd"];

/// Response headers that matter only to some calls.
#[derive(Clone, Copy)]
pub struct WantedHeaders<'a> {
    pub etag: bool,
    /// The headers that describe the content, which are all that a HEAD request gets.
    pub content_metadata: bool,
    /// They are shown where the body is not the answer.
    pub declared: &'a [HeaderName],
}

pub fn shown(reply: &Reply, wanted: WantedHeaders<'_>) -> Vec<(String, String)> {
    let headers_are_the_answer = reply.body.is_empty() || reply.status == StatusCode::ACCEPTED;
    let mut headers = Vec::new();
    for (name, value) in &reply.headers {
        if is_shown(name.as_str(), wanted) || (headers_are_the_answer && is_answer(name, wanted)) {
            headers.push((name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        }
    }
    headers
}

/// Whether a spec's declaring the header is a reason to show it.
pub fn is_shown_if_declared(name: &HeaderName) -> bool {
    let name = name.as_str();
    let is_plumbing = name.starts_with("access-control-")
        || matches!(
            name,
            "date" | "server" | "connection" | "keep-alive" | "transfer-encoding" | "content-type" | "content-length"
        );
    let may_be_credential = has_credential_mark(name)
        || name.split(['-', '_']).any(|word| CREDENTIAL_ENDINGS.iter().any(|ending| word.ends_with(ending)));
    !is_plumbing && !may_be_credential
}

fn is_shown(name: &str, wanted: WantedHeaders<'_>) -> bool {
    match name {
        "date" | "server" | "connection" | "keep-alive" => false,
        "link" | "location" | "retry-after" | "content-range" | "operation-location" | "azure-asyncoperation" => true,
        "etag" => wanted.etag || wanted.content_metadata,
        "content-type" | "content-length" | "last-modified" | "allow" => wanted.content_metadata,
        _ => is_paging_header(name) && !has_credential_mark(name),
    }
}

/// FHIR says where to poll in `Content-Location`, and OData what it has created in `OData-EntityId`.
fn is_answer(name: &HeaderName, wanted: WantedHeaders<'_>) -> bool {
    matches!(name.as_str(), "content-location" | "odata-entityid") || wanted.declared.contains(name)
}

fn has_credential_mark(name: &str) -> bool {
    CREDENTIAL_MARKS.iter().any(|mark| name.contains(mark))
}
