//! Gathers the SQL functions of every module into the set that this release runs on.

use crate::{blob, db::Functions, firehose, ratelimit, repo};

pub fn functions() -> Functions {
    Functions::new(&[ratelimit::FUNCTIONS, firehose::FUNCTIONS, blob::FUNCTIONS, repo::FUNCTIONS], &[blob::TRIGGERS])
}
