//! Everything that can act as the account: connected apps, app passwords, and sessions.

use askama::Template;
use protocol::scope::Scopes;

use super::{AccountHolder, Frame, Need, action, view};
use crate::{
    base::{db::SessionId, error::Result},
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult},
            page::{Page, render},
            paths::Section,
            wording::{self, AppName, Words},
        },
        xrpc::Endpoint,
    },
    service::oauth::{
        browser,
        grant::{self, Grant},
    },
    store::account::{
        app_password::{self, AppPassword},
        session::{self, Kind, Session},
    },
};

const HERE: &str = Section::Apps.path();

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(HERE, HERE, Need::SignIn, show),
        action("/account/sessions/revoke", HERE, Need::SignIn, revoke_session),
        action("/account/sessions/end-others", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            session::end_others(owner.visit.app.accounts.db, owner.account.id, owner.session_id).await?;
            Ok(owner.done().say("Every other session has ended, and every app is disconnected."))
        }),
        action("/account/app-passwords/create", HERE, Need::RecentSignIn, create_app_password),
        action("/account/app-passwords/revoke", HERE, Need::SignIn, revoke_app_password),
    ]
}

#[derive(Template)]
#[template(path = "account/apps.html")]
struct Apps<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    apps: Vec<Connected>,
    app_passwords: Vec<AppPassword>,
    /// Each with its description.
    sessions: Vec<(Session, String)>,
    this_session: SessionId,
}

struct Connected {
    name: String,
    permissions: Vec<Words>,
    grant: Grant,
}

async fn show(owner: &AccountHolder<'_>) -> Result<Response> {
    let frame = &owner.frame(Section::Apps);
    let conn = owner.visit.app.db.conn().await?;
    let id = owner.account.id;
    let connected = |grant: Grant| Connected {
        name: AppName::of(&grant.client_id).name,
        permissions: Scopes::parse(&grant.scope).iter().map(Words::of).collect(),
        grant,
    };
    let apps = grant::list(&conn, id).await?.into_iter().map(connected).collect();
    let browsers = browser::names(&conn, id).await?;
    let described = |session: Session| {
        let description = match (browsers.get(&session.id), &session.app_password) {
            (Some(browser), _) => browser.clone(),
            (None, Some(name)) => format!("An app with the app password “{name}”"),
            (None, None) => "An app with your main password".into(),
        };
        (session, description)
    };
    let sessions = session::list(&conn, id)
        .await?
        .into_iter()
        .filter(|session| session.kind != Kind::Oauth)
        .map(described)
        .collect();
    let app_passwords = app_password::list(&conn, id).await?;
    render(
        &frame.page,
        &Apps { frame, page: &frame.page, apps, app_passwords, sessions, this_session: owner.session_id },
    )
}

async fn revoke_session(owner: &AccountHolder<'_>) -> FormResult {
    let id = owner.field("item").parse().unwrap_or(SessionId(-1));
    let ended = session::end(owner.visit.app.accounts.db, owner.account.id, id).await?;
    Ok(if ended {
        owner.done().say("Its access has ended.")
    } else {
        owner.done().note("That session had already ended.")
    })
}

async fn create_app_password(owner: &AccountHolder<'_>) -> FormResult {
    let name = owner.field("name").trim();
    let privileged = owner.field("privileged") == "on";
    let (_, password) =
        app_password::create(owner.visit.app.accounts, &owner.account, owner.session_id, name, privileged)
            .await
            .at("name")?;
    let advice = "Enter it in the app instead of your own password. You cannot look it up later.";
    Ok(owner.done().reveal("Your new app password", advice, vec![password]))
}

/// By ID, as a name may hold characters that a form does not bring back unchanged.
async fn revoke_app_password(owner: &AccountHolder<'_>) -> FormResult {
    let app = owner.visit.app;
    let account_id = owner.account.id;
    let held = app_password::list(&app.db.conn().await?, account_id).await?;
    if let Some(password) = held.iter().find(|password| password.id.to_string() == owner.field("item")) {
        app_password::revoke(app.accounts.db, account_id, &password.name).await?;
    }
    Ok(owner.done().say("Its access has ended."))
}
