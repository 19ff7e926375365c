//! The ways in which an exchange with a service ends without a usable reply.

use std::error::Error;

use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_core::settings::{Period, Size};

/// What a request does at the service, and so whether repeating it can do harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Write,
}

/// Why there is no usable reply. `Display` continues a sentence about the service, and names no address.
///
/// The cause that some variants hold may name one, so only [`Failure::detail`] shows it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// No byte of the request was written.
    #[error("could not be reached")]
    Unreachable(String),
    /// HTTP/2 has said that the request was not processed.
    #[error("turned the request away")]
    Refused(String),
    /// HTTP/2 has turned the request away with `HTTP_1_1_REQUIRED`.
    #[error("takes the request only over HTTP/1.1")]
    NeedsHttp1,
    #[error("was not called, as the gateway has no connection to spare for it")]
    NoConnection,
    #[error("cannot be sent a request with such a URL")]
    Unsendable(String),
    #[error("closed the connection before its reply was complete")]
    Broken(String),
    #[error("did not answer within {0}")]
    TimedOut(Period),
    #[error("sent a reply over the limit of {0}")]
    TooLarge(Size),
    #[error("sent a reply that cannot be decoded as `{0}`")]
    Undecodable(String),
    #[error("sent a reply for which the gateway has no room just now")]
    NoRoom,
}

impl Classify for Failure {
    fn blame(&self) -> Blame {
        match self {
            // The caller's arguments made the URL too long.
            Self::Unsendable(_) => Blame::Caller,
            Self::NoConnection | Self::NoRoom => Blame::Gateway,
            Self::Unreachable(_)
            | Self::Refused(_)
            | Self::NeedsHttp1
            | Self::Broken(_)
            | Self::TimedOut(_)
            | Self::TooLarge(_)
            | Self::Undecodable(_) => Blame::Upstream,
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::Unreachable(_) | Self::Refused(_) | Self::NeedsHttp1 | Self::NoConnection => Retry::Safe,
            Self::Unsendable(_) => Retry::Useless,
            Self::Broken(_) | Self::TimedOut(_) | Self::TooLarge(_) | Self::Undecodable(_) | Self::NoRoom => {
                Retry::Unsafe
            }
        }
    }
}

impl Failure {
    /// The text for the operator, which includes the cause.
    pub fn detail(&self) -> String {
        match self {
            Self::Unreachable(cause) | Self::Refused(cause) | Self::Unsendable(cause) | Self::Broken(cause) => {
                format!("{self}: {cause}")
            }
            Self::NeedsHttp1
            | Self::NoConnection
            | Self::TimedOut(_)
            | Self::TooLarge(_)
            | Self::Undecodable(_)
            | Self::NoRoom => self.to_string(),
        }
    }

    /// The text for the model. `service` says what failed, without saying where it is.
    pub fn explain(&self, service: &str, effect: Effect) -> String {
        let advice = match (self.retry(), effect) {
            (Retry::Safe | Retry::After(_), _) => "Nothing was sent. Try again later.",
            (Retry::Useless, _) => "Nothing was sent. A URL has less than 64 KiB, so give shorter arguments.",
            (Retry::Unsafe, Effect::Read) if matches!(self, Self::TooLarge(_)) => {
                "Ask for less, with a filter or a smaller page."
            }
            (Retry::Unsafe, Effect::Read) => "Try again later.",
            (Retry::Unsafe, Effect::Write) => {
                "The outcome is unknown: the request may have taken effect, so check before sending it again."
            }
        };
        format!("The {service} {self}. {advice}")
    }

    /// Whether the service seems to be down: it is to blame, and it did not even send an unusable reply.
    pub(crate) fn is_outage(&self) -> bool {
        let has_replied = matches!(self, Self::TooLarge(_) | Self::Undecodable(_));
        self.blame() == Blame::Upstream && !has_replied
    }

    pub(crate) fn unreachable(error: &(dyn Error + 'static)) -> Self {
        let mut cause = root_cause(error);
        // rustls has no words for this, and its type is lost in the layers of I/O errors.
        if cause.contains("CaUsedAsEndEntity") {
            cause.push_str("; its certificate is self-signed or an authority's, so put that very one in `tls.ca_file`");
        }
        Self::Unreachable(cause)
    }

    pub(crate) fn broken(error: &(dyn Error + 'static)) -> Self {
        Self::Broken(root_cause(error))
    }
}

/// The text of the innermost error. The outer ones and reqwest's own repeat the URL, whose query may hold a key.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let mut innermost = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    if innermost.is::<reqwest::Error>() { "no further detail".to_owned() } else { innermost.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_that_may_have_run_has_an_unknown_outcome() {
        let is_unknown = |failure: &Failure, effect| failure.explain("API", effect).contains("outcome is unknown");
        let never_sent = [
            Failure::Unreachable(String::new()),
            Failure::Refused(String::new()),
            Failure::NoConnection,
            Failure::Unsendable(String::new()),
        ];
        for failure in &never_sent {
            assert!(!is_unknown(failure, Effect::Write), "{failure}");
        }
        let sent = [
            Failure::Broken(String::new()),
            Failure::TimedOut(Period::seconds(1)),
            Failure::TooLarge(Size::mebibytes(1)),
            Failure::Undecodable(String::new()),
        ];
        for failure in &sent {
            assert!(is_unknown(failure, Effect::Write), "{failure}");
            assert!(!is_unknown(failure, Effect::Read), "{failure}");
        }
    }

    #[test]
    fn only_the_operator_is_told_the_cause() {
        let failure = Failure::Unreachable("no route to billing.internal".into());
        assert!(failure.detail().contains("billing.internal"));
        assert!(!failure.explain("API", Effect::Read).contains("billing.internal"));
    }
}
