//! The ids that pass between modules. Each is a `bigint` in the database and a number in JSON.

use std::{fmt, num::ParseIntError, str::FromStr};

use postgres_types::{FromSql, ToSql};
use serde::{Deserialize, Serialize};

/// Names an account, and also its repository.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, FromSql, ToSql)]
#[postgres(transparent)]
#[serde(transparent)]
pub struct AccountId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, FromSql, ToSql)]
#[postgres(transparent)]
#[serde(transparent)]
pub struct SessionId(pub i64);

impl fmt::Display for AccountId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl FromStr for SessionId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}
