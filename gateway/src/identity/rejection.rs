//! Why a token was refused.

/// The checks, in the order in which they are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Form,
    Issuer,
    /// The issuer's keys, or its introspection endpoint, could not be had.
    Provider,
    Signature,
    Kind,
    Lifetime,
    Subject,
    Audience,
    Claims,
}

#[derive(Clone, Debug)]
pub struct Rejection {
    pub check: Check,
    /// For the operator. It may name the configuration, so the caller gets [`Check::fault`] instead.
    pub detail: String,
}

impl Check {
    pub const ALL: [Self; 9] = [
        Self::Form,
        Self::Issuer,
        Self::Provider,
        Self::Signature,
        Self::Kind,
        Self::Lifetime,
        Self::Subject,
        Self::Audience,
        Self::Claims,
    ];

    pub fn fails(self, detail: impl Into<String>) -> Rejection {
        Rejection { check: self, detail: detail.into() }
    }

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn fault(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Form => ("form", "The token is malformed"),
            Self::Issuer => ("issuer", "The token is not from an issuer of this server"),
            Self::Provider => ("keys", "The token cannot be checked now, because its issuer does not answer"),
            Self::Signature => ("signature", "The issuer does not vouch for the token"),
            Self::Kind => ("access token", "The token is not a bearer access token"),
            Self::Lifetime => ("lifetime", "The token has expired, or is not valid yet"),
            Self::Subject => ("subject", "The token names no subject"),
            Self::Audience => ("audience", "The token is not meant for this server"),
            Self::Claims => ("server's claims", "The token lacks the claims that this server asks of every caller"),
        }
    }
}
