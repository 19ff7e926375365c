//! Opening SQLite or PostgreSQL. This is all that differs between the two.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{Any, AnyConnection, AnyPool, ConnectOptions, Connection, Transaction};
use tokio::time::timeout;
use toolgate_core::settings::SecretValue;
use url::Url;

use super::error::DatabaseError;
use super::migrations::migrator;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// This includes the wait for another replica's migrations.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(60);
const POSTGRES_CONNECTIONS: u32 = 16;
/// The server gives up what a replica has given up, and frees the locks of a replica that has stalled. The statements
/// rely on each seeing what was committed while it waited for a row.
const POSTGRES_SETTINGS: &str = "SET statement_timeout = '5s'; SET idle_in_transaction_session_timeout = '5s';
    SET default_transaction_isolation = 'read committed'";
/// sqlx would ignore any other, such as a misspelt `sslmode`, and log its value.
const POSTGRES_PARAMETERS: &[&str] = &[
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];
/// Each is a thread.
const SQLITE_READERS: u32 = 4;
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 3000; PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON";
/// Of processes that turn a new file to WAL together, SQLite refuses all but one without waiting.
const SQLITE_ATTEMPTS: usize = 3;

pub enum Location {
    File(PathBuf),
    Postgres(SecretValue),
}

pub(super) struct Pools {
    pub readers: AnyPool,
    /// SQLite has one writer at a time. With one connection they queue here, and do not poll its lock.
    pub writers: AnyPool,
    begin: &'static str,
}

impl Pools {
    pub async fn begin(&self) -> Result<Transaction<'static, Any>, sqlx::Error> {
        self.writers.begin_with(self.begin).await
    }
}

impl Location {
    /// Connects, and brings the schema up to date.
    pub(super) async fn open(&self) -> Result<Pools, DatabaseError> {
        sqlx::any::install_default_drivers();
        match self {
            Self::File(path) => {
                create_privately(path)?;
                let mut outcome = open_sqlite(self.options()?).await;
                for _ in 1..SQLITE_ATTEMPTS {
                    if matches!(outcome, Err(DatabaseError::Unavailable(_))) {
                        outcome = open_sqlite(self.options()?).await;
                    }
                }
                outcome
            }
            Self::Postgres(_) => open_postgres(self.options()?).await,
        }
    }

    /// They follow a secret that has changed.
    pub(super) fn options(&self) -> Result<AnyConnectOptions, DatabaseError> {
        let unusable = |message: &str| DatabaseError::Unusable(message.to_owned());
        let url = match self {
            Self::File(path) => {
                // A URL would resolve `..` without regard to links.
                let url = path.canonicalize().ok().and_then(|path| Url::from_file_path(path).ok());
                format!("sqlite://{}", url.ok_or_else(|| unusable("`file` is not a path"))?.path())
            }
            Self::Postgres(url) => {
                let url = url.expose();
                if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
                    return Err(unusable("`postgres_url` does not begin with postgres://"));
                }
                url.to_string()
            }
        };
        // The parser's message might quote the password.
        let options: AnyConnectOptions = url.parse().map_err(|_| unusable("its URL is malformed"))?;
        let mut parameters = options.database_url.query_pairs();
        if let Some((name, _)) = parameters.find(|(name, _)| !POSTGRES_PARAMETERS.contains(&&**name)) {
            let known = POSTGRES_PARAMETERS.join(", ");
            return Err(unusable(&format!("its URL has the parameter {name:?}, which is none of {known}")));
        }
        Ok(options.disable_statement_logging())
    }
}

/// SQLite gives its journals the mode of this file.
fn create_privately(path: &Path) -> Result<(), DatabaseError> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(DatabaseError::Unusable(format!("cannot create {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

async fn open_sqlite(options: AnyConnectOptions) -> Result<Pools, DatabaseError> {
    let pool = |connections| {
        AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                Box::pin(async move { sqlx::raw_sql(SQLITE_SETTINGS).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options.clone())
    };
    // A pool would hide the cause of a failure here behind its timeout.
    let mut first = options.connect().await.map_err(DatabaseError::of_opening)?;
    sqlx::raw_sql(SQLITE_SETTINGS).execute(&mut first).await.map_err(DatabaseError::of_opening)?;

    let pools = Pools { readers: pool(SQLITE_READERS), writers: pool(1), begin: "BEGIN IMMEDIATE" };
    // sqlx has no lock for SQLite's migrations, so the transaction keeps other processes out.
    let mut transaction = pools.begin().await.map_err(DatabaseError::of_opening)?;
    migrator().run_direct(None, &mut *transaction, false).await?;
    transaction.commit().await.map_err(DatabaseError::of_opening)?;
    Ok(pools)
}

async fn open_postgres(options: AnyConnectOptions) -> Result<Pools, DatabaseError> {
    // Not from the pool, so that the migrations' lock goes with the connection if they fail.
    let connecting = timeout(ACQUIRE_TIMEOUT, options.connect()).await;
    let mut first = connecting.map_err(|_| DatabaseError::no_answer())?.map_err(DatabaseError::of_opening)?;
    let migrator = migrator();
    let migrating = timeout(MIGRATION_TIMEOUT, migrator.run_direct(None, &mut first, false));
    migrating.await.map_err(|_| DatabaseError::no_answer())??;
    let _ = timeout(ACQUIRE_TIMEOUT, first.close()).await;

    let pool = AnyPoolOptions::new()
        .max_connections(POSTGRES_CONNECTIONS)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .after_connect(|connection, _| {
            Box::pin(async move { sqlx::raw_sql(POSTGRES_SETTINGS).execute(connection).await.map(drop) })
        })
        .after_release(|connection, _| Box::pin(check_answers(connection)))
        .connect_lazy_with(options);
    Ok(Pools { readers: pool.clone(), writers: pool, begin: "BEGIN" })
}

/// The pool waits without a limit for a returned connection's last statement, so a server that stalls would keep every
/// place in it. After an error here, it closes the connection.
async fn check_answers(connection: &mut AnyConnection) -> Result<bool, sqlx::Error> {
    timeout(ACQUIRE_TIMEOUT, connection.ping()).await.map_err(std::io::Error::from)??;
    Ok(true)
}
