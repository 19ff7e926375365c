//! Dumping a database as SQL, and running SQL on one.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection, query_scalar, raw_sql};
use tempfile::TempDir;
use toolgate_tests::{PostgresServer, World};

const FILE: &str = "toolgate.db";

/// At first it is empty.
pub enum Engine {
    Sqlite(TempDir),
    Postgres(PostgresServer),
}

impl Engine {
    /// This engine's file in `sample`.
    pub fn file_in(&self, sample: &Path, extension: &str) -> PathBuf {
        let name = match self {
            Self::Sqlite(_) => "sqlite",
            Self::Postgres(_) => "postgres",
        };
        sample.join(name).with_extension(extension)
    }

    /// The setting `database`.
    pub fn setting(&self, world: &World) -> Value {
        match self {
            Self::Sqlite(folder) => json!({"file": folder.path().join(FILE)}),
            Self::Postgres(server) => json!({"postgres_url": {"file": world.write("database.url", server.url())}}),
        }
    }

    pub async fn run(&self, statements: &str) {
        match self {
            Self::Sqlite(folder) => {
                let mut connection = connect(folder).await;
                raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
                connection.close().await.unwrap();
            }
            Self::Postgres(server) => drop(server.query(statements).await),
        }
    }

    pub async fn dump(&self) -> String {
        match self {
            Self::Sqlite(folder) => dump_sqlite(&mut connect(folder).await).await,
            Self::Postgres(server) => dump_postgres(server).await,
        }
    }
}

async fn connect(folder: &TempDir) -> SqliteConnection {
    SqliteConnectOptions::new().filename(folder.path().join(FILE)).create_if_missing(true).connect().await.unwrap()
}

async fn dump_sqlite(connection: &mut SqliteConnection) -> String {
    let mut texts = async |select: &str| -> Vec<String> {
        query_scalar(AssertSqlSafe(select)).fetch_all(&mut *connection).await.unwrap()
    };
    let mut dump = String::new();
    for statement in texts("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL").await {
        dump += &format!("{statement};\n");
    }
    for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table'").await {
        let columns = texts(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')")).await;
        for values in texts(&format!("SELECT {} FROM {table}", columns.join(" || ', ' || "))).await {
            dump += &format!("INSERT INTO {table} VALUES ({values});\n");
        }
    }
    dump
}

async fn dump_postgres(server: &PostgresServer) -> String {
    let mut pg_dump = tokio::process::Command::new("pg_dump");
    let output = pg_dump.args(["--inserts", "--no-owner", "--no-privileges", &server.url()]).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    // The settings and the commands for psql differ between versions of PostgreSQL.
    let is_kept = |line: &&str| !["\n", "--", "SET ", "SELECT ", "\\"].iter().any(|start| line.starts_with(start));
    String::from_utf8(output.stdout).unwrap().split_inclusive('\n').filter(is_kept).collect()
}
