//! The one permission check, for passwords, app passwords and OAuth grants.

use std::sync::Arc;

use protocol::scope::{Permission, Scopes, is_chat};

use crate::base::error::{Kind, Result};

/// Methods that only the account's own server may answer, so they are never proxied and get no service token.
const PROTECTED: &[&str] = &[
    "com.atproto.admin.sendEmail",
    "com.atproto.identity.requestPlcOperationSignature",
    "com.atproto.identity.signPlcOperation",
    "com.atproto.identity.updateHandle",
    "com.atproto.server.activateAccount",
    "com.atproto.server.confirmEmail",
    "com.atproto.server.createAppPassword",
    "com.atproto.server.deactivateAccount",
    "com.atproto.server.getAccountInviteCodes",
    "com.atproto.server.getSession",
    "com.atproto.server.listAppPasswords",
    "com.atproto.server.requestAccountDelete",
    "com.atproto.server.requestEmailConfirmation",
    "com.atproto.server.requestEmailUpdate",
    "com.atproto.server.revokeAppPassword",
    "com.atproto.server.updateEmail",
];

pub fn is_protected(method: &str) -> bool {
    PROTECTED.iter().any(|protected| protected.eq_ignore_ascii_case(method))
}

/// What a plain app password cannot reach: the account's private messages, and moving it.
///
/// By prefix, as the chat service keeps gaining methods. Moderators' methods go to a labeler, which judges its callers.
fn is_privileged(method: &str) -> bool {
    (is_chat(method) && !method.starts_with("chat.bsky.moderation."))
        || method.eq_ignore_ascii_case("com.atproto.server.createAccount")
}

/// What a session was opened with, which decides what it may do.
#[derive(Clone)]
pub enum Access {
    Password,
    AppPassword {
        privileged: bool,
    },
    /// The main password of a taken-down account, good only for an appeal and for leaving.
    Takendown,
    Oauth(Arc<Scopes>),
}

impl Access {
    pub fn require(&self, permission: Permission<'_>) -> Result<()> {
        match (self, permission) {
            (Self::Oauth(scopes), _) if !scopes.allows(permission) => {
                Err(Kind::ScopeMissing.because(format!("Missing required scope \"{permission}\"")))
            }
            (Self::AppPassword { privileged: false }, Permission::Rpc { lxm, .. }) if is_privileged(lxm) => {
                Err(Kind::InvalidToken.because(format!("Bad token method: {lxm} needs a privileged app password")))
            }
            _ => Ok(()),
        }
    }

    pub fn is_oauth(&self) -> bool {
        matches!(self, Self::Oauth(_))
    }
}
