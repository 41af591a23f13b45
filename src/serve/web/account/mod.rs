//! The pages on which people look after their own account.
//!
//! Each address names its account as `owner`, so a tab keeps to the one that it shows when another tab switches.

mod apps;
mod data;
mod moving;
mod profile;
mod recovery_key;
mod security;
mod undo;

use jiff::{SignedDuration, Timestamp};

use super::{
    Visit, get, mailed,
    next::{FormResult, Next},
    page::{Page, redirect},
    paths::{Section, with},
    post, sign_in,
};
use crate::{
    base::{db::SessionId, error::Result, ratelimit::Bucket},
    serve::{http::Response, xrpc::Endpoint},
    service::oauth::browser::BrowserSession,
    store::account::{Account, code::Purpose, session},
};

/// How recent a sign-in must be for a change that someone at an unlocked screen must not be able to make.
const RECENT: SignedDuration = SignedDuration::from_mins(15);

pub fn endpoints() -> Vec<Endpoint> {
    let well_known = get("/.well-known/change-password", async |_: &Visit<'_>| redirect(Section::Security.path()));
    let areas = [
        vec![well_known],
        profile::endpoints(),
        security::endpoints(),
        apps::endpoints(),
        data::endpoints(),
        recovery_key::endpoints(),
        undo::endpoints(),
        moving::endpoints(),
    ];
    areas.into_iter().flatten().collect()
}

/// A visit by someone who is signed in.
struct AccountHolder<'a> {
    visit: &'a Visit<'a>,
    session_id: SessionId,
    account: Account,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    SignIn,
    RecentSignIn,
}

/// A page or a download. A sign-in on the way to it leads to the page at `home`.
fn view(
    path: &'static str,
    home: &'static str,
    need: Need,
    handler: impl AsyncFn(&AccountHolder<'_>) -> Result<Response> + Sync + 'static,
) -> Endpoint {
    get(path, async move |visit: &Visit<'_>| {
        if visit.query.get("owner").is_empty() {
            return redirect(&match visit.sessions().await?.first() {
                Some(chosen) => with(&visit.back().location, "owner", chosen.account.did.as_str()),
                None => sign_in::detour(visit, home),
            });
        }
        // Secrets must not be lost because the sign-in grew old just after they were made.
        let need = if visit.arrival.interlude.is_some() { Need::SignIn } else { need };
        match AccountHolder::of(visit, need).await? {
            Some(owner) => handler(&owner).await,
            None => redirect(&sign_in::detour(visit, home)),
        }
    })
}

/// A change, from a form on the page at `home`. If it needs a sign-in first, it is offered again afterwards.
fn action(
    path: &'static str,
    home: &'static str,
    need: Need,
    handler: impl AsyncFn(&AccountHolder<'_>) -> FormResult + Sync + 'static,
) -> Endpoint {
    post(path, home, Bucket::AccountBrowser, async move |visit: &Visit<'_>| {
        match AccountHolder::of(visit, need).await? {
            Some(owner) => handler(&owner).await,
            None => Ok(sign_in::hold(visit)?),
        }
    })
}

impl<'a> AccountHolder<'a> {
    /// `None` if the owner must sign in first.
    async fn of(visit: &'a Visit<'a>, need: Need) -> Result<Option<Self>> {
        let session = visit.session_of(visit.query.get("owner")).await?;
        let is_enough = |session: &BrowserSession| {
            need == Need::SignIn || session.signed_in_at.duration_until(Timestamp::now()) <= RECENT
        };
        let Some(BrowserSession { id, account, .. }) = session.filter(is_enough) else { return Ok(None) };
        session::note_use(visit.app.accounts.db, id).await?;
        Ok(Some(Self { visit, session_id: id, account }))
    }

    fn field(&self, name: &str) -> &'a str {
        self.visit.form.get(name)
    }

    fn frame(&self, section: Section) -> Frame<'_> {
        let mut page = self.visit.page();
        page.owner = self.account.handle.as_str();
        Frame { page, account: &self.account, section }
    }

    /// To the form's page, with the form closed.
    fn done(&self) -> Next {
        self.visit.go(self.visit.home)
    }

    /// Mails a code. The form's address opens the form that takes it.
    async fn send_code(&self, purpose: Purpose) -> FormResult {
        mailed::send_code(self.visit, &self.account, purpose, self.visit.back()).await
    }
}

/// What the layout around each section needs.
struct Frame<'a> {
    page: Page<'a>,
    account: &'a Account,
    section: Section,
}
