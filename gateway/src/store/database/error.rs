//! Why the database did not do what was asked.

use sqlx::migrate::MigrateError;

/// The text is for the operator.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DatabaseError {
    /// This may pass.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// It cannot be opened until the operator mends something.
    #[error("the database cannot be used: {0}")]
    Unusable(String),
}

impl DatabaseError {
    pub(super) fn no_answer() -> Self {
        Self::Unavailable("it does not answer".to_owned())
    }

    pub(super) fn of_opening(error: sqlx::Error) -> Self {
        match error {
            // A proxy with no server behind it hangs up, which sqlx takes for a breach of the protocol.
            sqlx::Error::Io(_) | sqlx::Error::Protocol(_) | sqlx::Error::PoolTimedOut => error.into(),
            sqlx::Error::Database(refusal) if is_busy(refusal.code().as_deref()) => {
                Self::Unavailable(refusal.message().to_owned())
            }
            sqlx::Error::Database(refusal) => Self::Unusable(refusal.message().to_owned()),
            _ => Self::Unusable(error.to_string()),
        }
    }
}

/// SQLite's kinds of `BUSY`, and PostgreSQL's classes for a failed connection, a lack of resources and a shutdown.
fn is_busy(code: Option<&str>) -> bool {
    let code = code.unwrap_or_default();
    matches!(code, "5" | "261" | "517" | "773")
        || (code.len() == 5 && matches!(code.get(..2), Some("08" | "53" | "57")))
}

/// PostgreSQL refuses a text with a NUL, even as a value to look for.
pub(super) fn is_unstorable_text(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.code().as_deref() == Some("22021"))
}

impl From<sqlx::Error> for DatabaseError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => Self::no_answer(),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<MigrateError> for DatabaseError {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(version) => Self::Unusable(format!(
                "its schema has version {version}, which a newer toolgate wrote; run that one, or restore a backup"
            )),
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => Self::of_opening(error),
            _ => Self::Unusable(error.to_string()),
        }
    }
}
