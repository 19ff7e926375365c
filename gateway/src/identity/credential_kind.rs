//! The kinds of credential, and the checks that each goes through.

use super::prefix;
use super::rejection::Check;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CredentialKind {
    /// Or the claims that one would have.
    IssuersToken,
    /// The gateway issued it to someone who signed in.
    OwnToken,
    ApiKey,
    /// The claims that a key's caller would have.
    ClaimsOfKey,
}

impl CredentialKind {
    pub(super) fn of(token: &str) -> Self {
        if !prefix::is_own(token) {
            Self::IssuersToken
        } else if token.starts_with(prefix::API_KEY) {
            Self::ApiKey
        } else {
            Self::OwnToken
        }
    }

    /// In the order in which a guard makes them.
    pub fn checks(self) -> &'static [Check] {
        use Check::{
            Audience, Block, Claims, Form, Issuer, IssuerReachable, Kind, Lifetime, Revocation, Signature, Subject,
        };
        match self {
            Self::IssuersToken => {
                &[Form, Issuer, IssuerReachable, Signature, Kind, Lifetime, Subject, Audience, Claims, Block]
            }
            Self::OwnToken => &[Kind, Signature, Issuer, Lifetime, Audience, Claims, Revocation, Block],
            Self::ApiKey => &[Issuer, Form, Revocation, Lifetime, Audience, Claims, Block],
            Self::ClaimsOfKey => &[Issuer, Lifetime, Claims, Block],
        }
    }
}
