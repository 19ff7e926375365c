//! The table of API keys.

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};

use super::changes::Topic;
use super::error::DatabaseError;
use super::handle::{Database, time, unsigned};
use super::paging::Page;
use super::server_ref::ServerRef;

const COLUMNS: &str = "id, server, owner, subject, claims, digest, created_by, created_at, expires_at";
const PAGE_SIZE: u32 = 5000;

#[derive(Clone, Debug, PartialEq)]
pub struct ApiKeyRow {
    pub id: String,
    pub server: ServerRef,
    pub subject: String,
    /// A JSON object.
    pub claims: String,
    /// That of the whole key, in hexadecimal.
    pub digest: String,
    /// The subject of whoever made it, where that is known. They cannot approve its calls.
    pub created_by: Option<String>,
    pub created_at: u64,
    pub expires_at: Option<u64>,
}

impl ApiKeyRow {
    fn read(row: &AnyRow) -> Result<Self, sqlx::Error> {
        Ok(Self {
            id: row.try_get("id")?,
            server: ServerRef::of_row(row)?,
            subject: row.try_get("subject")?,
            claims: row.try_get("claims")?,
            digest: row.try_get("digest")?,
            created_by: row.try_get("created_by")?,
            created_at: unsigned(row.try_get("created_at")?),
            expires_at: row.try_get::<Option<i64>, _>("expires_at")?.map(unsigned),
        })
    }
}

impl Database {
    pub async fn insert_api_key(&self, key: &ApiKeyRow) -> Result<(), DatabaseError> {
        let insert = query(
            "INSERT INTO api_keys (id, server, owner, subject, claims, digest, created_by, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        );
        let insert = insert.bind(&*key.id).bind(&*key.server.id).bind(&*key.server.owner).bind(&*key.subject);
        let insert = insert.bind(&*key.claims).bind(&*key.digest).bind(key.created_by.as_deref());
        let insert = insert.bind(time(key.created_at)).bind(key.expires_at.map(time));
        self.change(insert, Topic::ApiKey, &key.id).await.map(drop)
    }

    /// Returns whether there was such a key.
    pub async fn delete_api_key(&self, id: &str) -> Result<bool, DatabaseError> {
        self.change(query("DELETE FROM api_keys WHERE id = $1").bind(id), Topic::ApiKey, id).await
    }

    pub async fn api_key(&self, id: &str) -> Result<Option<ApiKeyRow>, DatabaseError> {
        let row = self
            .fetch_optional(query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM api_keys WHERE id = $1"))).bind(id))
            .await?;
        Ok(row.as_ref().map(ApiKeyRow::read).transpose()?)
    }

    pub async fn api_keys_where(
        &self,
        server: Option<&str>,
        subject: Option<&str>,
        page: Page<'_>,
    ) -> Result<Vec<ApiKeyRow>, DatabaseError> {
        let filters = [("server", server), ("subject", subject)];
        self.fetch_page(&format!("SELECT {COLUMNS} FROM api_keys WHERE"), &filters, page, ApiKeyRow::read).await
    }

    /// All of them, by id. They are read in pages, so that no one statement takes too long.
    pub async fn api_keys(&self) -> Result<Vec<ApiKeyRow>, DatabaseError> {
        let mut keys: Vec<ApiKeyRow> = Vec::new();
        loop {
            let after = keys.last().map_or("", |key| &key.id);
            let page = self.api_keys_where(None, None, Page { after, limit: PAGE_SIZE }).await?;
            if page.is_empty() {
                return Ok(keys);
            }
            keys.extend(page);
        }
    }
}
