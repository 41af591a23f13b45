//! Who a user's request comes from.

use codec::Tid;
use protocol::scope::Permission;

use crate::{
    base::{db::SessionId, error::Result},
    store::account::{Access, Account},
};

/// An account with a live session, as it is at this request.
pub struct Caller {
    pub account: Account,
    pub session_id: SessionId,
    pub access: Access,
    /// The revision of its repository.
    pub rev: Tid,
}

impl Caller {
    pub fn require(&self, permission: Permission<'_>) -> Result<()> {
        self.access.require(permission)
    }
}
