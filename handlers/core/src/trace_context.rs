//! What ties an upstream request to the trace of its call.

use http::HeaderValue;

/// W3C trace context to pass upstream.
#[derive(Clone, Debug)]
pub struct TraceContext {
    pub parent: HeaderValue,
    pub state: Option<HeaderValue>,
}
