//! One person's connection to their own account, as its row holds it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use toolgate_core::crypto::random;
use toolgate_upstream::credential::{CodeFlow, TokenReply, time_of_use};

use crate::identity::seal::Sealer;
use crate::store::database::{ConnectionKey, ConnectionRow};

const PURPOSE: &str = "connection";
/// A token that is said to last longer is taken never to expire.
const MAX_LIFETIME_SECONDS: u64 = 10 * 365 * 24 * 3600;

/// It has no `Debug`, so that the tokens cannot slip into a log.
#[derive(Serialize, Deserialize)]
pub struct Connection {
    #[serde(skip)]
    pub version: i64,
    /// It outlasts a refresh, and is new each time that the person connects.
    pub id: u64,
    pub origins: Origins,
    /// Those that the person was asked for, where more may be asked for later.
    pub scopes: Vec<String>,
    pub access_token: Arc<str>,
    pub refresh_token: Option<String>,
    pub expiry: Option<Expiry>,
    /// When the person connected, in seconds since 1970.
    pub created_at: u64,
}

/// Where the person agreed that their tokens may go.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Origins {
    pub api: String,
    /// A pasted token has none.
    pub token: Option<String>,
    pub revoke: Option<String>,
    /// Those that a tenant chose, who could read the traffic there.
    pub proxies: Vec<String>,
    /// Only where the authorization server was discovered. Several may share an origin.
    pub client: Option<Box<IssuedTo>>,
}

/// One client of one authorization server.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IssuedTo {
    pub issuer: String,
    pub client_id: String,
}

impl IssuedTo {
    pub fn of(flow: &CodeFlow) -> Self {
        Self { issuer: flow.issuer.clone().unwrap_or_default(), client_id: flow.token.id.clone() }
    }
}

impl Origins {
    /// Whether `flow` is where the tokens came from. An MCP server may have come to name another.
    pub fn are_at(&self, flow: &CodeFlow) -> bool {
        self.token == Some(flow.token.url.0.origin().ascii_serialization())
            && self.client.as_ref().is_none_or(|client| **client == IssuedTo::of(flow))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Expiry {
    pub refresh_at: SystemTime,
    pub expires_at: SystemTime,
}

impl Connection {
    pub fn pasted(token: &str, origins: Origins, created_at: u64) -> Self {
        let version = i64::from_be_bytes(random());
        Self {
            version,
            id: u64::from_be_bytes(random()),
            origins,
            scopes: Vec::new(),
            access_token: token.into(),
            refresh_token: None,
            expiry: None,
            created_at,
        }
    }

    pub fn issued(reply: TokenReply, origins: Origins, created_at: u64) -> Self {
        // Some servers write 0 for a token that does not expire.
        let seconds = reply.expires_in.filter(|seconds| (1..=MAX_LIFETIME_SECONDS).contains(seconds));
        let now = SystemTime::now();
        let expiry = seconds
            .map(Duration::from_secs)
            .map(|lifetime| Expiry { refresh_at: now + time_of_use(lifetime), expires_at: now + lifetime });
        Self { refresh_token: reply.refresh_token, expiry, ..Self::pasted(&reply.access_token, origins, created_at) }
    }

    pub fn refreshed(&self, reply: TokenReply) -> Self {
        Self { id: self.id, scopes: self.scopes.clone(), ..Self::issued(reply, self.origins.clone(), self.created_at) }
    }

    /// `None` if none of the keys sealed it.
    pub fn open(row: &ConnectionRow, sealer: &Sealer) -> Option<Self> {
        Some(Self { version: row.version, ..sealer.open_json(row.key.digest(PURPOSE), &row.sealed)? })
    }

    pub fn row(&self, key: &ConnectionKey, sealer: &Sealer) -> ConnectionRow {
        ConnectionRow {
            key: key.clone(),
            sealed: sealer.seal_json(key.digest(PURPOSE), self),
            key_id: sealer.key_ids().next().unwrap_or_default().to_owned(),
            version: self.version,
            refused_at: None,
        }
    }

    pub fn has_expired(&self) -> bool {
        self.expiry.is_some_and(|expiry| SystemTime::now() >= expiry.expires_at)
    }

    /// Whether it has a token that has not expired, or can get one.
    pub fn is_alive(&self) -> bool {
        self.refresh_token.is_some() || !self.has_expired()
    }

    /// Whether the access token is past its use. One that cannot be refreshed is used to the last.
    pub fn is_due(&self) -> bool {
        match (self.expiry, &self.refresh_token) {
            (Some(expiry), Some(_)) => SystemTime::now() >= expiry.refresh_at,
            _ => self.has_expired(),
        }
    }
}
