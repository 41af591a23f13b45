//! Why a `did:plc` could not be read or changed, and what a client is told about it.

use std::time::Duration;

use crate::{
    base::error::{Error, Kind},
    resolve::unresolved::Unresolved,
};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("The account's DID is not a did:plc; edit its document instead")]
    NotPlc,
    #[error("The PLC directory does not know the DID")]
    Unregistered,
    #[error("The DID has been deactivated")]
    Deactivated,
    #[error("This server holds none of the DID's rotation keys")]
    NoRotationKey,
    #[error("The PLC directory refused the operation: {0}")]
    Refused(String),
    #[error("Could not resolve the identity: {0}")]
    Unreadable(Outage),
    #[error("The PLC directory has not confirmed the operation; the server will keep trying")]
    Unconfirmed(Outage),
    #[error("The PLC directory has yet to confirm an earlier change")]
    EarlierUnconfirmed(Outage),
    /// The directory has no part in it, as when the database is down.
    #[error(transparent)]
    Other(#[from] Error),
}

/// The directory gave no answer about the DID, so asking again may help.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Outage {
    pub why: String,
    /// How long the directory wants to be left alone.
    pub retry_after: Option<Duration>,
}

impl Outage {
    pub fn new(why: impl ToString) -> Self {
        Self { why: why.to_string(), retry_after: None }
    }
}

impl Failure {
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Unreadable(outage) | Self::Unconfirmed(outage) | Self::EarlierUnconfirmed(outage) => {
                outage.retry_after
            }
            _ => None,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let message = failure.to_string();
        let wait = failure.retry_after();
        let error = match failure {
            Failure::NotPlc | Failure::NoRotationKey | Failure::Refused(_) => Self::invalid(message),
            Failure::Unregistered => Unresolved::NotFound.into(),
            Failure::Deactivated => Unresolved::Deactivated.into(),
            Failure::Unreadable(_) => Kind::UpstreamFailure.because(message),
            Failure::Unconfirmed(outage) | Failure::EarlierUnconfirmed(outage) => {
                Kind::UpstreamFailure.because(message).caused_by(outage)
            }
            Failure::Other(error) => error,
        };
        match wait {
            Some(wait) => error.retry_after(wait.as_secs()),
            None => error,
        }
    }
}
