//! Whether an account is served.

use crate::base::error::{Kind, Result};

protocol::words! {
    #[derive(postgres_types::FromSql)]
    #[postgres(name = "text", allow_mismatch, rename_all = "snake_case")]
    pub enum Status {
        /// The PLC directory has yet to accept its DID.
        Pending = "pending",
        Active = "active",
        Deactivated = "deactivated",
        Takendown = "takendown",
    }
}

impl Status {
    pub fn is_active(self) -> bool {
        self == Self::Active
    }

    /// The protocol's `status` field, which an active account lacks.
    pub fn inactive(self) -> Option<Self> {
        Some(self).filter(|status| !status.is_active())
    }

    pub fn refuse_takedown(self) -> Result<()> {
        if self == Self::Takendown { Err(Kind::AccountTakedown.because("Account has been taken down")) } else { Ok(()) }
    }

    pub fn require_active(self) -> Result<()> {
        self.refuse_takedown()?;
        if self.is_active() { Ok(()) } else { Err(Kind::AccountDeactivated.because("Account is deactivated")) }
    }
}
