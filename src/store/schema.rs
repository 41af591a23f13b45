//! Gathers the SQL functions of every module into the set that this release runs on.

use crate::{
    base::{db::Functions, ratelimit},
    store::{account, blob, firehose, repo},
};

pub fn functions() -> Functions {
    Functions::new(
        &[ratelimit::FUNCTIONS, account::FUNCTIONS, firehose::FUNCTIONS, blob::FUNCTIONS, repo::FUNCTIONS],
        &[blob::TRIGGERS],
    )
}
