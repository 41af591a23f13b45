//! What a grant allows: its scopes, and the permissions that requests need.

mod grammar;

use std::fmt;

pub use grammar::{AccountAttribute, Scope};

crate::words! {
    #[derive(PartialOrd, Ord)]
    pub enum RepoAction { Create = "create", Update = "update", Delete = "delete" }
}

/// What one request needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission<'a> {
    Repo {
        collection: &'a str,
        action: RepoAction,
    },
    /// A call to another service. `lxm` is `*` for a token that is bound to no method; `aud` is `did#service`.
    Rpc {
        lxm: &'a str,
        aud: &'a str,
    },
    Blob {
        mime: &'a str,
    },
    ReadEmail,
    ManageEmail,
    ImportRepo,
    ManageStatus,
    Handle,
    /// The whole DID document.
    Identity,
}

/// The narrowest scope that grants it.
impl fmt::Display for Permission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let account = |attribute, manage| Scope::Account { attribute, manage };
        let scope = match *self {
            Self::Repo { collection, action } => {
                Scope::Repo { collections: vec![collection.into()], actions: vec![action] }
            }
            Self::Rpc { lxm, aud } => Scope::Rpc { methods: vec![lxm.into()], audience: aud.into() },
            Self::Blob { mime } => Scope::Blob { accept: vec![mime.into()] },
            Self::ReadEmail => account(AccountAttribute::Email, false),
            Self::ManageEmail => account(AccountAttribute::Email, true),
            Self::ImportRepo => account(AccountAttribute::Repo, true),
            Self::ManageStatus => account(AccountAttribute::Status, true),
            Self::Handle => Scope::Handle,
            Self::Identity => Scope::Identity,
        };
        scope.fmt(f)
    }
}

/// The scopes of a grant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scopes(Vec<Scope>);

impl Scopes {
    /// Reads a space-separated list. What is not understood is dropped, so that it grants nothing.
    pub fn parse(text: &str) -> Self {
        Self(text.split(' ').filter_map(Scope::parse).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Scope> {
        self.0.iter()
    }

    pub fn allows(&self, permission: Permission<'_>) -> bool {
        self.0.iter().any(|scope| scope.allows(permission))
    }
}

impl Scope {
    /// What it grants, with its wildcards left in. Scopes that allow all of these allow all that it does.
    pub fn permissions(&self) -> Vec<Permission<'_>> {
        const ANY_CHAT: &str = "chat.bsky.*";
        let named = match self {
            Self::Generic => {
                let actions = [RepoAction::Create, RepoAction::Update, RepoAction::Delete];
                let writes = actions.map(|action| Permission::Repo { collection: "*", action });
                [&writes[..], &[Permission::Blob { mime: "*/*" }, Permission::Rpc { lxm: "*", aud: "*" }]].concat()
            }
            Self::Chat => vec![Permission::Rpc { lxm: ANY_CHAT, aud: "*" }],
            Self::Repo { collections, actions } => collections
                .iter()
                .flat_map(|collection| actions.iter().map(move |&action| Permission::Repo { collection, action }))
                .collect(),
            Self::Rpc { methods, audience } => {
                let chat = methods.iter().any(|method| method == "*").then_some(ANY_CHAT);
                methods
                    .iter()
                    .map(String::as_str)
                    .chain(chat)
                    .map(|lxm| Permission::Rpc { lxm, aud: audience })
                    .collect()
            }
            Self::Blob { accept } => accept.iter().map(|mime| Permission::Blob { mime }).collect(),
            _ => Vec::new(),
        };
        let plain = [Permission::ReadEmail, Permission::ManageEmail, Permission::ImportRepo, Permission::ManageStatus];
        let plain = plain.into_iter().chain([Permission::Handle, Permission::Identity]);
        named.into_iter().chain(plain.filter(|&permission| self.allows(permission))).collect()
    }

    pub fn allows(&self, permission: Permission<'_>) -> bool {
        use AccountAttribute::{Email, Repo, Status};
        let names = |pattern: &String, name: &str| pattern == "*" || pattern == name;
        match (self, permission) {
            (Self::Repo { collections, actions }, Permission::Repo { collection, action }) => {
                actions.contains(&action) && collections.iter().any(|pattern| names(pattern, collection))
            }
            (Self::Rpc { methods, audience }, Permission::Rpc { lxm, aud }) => {
                names(audience, aud) && methods.iter().any(|pattern| names(pattern, lxm))
            }
            (Self::Blob { accept }, Permission::Blob { mime }) => accept.iter().any(|glob| accepts(glob, mime)),
            (Self::Generic, Permission::Rpc { lxm, .. }) => !is_chat(lxm),
            (Self::Chat, Permission::Rpc { lxm, .. }) => is_chat(lxm),
            (Self::Generic, Permission::Repo { .. } | Permission::Blob { .. })
            | (Self::Email | Self::Account { attribute: Email, .. }, Permission::ReadEmail)
            | (Self::Account { attribute: Email, manage: true }, Permission::ManageEmail)
            | (Self::Account { attribute: Repo, manage: true }, Permission::ImportRepo)
            | (Self::Account { attribute: Status, manage: true }, Permission::ManageStatus)
            | (Self::Handle | Self::Identity, Permission::Handle)
            | (Self::Identity, Permission::Identity) => true,
            _ => false,
        }
    }
}

/// An NSID's authority has no case, so a capital must not lead around the chat scope.
pub fn is_chat(method: &str) -> bool {
    const CHAT: &str = "chat.bsky.";
    method.get(..CHAT.len()).is_some_and(|start| start.eq_ignore_ascii_case(CHAT))
}

fn accepts(glob: &str, mime: &str) -> bool {
    let (Some(wanted), Some(given)) = (glob.split_once('/'), mime.split_once('/')) else { return false };
    [(wanted.0, given.0), (wanted.1, given.1)]
        .iter()
        .all(|(part, given)| *part == "*" || part.eq_ignore_ascii_case(given))
}
