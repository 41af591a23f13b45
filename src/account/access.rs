//! The one permission check, for passwords, app passwords and OAuth grants.

use std::sync::Arc;

use crate::{
    error::{Kind, Result},
    oauth::{Permission, Scopes},
};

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

/// Methods that a plain app password cannot reach: private messages, and moving the account.
const PRIVILEGED: &[&str] = &[
    "chat.bsky.actor.deleteAccount",
    "chat.bsky.actor.exportAccountData",
    "chat.bsky.convo.deleteMessageForSelf",
    "chat.bsky.convo.getConvo",
    "chat.bsky.convo.getConvoForMembers",
    "chat.bsky.convo.getLog",
    "chat.bsky.convo.getMessages",
    "chat.bsky.convo.leaveConvo",
    "chat.bsky.convo.listConvos",
    "chat.bsky.convo.muteConvo",
    "chat.bsky.convo.sendMessage",
    "chat.bsky.convo.sendMessageBatch",
    "chat.bsky.convo.unmuteConvo",
    "chat.bsky.convo.updateRead",
    "com.atproto.server.createAccount",
];

pub fn is_protected(method: &str) -> bool {
    listed(PROTECTED, method)
}

fn listed(methods: &[&str], method: &str) -> bool {
    methods.iter().any(|listed| listed.eq_ignore_ascii_case(method))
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
            (Self::Oauth(scopes), _) => scopes.require(permission),
            (Self::AppPassword { privileged: false }, Permission::Rpc { lxm, .. }) if listed(PRIVILEGED, lxm) => {
                Err(Kind::InvalidToken.because(format!("Bad token method: {lxm} needs a privileged app password")))
            }
            _ => Ok(()),
        }
    }

    pub fn is_oauth(&self) -> bool {
        matches!(self, Self::Oauth(_))
    }
}
