//! This process's copy of the API keys, the blocks and the ended sign-ins.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;
use toolgate_core::Caller;
use toolgate_core::caller::{CallerId, Proof, now};

use crate::identity::access_token::ACCESS_TOKEN_SECONDS;
use crate::identity::api_key::{API_KEY_ISSUER, ApiKey};
use crate::identity::rejection::{Check, Rejection};
use crate::store::database::{ApiKeyRow, Block, Change, Database, DatabaseError, Topic};

/// This leaves room for a replica whose clock is ahead.
const ENDED_SECONDS: u64 = 2 * ACCESS_TOKEN_SECONDS;

#[derive(Default)]
pub(super) struct Records(RwLock<Tables>);

#[derive(Default)]
struct Tables {
    keys: HashMap<String, Arc<ApiKey>>,
    blocks: HashSet<CallerId>,
    /// Each with the time at which it can be forgotten.
    ended_sign_ins: HashMap<String, u64>,
}

impl Records {
    pub fn key(&self, id: &str) -> Option<Arc<ApiKey>> {
        self.0.read().keys.get(id).cloned()
    }

    /// Rejects a caller who is blocked, or whose key or sign-in has been revoked.
    pub fn check(&self, caller: &Caller) -> Result<(), Rejection> {
        let tables = self.0.read();
        if let Proof::Issued(issued) = caller.proof() {
            if caller.issuer == API_KEY_ISSUER && !tables.keys.contains_key(&issued.id) {
                return Err(Check::Revocation.fails("the key has been revoked"));
            }
            if tables.ended_sign_ins.contains_key(&issued.id) {
                return Err(Check::Revocation.fails("the sign-in has been ended"));
            }
        }
        if tables.blocks.contains(&caller.id()) {
            return Err(Check::Block.fails(format!("{:?} of {} is blocked", caller.subject, caller.issuer)));
        }
        Ok(())
    }

    pub async fn read_all(&self, database: &Database) -> Result<(), DatabaseError> {
        let mut tables = Tables {
            keys: database.api_keys().await?.into_iter().map(key_entry).collect(),
            blocks: database.blocks().await?.iter().map(caller_id).collect(),
            ended_sign_ins: database.ended_sign_ins().await?.into_iter().map(ended_entry).collect(),
        };
        let mut present = self.0.write();
        // An ended sign-in never comes back, even if the database missed its end.
        tables.ended_sign_ins.extend(present.ended_sign_ins.drain());
        std::mem::swap(&mut *present, &mut tables);
        // The old tables are dropped after the lock.
        drop(present);
        Ok(())
    }

    /// Returns whether the change may have stopped a caller.
    pub async fn apply(&self, change: Change, database: &Database) -> Result<bool, DatabaseError> {
        match change.topic {
            Topic::ApiKey => match database.api_key(&change.id).await? {
                Some(row) => self.0.write().keys.extend([key_entry(row)]),
                None => return Ok(self.0.write().keys.remove(&change.id).is_some()),
            },
            Topic::Block => {
                let Some(block) = Block::named_by(&change) else { return Ok(false) };
                if database.has_block(&block).await? {
                    return Ok(self.0.write().blocks.insert(caller_id(&block)));
                }
                self.0.write().blocks.remove(&caller_id(&block));
            }
            Topic::Connection | Topic::Tenant | Topic::DeletedTenant => {}
            Topic::EndedSignIn => {
                self.end_sign_in(change.id);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the time after which none of its access tokens is valid anyway.
    pub fn end_sign_in(&self, id: String) -> u64 {
        let (id, until) = ended_entry(id);
        self.0.write().ended_sign_ins.insert(id, until);
        until
    }

    pub fn forget_expired(&self) {
        let now = now();
        let mut tables = self.0.write();
        tables.keys.retain(|_, key| key.row.expires_at.is_none_or(|expires_at| expires_at > now));
        tables.ended_sign_ins.retain(|_, until| *until > now);
    }
}

fn key_entry(row: ApiKeyRow) -> (String, Arc<ApiKey>) {
    (row.id.clone(), ApiKey::new(row).into())
}

fn ended_entry(id: String) -> (String, u64) {
    (id, now() + ENDED_SECONDS)
}

fn caller_id(block: &Block) -> CallerId {
    CallerId::of(&block.issuer, &block.subject)
}
