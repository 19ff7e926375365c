//! The client that one source is at a discovered authorization server, as its row holds it.

use serde::{Deserialize, Serialize};
use toolgate_core::crypto::digest;
use toolgate_upstream::credential::ClientAuth;

use crate::identity::seal::Sealer;
use crate::store::database::RegistrationRow;

/// It has no `Debug`, so that the secret cannot slip into a log.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    pub issuer: String,
    pub client_id: String,
    /// `None` for a configured client, of which only the issuer is kept.
    pub registered: Option<Registered>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Registered {
    pub redirect_uri: String,
    pub secret: Option<String>,
    pub auth: ClientAuth,
    /// That of the secret, in seconds since 1970.
    pub expires_at: Option<u64>,
}

impl Registration {
    /// `None` if none of the keys sealed it.
    pub fn open(row: &RegistrationRow, sealer: &Sealer) -> Option<Self> {
        sealer.open_json(binding(&row.id), &row.sealed)
    }

    pub fn row(&self, id: &str, sealer: &Sealer) -> RegistrationRow {
        let key_id = sealer.key_ids().next().unwrap_or_default().to_owned();
        RegistrationRow { id: id.to_owned(), sealed: sealer.seal_json(binding(id), self), key_id }
    }
}

fn binding(id: &str) -> [u8; 32] {
    digest(&[b"registration", id.as_bytes()])
}
