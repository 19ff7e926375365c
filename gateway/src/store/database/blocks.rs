//! The table of blocked callers.

use serde::{Deserialize, Serialize};
use sqlx::{Row, query};
use toolgate_core::caller::now;

use super::changes::{Change, Topic};
use super::error::DatabaseError;
use super::handle::{Database, Query, time, unsigned};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// The `iss` of the caller's tokens.
    pub issuer: String,
    pub subject: String,
}

impl Block {
    /// The caller that a change of [`Topic::Block`] is about.
    pub fn named_by(change: &Change) -> Option<Self> {
        serde_json::from_str(&change.id).ok()
    }

    fn bound_to<'q>(&self, query: Query<'q>) -> Query<'q> {
        query.bind(&*self.issuer).bind(&*self.subject)
    }
}

impl Database {
    /// Returns whether the block is new.
    pub async fn block(&self, block: &Block) -> Result<bool, DatabaseError> {
        let insert =
            query("INSERT INTO blocks (issuer, subject, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        self.change_block(block, block.bound_to(insert).bind(time(now()))).await
    }

    /// Returns whether there was such a block.
    pub async fn unblock(&self, block: &Block) -> Result<bool, DatabaseError> {
        // Unlike the deletion, this takes any text.
        if !self.has_block(block).await? {
            return Ok(false);
        }
        self.change_block(block, block.bound_to(query("DELETE FROM blocks WHERE issuer = $1 AND subject = $2"))).await
    }

    async fn change_block(&self, block: &Block, statement: Query<'_>) -> Result<bool, DatabaseError> {
        self.change(statement, Topic::Block, &serde_json::json!(block).to_string()).await
    }

    pub async fn has_block(&self, block: &Block) -> Result<bool, DatabaseError> {
        let select = query("SELECT created_at FROM blocks WHERE issuer = $1 AND subject = $2");
        Ok(self.fetch_optional(block.bound_to(select)).await?.is_some())
    }

    /// Each with the time at which it was made.
    pub async fn blocks_after(&self, after: &Block, limit: u32) -> Result<Vec<(Block, u64)>, DatabaseError> {
        let select = query(
            "SELECT issuer, subject, created_at FROM blocks
             WHERE (issuer, subject) > ($1, $2) ORDER BY issuer, subject LIMIT $3",
        );
        let mut blocks = Vec::new();
        for row in self.fetch_all(after.bound_to(select).bind(i64::from(limit))).await? {
            let block = Block { issuer: row.try_get("issuer")?, subject: row.try_get("subject")? };
            blocks.push((block, unsigned(row.try_get("created_at")?)));
        }
        Ok(blocks)
    }

    pub async fn blocks(&self) -> Result<Vec<Block>, DatabaseError> {
        let mut blocks = Vec::new();
        for row in self.fetch_all(query("SELECT issuer, subject FROM blocks ORDER BY issuer, subject")).await? {
            blocks.push(Block { issuer: row.try_get("issuer")?, subject: row.try_get("subject")? });
        }
        Ok(blocks)
    }
}
