//! Why a token was refused.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use toolgate_core::Caller;
use toolgate_core::failure::{Blame, Classify, Retry};

/// How long a caller should wait before trying again when the issuer does not answer.
const ISSUER_RETRY_AFTER: Duration = Duration::from_secs(5);

/// The checks of a token or a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Form,
    Issuer,
    /// This fails when the issuer's keys, its introspection endpoint or the database cannot be reached.
    IssuerReachable,
    Signature,
    Revocation,
    Kind,
    Lifetime,
    Subject,
    Audience,
    Claims,
    Block,
}

/// A failed check. Its `Display` includes the detail, and so is for the operator only.
#[derive(Clone, thiserror::Error)]
#[error("{}: {detail}", .check.caller_message())]
pub struct Rejection {
    pub check: Check,
    /// This may reveal the configuration, so the caller is told [`Check::caller_message`] instead.
    pub detail: String,
    /// Whose token or key it is, if it was found genuine before it was refused.
    pub holder: Option<Arc<Caller>>,
}

impl Rejection {
    pub fn of(self, holder: &Arc<Caller>) -> Self {
        Self { holder: Some(holder.clone()), ..self }
    }
}

impl fmt::Debug for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.check, self.detail)
    }
}

impl Classify for Rejection {
    fn blame(&self) -> Blame {
        if self.check == Check::IssuerReachable { Blame::Upstream } else { Blame::Caller }
    }

    fn retry(&self) -> Retry {
        if self.check == Check::IssuerReachable { Retry::After(ISSUER_RETRY_AFTER) } else { Retry::Useless }
    }
}

impl Check {
    #[cfg(test)]
    const ALL: [Self; 11] = [
        Self::Form,
        Self::Issuer,
        Self::IssuerReachable,
        Self::Signature,
        Self::Revocation,
        Self::Kind,
        Self::Lifetime,
        Self::Subject,
        Self::Audience,
        Self::Claims,
        Self::Block,
    ];

    /// Makes the rejection of a token that fails this check.
    pub fn fails(self, detail: impl Into<String>) -> Rejection {
        Rejection { check: self, detail: detail.into(), holder: None }
    }

    /// The name under which `explain` lists this check.
    pub fn name(self) -> &'static str {
        match self {
            Self::Form => "form",
            Self::Issuer => "issuer",
            Self::IssuerReachable => "keys",
            Self::Signature => "signature",
            Self::Revocation => "not revoked",
            Self::Kind => "access token",
            Self::Lifetime => "lifetime",
            Self::Subject => "subject",
            Self::Audience => "audience",
            Self::Claims => "server's claims",
            Self::Block => "not blocked",
        }
    }

    /// What a caller whose token fails this check is told.
    pub fn caller_message(self) -> &'static str {
        match self {
            Self::Form => "The token is malformed",
            Self::Issuer => "The token is not from an issuer of this server",
            Self::IssuerReachable => {
                "The token cannot be checked now, because its issuer or the database does not answer"
            }
            Self::Signature => "The issuer does not vouch for the token",
            Self::Revocation => "The token or key is unknown, or has been revoked",
            Self::Kind => "The token is not a bearer access token",
            Self::Lifetime => "The token has expired, or is not valid yet",
            Self::Subject => "The token names no subject",
            Self::Audience => "The token is not meant for this server",
            Self::Claims => "The token lacks the claims that this server asks of every caller",
            Self::Block => "The operator of this gateway has blocked this caller",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operator_reads_what_the_caller_is_told_and_the_detail() {
        let rejection = Check::Subject.fails("`sub` is missing");
        assert_eq!(rejection.to_string(), "The token names no subject: `sub` is missing");
    }

    #[test]
    fn only_an_issuer_that_does_not_answer_is_worth_a_retry() {
        for check in Check::ALL {
            let rejection = check.fails("");
            if check == Check::IssuerReachable {
                assert_eq!(rejection.blame(), Blame::Upstream);
                assert_eq!(rejection.retry(), Retry::After(Duration::from_secs(5)));
            } else {
                assert_eq!(rejection.blame(), Blame::Caller);
                assert_eq!(rejection.retry(), Retry::Useless);
            }
        }
    }
}
