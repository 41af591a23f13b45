//! Policies for an account's own sessions. Each names what an OAuth grant needs, or makes its handler say so.
//!
//! A taken-down account is refused unless the policy says `or_taken_down`.

use codec::Did;
use protocol::scope::Permission;

use super::{Admin, Credential, caller::Caller, dpop, missing, unexpected};
use crate::{
    base::{
        db::SessionId,
        error::{Kind, Result},
        fair::Client,
    },
    serve::xrpc::{Auth, Call},
    store::account::{
        Access, session,
        token::{AccessToken, bad_scope},
    },
};

/// A caller that its handler can reach only by naming the permissions that the request needs.
pub struct Unchecked<T> {
    caller: T,
    access: Access,
}

impl<T> Unchecked<T> {
    pub fn require(self, permission: Permission<'_>) -> Result<T> {
        self.require_all([permission])
    }

    pub fn require_all<'a>(self, permissions: impl IntoIterator<Item = Permission<'a>>) -> Result<T> {
        permissions.into_iter().try_for_each(|permission| self.access.require(permission))?;
        Ok(self.caller)
    }
}

/// Which OAuth grants may call.
#[derive(Clone, Copy)]
pub enum Oauth {
    Refused,
    Any,
    Needs(Permission<'static>),
}

/// A session, for an endpoint that needs the same permission every time.
#[derive(Clone, Copy)]
pub struct User {
    app_passwords: bool,
    taken_down: bool,
    oauth: Oauth,
}

impl User {
    /// The main password or any app password.
    pub const fn standard(oauth: Oauth) -> Self {
        Self { app_passwords: true, taken_down: false, oauth }
    }

    /// The main password, and no app password.
    pub const fn full(oauth: Oauth) -> Self {
        Self { app_passwords: false, ..Self::standard(oauth) }
    }

    pub const fn or_taken_down(self) -> Self {
        Self { taken_down: true, ..self }
    }

    fn admit(&self, access: &Access) -> Result<()> {
        match (access, self.oauth) {
            (Access::AppPassword { .. }, _) if !self.app_passwords => Err(bad_scope()),
            (Access::Takendown, _) if !self.taken_down => Err(bad_scope()),
            (Access::Oauth(_), Oauth::Refused) => {
                Err(Kind::Forbidden.because("OAuth credentials are not supported for this endpoint"))
            }
            (_, Oauth::Needs(permission)) => access.require(permission),
            _ => Ok(()),
        }
    }

    fn passwords(&self) -> String {
        let passwords = if self.app_passwords { "any password" } else { "main password" };
        format!("{passwords}{}", if self.taken_down { " (also taken down)" } else { "" })
    }
}

impl Auth for User {
    type Caller = Caller;

    async fn authenticate(&self, call: &Call) -> Result<Caller> {
        let caller = match Credential::of(call)? {
            Credential::Bearer(token) => {
                let AccessToken { session_id, access, .. } = AccessToken::verify(call.app.accounts, token)?;
                let (account, rev) = session::probe(call.core.reads, session_id).await?;
                Caller { account, session_id, access, rev }
            }
            Credential::Dpop(token) => Box::pin(dpop::authenticate(call, token)).await?,
            Credential::Basic(_) => return Err(unexpected()),
            Credential::Absent => return Err(missing()),
        };
        Client::account(caller.account.did.as_str()).take_over();
        self.admit(&caller.access)?;
        if !self.taken_down {
            caller.account.status.refuse_takedown()?;
        }
        Ok(caller)
    }

    fn describe(&self) -> String {
        match self.oauth {
            Oauth::Refused => self.passwords(),
            Oauth::Any => format!("{}, OAuth", self.passwords()),
            Oauth::Needs(permission) => format!("{}, OAuth with `{permission}`", self.passwords()),
        }
    }
}

/// Any session, for an endpoint where the permission depends on the request.
#[derive(Clone, Copy)]
pub struct Scoped(User);

impl Scoped {
    pub const fn standard() -> Self {
        Self(User::standard(Oauth::Any))
    }

    pub const fn or_taken_down(self) -> Self {
        Self(self.0.or_taken_down())
    }
}

impl Auth for Scoped {
    type Caller = Unchecked<Caller>;

    async fn authenticate(&self, call: &Call) -> Result<Self::Caller> {
        let caller = self.0.authenticate(call).await?;
        Ok(Unchecked { access: caller.access.clone(), caller })
    }

    fn describe(&self) -> String {
        format!("{}, OAuth with a scope for the request", self.0.passwords())
    }
}

/// Who a record write claims to be. The write itself checks that the session lives and the account is active.
pub struct Author {
    pub did: Did,
    pub session_id: SessionId,
}

/// As [`Scoped`], without asking the database about a password session.
pub struct Writer;

impl Auth for Writer {
    type Caller = Unchecked<Author>;

    async fn authenticate(&self, call: &Call) -> Result<Self::Caller> {
        let policy = User::standard(Oauth::Any);
        if let Credential::Bearer(token) = Credential::of(call)? {
            let AccessToken { did, session_id, access } = AccessToken::verify(call.app.accounts, token)?;
            Client::account(did.as_str()).take_over();
            policy.admit(&access)?;
            return Ok(Unchecked { caller: Author { did, session_id }, access });
        }
        let Caller { account, session_id, access, .. } = policy.authenticate(call).await?;
        Ok(Unchecked { caller: Author { did: account.did, session_id }, access })
    }

    fn describe(&self) -> String {
        Scoped::standard().describe()
    }
}

pub enum Viewer {
    Public,
    User(Did),
    Operator,
}

impl Viewer {
    /// Only its owner and the operator see a deactivated or taken-down repository.
    pub fn may_see_inactive(&self, repo: &Did) -> bool {
        match self {
            Self::Public => false,
            Self::User(did) => did == repo,
            Self::Operator => true,
        }
    }
}

/// Anyone. Credentials, if there are any, must be those of a session or of the operator.
#[derive(Clone, Copy)]
pub struct Reader(User);

impl Reader {
    pub const fn new() -> Self {
        Self(User::standard(Oauth::Any))
    }

    pub const fn or_taken_down(self) -> Self {
        Self(self.0.or_taken_down())
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self::new()
    }
}

impl Auth for Reader {
    type Caller = Viewer;

    async fn authenticate(&self, call: &Call) -> Result<Viewer> {
        match Credential::of(call)? {
            Credential::Absent => Ok(Viewer::Public),
            Credential::Basic(_) => Admin.authenticate(call).await.map(|_| Viewer::Operator),
            _ => Ok(Viewer::User(self.0.authenticate(call).await?.account.did)),
        }
    }

    fn describe(&self) -> String {
        "anyone; the owner and admin also while it is inactive".into()
    }
}
