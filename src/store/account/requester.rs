//! Who asks for a change that both an account's owner and an operator may make.

use codec::Did;
use serde_json::Value;

use super::staff::{self, Power};
use crate::base::{audit::Actor, db::Tx, error::Result};

#[derive(Clone, Copy)]
pub enum Requester<'a> {
    /// Every rule applies, and nothing is logged.
    Owner,
    /// Is exempt from the rules that the function names, and leaves an audit entry.
    Operator(&'a Actor),
}

impl Requester<'_> {
    /// Among staff, only owners make such changes.
    pub async fn audit(self, tx: &Tx, operation: &str, did: &Did, details: Value) -> Result<()> {
        match self {
            Self::Owner => Ok(()),
            Self::Operator(actor) => staff::record(tx, actor, Power::Manage, operation, Some(did), details).await,
        }
    }
}
