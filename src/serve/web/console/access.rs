//! Who gets into the console. Every page and form of it is declared here with the power that it needs.

use std::{fmt::Display, str::FromStr};

use askama::Template;

use super::{ACCOUNT, ACCOUNTS, MENU};
use crate::{
    app::App,
    base::{
        audit::Actor,
        db::Conn,
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::Response,
        web::{
            Visit,
            next::{Blame, FormResult, Next, Problem, Refusal},
            page::{Page, redirect, render},
            paths::{SIGN_IN, with},
            route::{get_under, post},
        },
        xrpc::Endpoint,
    },
    store::account::{
        self, Account, session,
        staff::{self, Power, Role},
    },
};

/// A visit by a member of staff whose sign-in passed an authenticator or a passkey.
pub struct Staffer<'a> {
    pub visit: &'a Visit<'a>,
    pub app: &'static App,
    pub account: Account,
    pub role: Role,
    pub actor: Actor,
}

/// Why the console stays shut.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Barrier {
    SignedOut,
    NotStaff,
    NoDevice,
    DeviceNotUsed,
}

impl Barrier {
    fn error(self) -> Error {
        Kind::Forbidden.because(match self {
            Self::SignedOut => "Sign in to open the console.",
            Self::NotStaff => "The console is for the staff of this server, and your account is not one of them.",
            Self::NoDevice => "Add an authenticator app or a passkey to your account, and then sign in with it.",
            Self::DeviceNotUsed => {
                "Sign in again with your authenticator app or a passkey. An emailed code or a recovery code is not enough."
            }
        })
    }
}

#[derive(Template)]
#[template(path = "console/shut.html")]
struct Shut<'a> {
    page: &'a Page<'a>,
    lacks_device: bool,
}

/// A page, an image or a download. A page has many images, so all count against the general budget.
pub fn view(
    path: &'static str,
    power: Power,
    handler: impl AsyncFn(&Staffer<'_>) -> Result<Response> + Sync + 'static,
) -> Endpoint {
    get_under(Bucket::Xrpc, path, async move |visit: &Visit<'_>| match Staffer::of(visit).await? {
        Ok(staffer) => {
            staff::permit(&staffer.conn().await?, &staffer.actor, power, None).await?;
            handler(&staffer).await
        }
        Err(Barrier::SignedOut) => {
            redirect(&with(SIGN_IN, "next", if path.starts_with(ACCOUNT) { ACCOUNTS } else { path }))
        }
        Err(barrier) => {
            let mut page = visit.page();
            page.refusal = Some(Refusal::new(visit.call, barrier.error().into()));
            render(&page, &Shut { page: &page, lacks_device: barrier == Barrier::NoDevice })
        }
    })
}

/// A change, from a form on the page at `home`.
pub fn action(
    path: &'static str,
    home: &'static str,
    power: Power,
    handler: impl AsyncFn(&Staffer<'_>) -> FormResult + Sync + 'static,
) -> Endpoint {
    post(path, home, Bucket::AccountBrowser, async move |visit: &Visit<'_>| {
        let staffer = Staffer::of(visit).await?.map_err(Barrier::error)?;
        staff::permit(&staffer.conn().await?, &staffer.actor, power, None).await?;
        handler(&staffer).await
    })
}

/// A change to the account whose page the form is on, which must not have a higher role.
pub fn measure(
    path: &'static str,
    power: Power,
    handler: impl AsyncFn(&Staffer<'_>, &Account) -> FormResult + Sync + 'static,
) -> Endpoint {
    action(path, ACCOUNT, power, async move |staffer: &Staffer<'_>| {
        let account = staffer.find(staffer.asked("did")).await?;
        staff::permit(&staffer.conn().await?, &staffer.actor, power, Some(&account.did)).await?;
        handler(staffer, &account).await
    })
}

impl<'a> Staffer<'a> {
    /// Of the accounts that are signed in here and may enter, the one that was chosen last. Nothing is remembered, so
    /// a change of role holds from the next request.
    async fn of(visit: &'a Visit<'a>) -> Result<Result<Self, Barrier>> {
        let app = visit.app;
        let sessions = visit.sessions().await?;
        let mut barrier = if sessions.is_empty() { Barrier::SignedOut } else { Barrier::NotStaff };
        for signed_in in sessions {
            let member = staff::member(&app.db.conn().await?, &signed_in.account.did).await?;
            match member.filter(|member| member.status.is_active()) {
                None => {}
                Some(member) if !member.has_second_factor => barrier = Barrier::NoDevice,
                Some(_) if !signed_in.passed_device => barrier = Barrier::DeviceNotUsed,
                Some(member) => {
                    session::note_use(app.db, signed_in.id).await?;
                    let actor = Actor::Staff(signed_in.account.did.clone());
                    return Ok(Ok(Self { visit, app, account: signed_in.account, role: member.role, actor }));
                }
            }
        }
        Ok(Err(barrier))
    }

    pub async fn conn(&self) -> Result<Conn> {
        self.app.db.conn().await
    }

    /// A field of the form.
    pub fn field(&self, name: &str) -> &'a str {
        self.visit.form.get(name).trim()
    }

    pub fn optional(&self, name: &str) -> Option<&'a str> {
        Some(self.field(name)).filter(|value| !value.is_empty())
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<T, Problem> {
        parse(self.field(name)).at(name)
    }

    /// A parameter of the address.
    pub fn asked(&self, name: &str) -> &'a str {
        self.visit.query.get(name).trim()
    }

    pub fn given(&self, name: &str) -> Option<&'a str> {
        Some(self.asked(name)).filter(|value| !value.is_empty())
    }

    pub async fn find(&self, identifier: &str) -> Result<Account> {
        account::get(&self.conn().await?, identifier).await
    }

    /// `path` with those of `names` that this address has.
    pub fn keeping(&self, path: &str, names: &[&str]) -> String {
        let given = names.iter().filter(|name| self.given(name).is_some());
        given.fold(path.into(), |link, name| with(&link, name, self.asked(name)))
    }

    /// Back to the form's page.
    pub fn done(&self, said: impl Into<String>) -> FormResult {
        Ok(Next::back(self.visit.call, self.visit.home).say(said))
    }

    /// `section` is its place in the menu.
    pub fn frame(&self, section: &'static str) -> Frame<'_> {
        Frame { page: self.visit.page(), staffer: self, section }
    }
}

pub fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    text.parse().map_err(|error| Error::invalid(format!("“{text}” is not valid: {error}")))
}

/// What the layout around each page needs.
pub struct Frame<'a> {
    pub page: Page<'a>,
    pub staffer: &'a Staffer<'a>,
    section: &'static str,
}

impl Frame<'_> {
    /// Each entry's address and title, and whether this page is under it.
    pub fn menu(&self) -> [(&str, &str, bool); 8] {
        MENU.map(|(path, title)| (path, title, path == self.section))
    }

    pub fn may(&self, power: Power) -> bool {
        self.staffer.role.may(power)
    }

    /// Shows a mistake in a search above its form, in place of the results.
    pub fn forgive<T>(&mut self, found: Result<T>) -> Result<Option<T>> {
        match found {
            Err(error) if !error.kind().is_server_fault() => {
                self.page.refusal = Some(Refusal::new(self.staffer.visit.call, error.into()));
                Ok(None)
            }
            found => found.map(Some),
        }
    }
}
