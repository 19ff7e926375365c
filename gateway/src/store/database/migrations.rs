//! The versions of the schema. One that has been released is never edited: sqlx compares its checksum.

use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

const MIGRATIONS: &[(&str, &str)] = &[
    ("sign in", include_str!("migrations/1_sign_in.sql")),
    ("connections", include_str!("migrations/2_connections.sql")),
    ("approvals", include_str!("migrations/3_approvals.sql")),
    ("tenants", include_str!("migrations/4_tenants.sql")),
    ("usage and specs", include_str!("migrations/5_usage_and_specs.sql")),
    ("tasks", include_str!("migrations/6_tasks.sql")),
];

pub(super) fn migrator() -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (description, sql))| {
        Migration::new(version, (*description).into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect())
}
