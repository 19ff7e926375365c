//! What a redirect that was not followed says about its call.

use http::header::LOCATION;
use toolgate_upstream::{Reply, is_read};
use url::Url;

use crate::operation::Operation;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Redirect {
    /// A read's answer is at another origin, such as a file in storage.
    Link,
    /// A write points to its result.
    Done,
    /// Some APIs answer so after a write, and others instead of it (RFC 9110, section 15.4.3).
    MayBeDone,
    Undone,
}

impl Redirect {
    /// Returns `None` if `reply` is no redirect.
    pub fn of(reply: &Reply, operation: &Operation, base_url: &str) -> Option<Self> {
        let status = reply.status.as_u16();
        if !reply.status.is_redirection() || status == 304 {
            return None;
        }
        // An undeclared redirect is as likely to lead to a page for signing in.
        let is_expected = status == 303 || operation.declared.redirects.includes(status);
        if is_read(&operation.method) {
            // Within the origin, only a redirect that goes round in circles is not followed.
            return Some(if is_expected && leaves_origin(reply, base_url) { Self::Link } else { Self::Undone });
        }
        Some(match status {
            302 | 303 if is_expected => Self::Done,
            301 | 302 => Self::MayBeDone,
            _ => Self::Undone,
        })
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Link | Self::Done)
    }

    /// The sentences for the model.
    pub fn explain(self) -> &'static str {
        match self {
            Self::Link => "The answer is at the link in `location`, which the gateway did not fetch.",
            Self::Done => {
                "The API points to the result in `location`. The request has probably taken effect, so check before \
                 sending it again."
            }
            Self::MayBeDone => {
                "The gateway did not follow this redirect. The request may have taken effect, so check before sending \
                 it again."
            }
            Self::Undone => "The gateway did not follow this redirect.",
        }
    }
}

fn leaves_origin(reply: &Reply, base_url: &str) -> bool {
    let Some(location) = reply.headers.get(LOCATION) else { return false };
    let Ok(base) = Url::parse(base_url) else { return false };
    base.join(&String::from_utf8_lossy(location.as_bytes())).is_ok_and(|link| link.origin() != base.origin())
}
