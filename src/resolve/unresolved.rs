//! Why a look-up gave no answer.

use bytes::Bytes;
use http::{Response, StatusCode};

use crate::base::{
    error::{Error, Kind, Result},
    outbound,
};

#[derive(Debug, Clone, thiserror::Error)]
pub enum Unresolved {
    #[error("DID not found")]
    NotFound,
    #[error("The DID has been deactivated")]
    Deactivated,
    #[error("Could not resolve the DID: {0}")]
    Invalid(String),
    /// Nothing was learnt, and asking again may help.
    #[error("Could not resolve the identity: {0}")]
    Unavailable(String),
}

impl Unresolved {
    /// For a reply that is not the document.
    pub fn of_status(status: StatusCode) -> Self {
        let why = format!("its host answered {status}");
        if outbound::is_passing(status) { Self::Unavailable(why) } else { Self::Invalid(why) }
    }
}

impl From<outbound::Error> for Unresolved {
    fn from(error: outbound::Error) -> Self {
        if error.is_transient() { Self::Unavailable(error.to_string()) } else { Self::Invalid(error.to_string()) }
    }
}

impl From<Unresolved> for Error {
    fn from(unresolved: Unresolved) -> Self {
        let kind = match unresolved {
            Unresolved::NotFound | Unresolved::Invalid(_) => Kind::DidNotFound,
            Unresolved::Deactivated => Kind::DidDeactivated,
            Unresolved::Unavailable(_) => Kind::UpstreamFailure,
        };
        kind.because(unresolved.to_string())
    }
}

/// What a reply from the directory, or from the host of a `did:web`, says about the DID.
pub(super) fn document_body(reply: Response<Bytes>) -> Result<Bytes, Unresolved> {
    match reply.status() {
        StatusCode::OK => Ok(reply.into_body()),
        StatusCode::NOT_FOUND => Err(Unresolved::NotFound),
        StatusCode::GONE => Err(Unresolved::Deactivated),
        status => Err(Unresolved::of_status(status)),
    }
}
