//! Why a tree could not be read or loaded.

use std::fmt::Display;

use crate::base::error::Error;

pub enum ImportFailure {
    /// The blocks are at fault. The text completes a sentence about whatever they came from.
    Malformed(String),
    Other(Error),
}

pub fn malformed(why: impl Display) -> ImportFailure {
    ImportFailure::Malformed(why.to_string())
}

impl ImportFailure {
    /// For blocks that came from another server's files, and not from an archive.
    pub fn of_adoption(self) -> Error {
        match self {
            Self::Malformed(why) => Error::invalid(why),
            Self::Other(error) => error,
        }
    }
}

impl From<Error> for ImportFailure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<ImportFailure> for Error {
    fn from(failure: ImportFailure) -> Self {
        match failure {
            ImportFailure::Malformed(why) => Self::invalid(format!("Cannot import the archive: {why}")),
            ImportFailure::Other(error) => error,
        }
    }
}
