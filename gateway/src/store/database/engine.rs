//! Opening SQLite or PostgreSQL. This is all that differs between the two.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{Migrate, MigrateError};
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
const POSTGRES_READ_SETTINGS: &str = "SET statement_timeout = '5s'; SET default_transaction_read_only = on";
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
const SQLITE_READ_SETTINGS: &str = "PRAGMA busy_timeout = 3000; PRAGMA query_only = ON";
/// Of processes that turn a new file to WAL together, SQLite refuses all but one without waiting.
const SQLITE_ATTEMPTS: usize = 3;

pub enum Location {
    File(PathBuf),
    Postgres(SecretValue),
}

/// What a database has that was not migrated as it was opened.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Schema {
    Absent,
    Older,
    Current,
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
                outcome.map_err(|error| with_cause(path, error))
            }
            Self::Postgres(_) => open_postgres(self.options()?).await,
        }
    }

    /// Connects, and neither creates nor migrates anything. The pools refuse to write.
    pub(super) async fn open_to_read(&self) -> Result<(Pools, Schema), DatabaseError> {
        sqlx::any::install_default_drivers();
        let options = self.options()?;
        let schema = read_schema(&options).await;
        match self {
            Self::File(path) => {
                let schema = schema.map_err(|error| with_cause(path, error))?;
                Ok((sqlite_pools(&options, SQLITE_READ_SETTINGS), schema))
            }
            Self::Postgres(_) => Ok((postgres_pools(options, POSTGRES_READ_SETTINGS), schema?)),
        }
    }

    /// Finds what would keep [`Location::open`] from working, and changes nothing.
    pub(super) async fn check(&self) -> Result<(), DatabaseError> {
        if let Self::File(path) = self {
            check_writable(path)?;
            if !path.exists() {
                return Ok(());
            }
        }
        self.open_to_read().await.map(drop)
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
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(cannot_create(path, &error)),
        _ => Ok(()),
    }
}

fn cannot_create(path: &Path, cause: &std::io::Error) -> DatabaseError {
    let remedy = "set `database.file` to a path in a writable folder";
    DatabaseError::Unusable(format!("cannot create {}: {cause}; {remedy}", path.display()))
}

/// Closing a file drops the process's locks on it, so this is only for a database that is not in use here.
fn check_writable(path: &Path) -> Result<(), DatabaseError> {
    let journal = match OpenOptions::new().read(true).write(true).open(path) {
        Ok(_) => Some(PathBuf::from(format!("{}-wal", path.display()))),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(DatabaseError::Unusable(format!("cannot open {}: {error}", path.display()))),
    };
    // SQLite puts its journals beside the file that a link leads to.
    let file = path.canonicalize().or_else(|_| std::path::absolute(path));
    let probe = file.and_then(|file| tempfile::tempfile_in(file.parent().unwrap_or(&file)));
    probe.map(drop).map_err(|error| cannot_create(journal.as_deref().unwrap_or(path), &error))
}

/// SQLite names neither the file nor what the system said.
fn with_cause(path: &Path, error: DatabaseError) -> DatabaseError {
    let DatabaseError::Unusable(message) = error else { return error };
    check_writable(path).err().unwrap_or_else(|| DatabaseError::Unusable(format!("{}: {message}", path.display())))
}

/// A pool would hide the cause of a failure behind its timeout.
async fn connect(options: &AnyConnectOptions) -> Result<AnyConnection, DatabaseError> {
    let connecting = timeout(ACQUIRE_TIMEOUT, options.connect()).await;
    connecting.map_err(|_| DatabaseError::no_answer())?.map_err(DatabaseError::of_opening)
}

/// Refuses the schemas that migrating would refuse.
async fn read_schema(options: &AnyConnectOptions) -> Result<Schema, DatabaseError> {
    let migrator = migrator();
    let mut connection = connect(options).await?;
    let applied = timeout(ACQUIRE_TIMEOUT, connection.list_applied_migrations(&migrator.table_name)).await;
    let _ = timeout(ACQUIRE_TIMEOUT, connection.close()).await;
    let applied = match applied.map_err(|_| DatabaseError::no_answer())? {
        Err(MigrateError::Execute(error)) if is_missing_table(&error) => return Ok(Schema::Absent),
        applied => applied?,
    };
    for applied in &applied {
        let known = migrator.iter().find(|known| known.version == applied.version);
        if known.ok_or(MigrateError::VersionMissing(applied.version))?.checksum != applied.checksum {
            return Err(MigrateError::VersionMismatch(applied.version).into());
        }
    }
    Ok(if applied.len() < migrator.iter().count() { Schema::Older } else { Schema::Current })
}

/// PostgreSQL has a code for this, and SQLite only a message.
fn is_missing_table(error: &sqlx::Error) -> bool {
    let Some(error) = error.as_database_error() else { return false };
    error.code().as_deref() == Some("42P01") || error.message().starts_with("no such table")
}

async fn open_sqlite(options: AnyConnectOptions) -> Result<Pools, DatabaseError> {
    let mut first = connect(&options).await?;
    sqlx::raw_sql(SQLITE_SETTINGS).execute(&mut first).await.map_err(DatabaseError::of_opening)?;

    let pools = sqlite_pools(&options, SQLITE_SETTINGS);
    // sqlx has no lock for SQLite's migrations, so the transaction keeps other processes out.
    let mut transaction = pools.begin().await.map_err(DatabaseError::of_opening)?;
    migrator().run_direct(None, &mut *transaction, false).await?;
    transaction.commit().await.map_err(DatabaseError::of_opening)?;
    Ok(pools)
}

async fn open_postgres(options: AnyConnectOptions) -> Result<Pools, DatabaseError> {
    // Even with nothing to do, sqlx would wait for its lock, and need the right to create tables.
    if read_schema(&options).await? != Schema::Current {
        migrate_postgres(&options).await?;
    }
    Ok(postgres_pools(options, POSTGRES_SETTINGS))
}

async fn migrate_postgres(options: &AnyConnectOptions) -> Result<(), DatabaseError> {
    // Not from the pool, so that the migrations' lock goes with the connection if they fail.
    let mut connection = connect(options).await?;
    let migrator = migrator();
    let migrating = timeout(MIGRATION_TIMEOUT, migrator.run_direct(None, &mut connection, false));
    migrating.await.map_err(|_| DatabaseError::no_answer())??;
    let _ = timeout(ACQUIRE_TIMEOUT, connection.close()).await;
    Ok(())
}

fn sqlite_pools(options: &AnyConnectOptions, settings: &'static str) -> Pools {
    let pool =
        |connections| pool_options(connections, settings).test_before_acquire(false).connect_lazy_with(options.clone());
    Pools { readers: pool(SQLITE_READERS), writers: pool(1), begin: "BEGIN IMMEDIATE" }
}

fn postgres_pools(options: AnyConnectOptions, settings: &'static str) -> Pools {
    let pool = pool_options(POSTGRES_CONNECTIONS, settings)
        .after_release(|connection, _| Box::pin(check_answers(connection)))
        .connect_lazy_with(options);
    Pools { readers: pool.clone(), writers: pool, begin: "BEGIN" }
}

fn pool_options(connections: u32, settings: &'static str) -> AnyPoolOptions {
    AnyPoolOptions::new().max_connections(connections).acquire_timeout(ACQUIRE_TIMEOUT).after_connect(
        move |connection, _| Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) }),
    )
}

/// The pool waits without a limit for a returned connection's last statement, so a server that stalls would keep every
/// place in it. After an error here, it closes the connection.
async fn check_answers(connection: &mut AnyConnection) -> Result<bool, sqlx::Error> {
    timeout(ACQUIRE_TIMEOUT, connection.ping()).await.map_err(std::io::Error::from)??;
    Ok(true)
}
