//! Who is at fault when a statement fails.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio_postgres::error::{DbError, SqlState};

use crate::base::error::Error;

/// Set when a statement fails for a full disk.
pub(super) static WAS_FULL: AtomicBool = AtomicBool::new(false);

pub(super) fn down() -> Error {
    Error::unavailable("The database is unavailable; try again shortly")
}

pub(super) fn silent() -> Error {
    down().caused_by("PostgreSQL did not answer in time")
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let broken = std::error::Error::source(&error).is_some_and(|source| source.is::<std::io::Error>());
        let base = match error.code() {
            Some(&SqlState::CHARACTER_NOT_IN_REPERTOIRE | &SqlState::UNTRANSLATABLE_CHARACTER) => {
                Error::invalid("Text must not contain the NUL character here")
            }
            // Lock and statement timeouts, and deadlocks.
            Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::QUERY_CANCELED | &SqlState::T_R_DEADLOCK_DETECTED) => {
                Error::unavailable("The database is busy; try again shortly")
            }
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION | &SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT) => down(),
            Some(&SqlState::DISK_FULL) => {
                WAS_FULL.store(true, Relaxed);
                down()
            }
            // Connection faults, exhausted resources, and shutdowns.
            Some(state) if ["08", "53", "57"].contains(&&state.code()[..2]) => down(),
            None if broken || error.is_closed() => down(),
            _ => Error::internal("a statement failed"),
        };
        // The server's detail line quotes row values, which must stay out of the log.
        match error.as_db_error() {
            Some(reported) => base.caused_by(Refusal::from(reported)),
            None => base.caused_by(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("PostgreSQL: {message} ({})", state.code())]
struct Refusal {
    state: SqlState,
    message: String,
    constraint: Option<String>,
}

impl From<&DbError> for Refusal {
    fn from(error: &DbError) -> Self {
        let constraint = error.constraint().map(str::to_owned);
        Self { state: error.code().clone(), message: error.message().to_owned(), constraint }
    }
}

impl Error {
    /// The state with which PostgreSQL refused a statement, if that is what happened.
    pub fn sql_state(&self) -> Option<&SqlState> {
        Some(&self.cause::<Refusal>()?.state)
    }

    /// The constraint or unique index that a statement violated.
    pub fn constraint(&self) -> Option<&str> {
        self.cause::<Refusal>()?.constraint.as_deref()
    }
}
