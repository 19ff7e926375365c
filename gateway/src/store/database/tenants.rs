//! The table of the management API's tenants, and removing all that one of them has in the others.

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};

use super::changes::Topic;
use super::error::DatabaseError;
use super::handle::{Database, Query, Transaction, time, unsigned};
use super::paging::Page;
use super::server_ref::ServerRef;

/// Each table whose rows belong to a server, by the columns `server` and `owner`. The contract test finds one that is
/// missing here.
const OWNED_TABLES: &[&str] =
    &["api_keys", "approvals", "connections", "registrations", "sign_ins", "specs", "tasks", "usage"];
/// Announcing more keys than this would hold up every other change for too long.
const MAX_ANNOUNCED_KEYS: usize = 500;

const COLUMNS: &str = "id, owner, template, sealed, key_id, version, created_at, updated_at";

#[derive(Clone, Debug, PartialEq)]
pub struct TenantRow {
    pub server: ServerRef,
    pub template: String,
    pub sealed: String,
    /// Names the key that sealed it.
    pub key_id: String,
    /// Random, and new with each change. A count would begin again once a tenant is deleted and made anew.
    pub version: i64,
    pub created_at: u64,
    pub updated_at: u64,
}

impl TenantRow {
    fn read(row: &AnyRow) -> Result<Self, sqlx::Error> {
        let text = |column| row.try_get::<&str, _>(column).map(Into::into);
        Ok(Self {
            server: ServerRef { id: text("id")?, owner: text("owner")? },
            template: row.try_get("template")?,
            sealed: row.try_get("sealed")?,
            key_id: row.try_get("key_id")?,
            version: row.try_get("version")?,
            created_at: unsigned(row.try_get("created_at")?),
            updated_at: unsigned(row.try_get("updated_at")?),
        })
    }

    /// Binds the id, `owner`, `sealed`, `key_id` and `version`.
    fn bound_to<'q>(&self, query: Query<'q>) -> Query<'q> {
        let query = query.bind(&*self.server.id).bind(&*self.server.owner);
        query.bind(&*self.sealed).bind(&*self.key_id).bind(self.version)
    }
}

impl Database {
    pub async fn tenant(&self, id: &str) -> Result<Option<TenantRow>, DatabaseError> {
        Ok(self.tenant_like(id).await?.filter(|row| *row.server.id == *id))
    }

    /// The tenant whose id is `id` in any letter case.
    pub async fn tenant_like(&self, id: &str) -> Result<Option<TenantRow>, DatabaseError> {
        let select = query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM tenants WHERE lower_id = $1")))
            .bind(id.to_ascii_lowercase());
        Ok(self.fetch_optional(select).await?.as_ref().map(TenantRow::read).transpose()?)
    }

    pub async fn tenants(&self, template: Option<&str>, page: Page<'_>) -> Result<Vec<TenantRow>, DatabaseError> {
        self.fetch_page(
            &format!("SELECT {COLUMNS} FROM tenants WHERE"),
            &[("template", template)],
            page,
            TenantRow::read,
        )
        .await
    }

    pub async fn tenants_under_other_keys(
        &self,
        key_id: &str,
        page: Page<'_>,
    ) -> Result<Vec<TenantRow>, DatabaseError> {
        let select = query(AssertSqlSafe(format!(
            "SELECT {COLUMNS} FROM tenants WHERE id > $1 AND key_id <> $2 ORDER BY id LIMIT $3"
        )));
        let rows = self.fetch_all(select.bind(page.after).bind(key_id).bind(i64::from(page.limit))).await?;
        Ok(rows.iter().map(TenantRow::read).collect::<Result<_, _>>()?)
    }

    /// Returns `false` if a tenant has the id, in any letter case.
    pub async fn insert_tenant(&self, row: &TenantRow) -> Result<bool, DatabaseError> {
        let insert = query(
            "INSERT INTO tenants (id, owner, sealed, key_id, version, template, updated_at, created_at, lower_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
        );
        let insert = row.bound_to(insert).bind(&*row.template).bind(time(row.updated_at)).bind(time(row.created_at));
        self.change(insert.bind(row.server.id.to_ascii_lowercase()), Topic::Tenant, &row.server.id).await
    }

    /// Returns `false` if the tenant is gone, has another owner, or no longer has the version `earlier`.
    pub async fn update_tenant(&self, row: &TenantRow, earlier: Option<i64>) -> Result<bool, DatabaseError> {
        let update = query(
            "UPDATE tenants SET sealed = $3, key_id = $4, version = $5, template = $6, updated_at = $7
             WHERE id = $1 AND owner = $2 AND version = COALESCE($8, version)",
        );
        let update = row.bound_to(update).bind(&*row.template).bind(time(row.updated_at)).bind(earlier);
        self.change(update, Topic::Tenant, &row.server.id).await
    }

    /// Stores the same values under another key, in each row that still has its version. Nobody need be told.
    pub async fn reseal_tenants(&self, rows: &[TenantRow]) -> Result<(), DatabaseError> {
        let mut transaction = self.begin().await?;
        for row in rows {
            let update = "UPDATE tenants SET sealed = $3, key_id = $4 WHERE id = $1 AND owner = $2 AND version = $5";
            transaction.execute(row.bound_to(query(update))).await?;
        }
        transaction.commit().await
    }

    /// Removes the tenant with all that it owns. Returns `false` where [`Database::update_tenant`] would.
    pub async fn delete_tenant(&self, tenant: &ServerRef, earlier: Option<i64>) -> Result<bool, DatabaseError> {
        let delete = query("DELETE FROM tenants WHERE id = $1 AND owner = $2 AND version = COALESCE($3, version)");
        let mut transaction = self.begin().await?;
        if transaction.execute(delete.bind(&*tenant.id).bind(&*tenant.owner).bind(earlier)).await? == 0 {
            return Ok(false);
        }
        transaction.delete_rows_of(tenant).await?;
        transaction.announce(Topic::DeletedTenant, &serde_json::json!(tenant).to_string()).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Removes what was written for a deleted tenant by requests that were still under way.
    pub async fn delete_remains(&self, tenant: &ServerRef) -> Result<(), DatabaseError> {
        // A restored backup may have brought it back.
        if self.tenant(&tenant.id).await?.is_some_and(|row| row.server == *tenant) {
            return Ok(());
        }
        let mut transaction = self.begin().await?;
        transaction.delete_rows_of(tenant).await?;
        transaction.commit().await
    }
}

impl Transaction {
    async fn delete_rows_of(&mut self, server: &ServerRef) -> Result<(), DatabaseError> {
        let of_server = |head: &str| {
            let statement = format!("{head} WHERE server = $1 AND owner = $2");
            query(AssertSqlSafe(statement)).bind(&*server.id).bind(&*server.owner)
        };
        // Every replica has the keys in memory.
        let keys = self.fetch_all(of_server("SELECT id FROM api_keys")).await?;
        for table in OWNED_TABLES {
            self.execute(of_server(&format!("DELETE FROM {table}"))).await?;
        }
        if keys.len() > MAX_ANNOUNCED_KEYS {
            return self.announce_anything().await;
        }
        for key in keys {
            let id: String = key.try_get("id")?;
            self.announce(Topic::ApiKey, &id).await?;
        }
        Ok(())
    }
}
