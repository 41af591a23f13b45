//! The pages on which people look after their own account.

mod apps;
mod data;
mod profile;
mod security;

use askama::Template;
use jiff::{SignedDuration, Timestamp};

use super::{
    Visit, get,
    page::{Notice, Page, Problem, redirect, render, with_notice},
    paths::{self, Section},
    post,
};
use crate::{
    base::{
        db::SessionId,
        error::{Error, Result},
        ratelimit::Bucket,
    },
    serve::{http::Response, xrpc::Endpoint},
    service::{mailed_codes, oauth::browser::BrowserSession},
    store::account::{Account, code::Purpose, session},
};

/// How recent a sign-in must be for a change that someone at an unlocked screen must not be able to make.
const RECENT: SignedDuration = SignedDuration::from_mins(15);

impl Section {
    async fn show(self, owner: &AccountHolder<'_>, problem: Option<Problem>) -> Result<Response> {
        let frame = &owner.frame(self, problem)?;
        match self {
            Self::Profile => profile::show(frame),
            Self::Security => security::show(owner, frame).await,
            Self::Apps => apps::show(owner, frame).await,
            Self::Data => data::show(owner, frame).await,
        }
    }
}

pub fn endpoints() -> Vec<Endpoint> {
    let pages = Section::ALL.map(|section| {
        let need = if section == Section::Security { Need::RecentSignIn } else { Need::SignIn };
        view(section.path(), section, need, async move |owner: &AccountHolder<'_>| section.show(owner, None).await)
    });
    let others = vec![
        get("/.well-known/change-password", async |_: &Visit<'_>| redirect(Section::Security.path())),
        action("/account/logout", Section::Profile, Need::SignIn, sign_out),
    ];
    let areas =
        [pages.into(), others, profile::endpoints(), security::endpoints(), apps::endpoints(), data::endpoints()];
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

/// What follows a change.
enum Then {
    /// Back to its section.
    Say(Notice),
    /// To the sign-in page.
    Leave(Notice),
    Show(Response),
}

type FormResult = Result<Then, Problem>;

fn view(
    path: &'static str,
    section: Section,
    need: Need,
    handler: impl AsyncFn(&AccountHolder<'_>) -> Result<Response> + Sync + 'static,
) -> Endpoint {
    get(path, async move |visit: &Visit<'_>| {
        match AccountHolder::of(visit, visit.sessions().await?.into_iter().next(), section, need) {
            Ok(owner) => handler(&owner).await,
            Err(detour) => redirect(&detour),
        }
    })
}

/// A change. The form names its account, as another tab may have switched to a different one since it was drawn.
fn action(
    path: &'static str,
    section: Section,
    need: Need,
    handler: impl AsyncFn(&AccountHolder<'_>) -> FormResult + Sync + 'static,
) -> Endpoint {
    post(path, Bucket::AccountBrowser, async move |visit: &Visit<'_>| {
        let session =
            visit.sessions().await?.into_iter().find(|session| session.account.did.as_str() == visit.form.get("owner"));
        let owner = match AccountHolder::of(visit, session, section, need) {
            Ok(owner) => owner,
            Err(detour) => return redirect(&detour),
        };
        match handler(&owner).await {
            Ok(Then::Say(notice)) => redirect(&with_notice(section.path(), notice)),
            Ok(Then::Leave(notice)) => redirect(&with_notice(paths::SIGN_IN, notice)),
            Ok(Then::Show(response)) => Ok(response),
            Err(problem) => section.show(&owner, Some(problem)).await,
        }
    })
}

impl<'a> AccountHolder<'a> {
    /// Fails with the place at which to sign in.
    fn of(visit: &'a Visit<'a>, session: Option<BrowserSession>, section: Section, need: Need) -> Result<Self, String> {
        let detour = format!("{}?next={}", paths::SIGN_IN, section.path());
        let Some(BrowserSession { id, account, signed_in_at }) = session else { return Err(detour) };
        if need == Need::RecentSignIn && signed_in_at.duration_until(Timestamp::now()) > RECENT {
            return Err(with_notice(&detour, Notice::SignInAgain));
        }
        Ok(Self { visit, session_id: id, account })
    }

    fn field(&self, name: &str) -> &'a str {
        self.visit.form.get(name)
    }

    fn frame(&self, section: Section, problem: Option<Problem>) -> Result<Frame<'_>> {
        let mut page = self.visit.page(problem)?;
        page.owner = self.account.did.as_str();
        Ok(Frame { page, account: &self.account, section })
    }

    /// Mails a code, and opens the form that takes it.
    async fn send_code(&self, purpose: Purpose, section: Section, form: &str) -> FormResult {
        mailed_codes::send_metered(self.visit.app, &self.visit.call.meter, &self.account, purpose).await?;
        Ok(Then::Show(redirect(&with_notice(&format!("{}?open={form}", section.path()), Notice::CodeSent))?))
    }

    async fn end_session(&self, id: SessionId) -> Result<()> {
        let ended = session::end(self.visit.app.accounts.db, self.account.id, id).await?;
        ended.then_some(()).ok_or_else(|| Error::invalid("That session has already ended."))
    }

    /// Shows what is not stored, and so can be shown only this once.
    fn reveal(&self, section: Section, title: &str, advice: &str, secrets: Vec<String>) -> FormResult {
        let frame = &self.frame(section, None)?;
        Ok(Then::Show(render(&frame.page, &Secrets { frame, page: &frame.page, title, advice, secrets })?))
    }
}

/// What the layout around each section needs.
struct Frame<'a> {
    page: Page<'a>,
    account: &'a Account,
    section: Section,
}

#[derive(Template)]
#[template(path = "account/secrets.html")]
struct Secrets<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    title: &'a str,
    advice: &'a str,
    secrets: Vec<String>,
}

async fn sign_out(owner: &AccountHolder<'_>) -> FormResult {
    owner.end_session(owner.session_id).await?;
    Ok(Then::Leave(Notice::SignedOut))
}
