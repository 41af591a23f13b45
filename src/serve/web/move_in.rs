//! The start of a move from another host: which account, its password there, and its details here.
//!
//! Each step hands the next a sealed ticket. So a password goes only to the host that the page has named, and only
//! after the checks of the first step.

use askama::Template;
use serde::{Deserialize, Serialize};

use super::{
    Visit, get, handles,
    next::{Blame, FormResult, Next, Problem},
    page::{Page, redirect, render},
    paths::{MOVE, MOVE_PROGRESS, with},
    post, sign_up,
};
use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{http::Response, xrpc::Endpoint},
    service::{
        bot_check::{self, Challenge},
        moving::{
            Move, Stage, host_name,
            start::{self, Answer, Whereabouts},
        },
        oauth::browser::Evidence,
        signup::{self, NewAccount, Verification},
    },
    store::account::{
        self, Account,
        admission::{
            self,
            mode::{self, Mode},
        },
        email, password,
    },
};

const OLD_SIGN_IN: &str = "/account/move/sign-in";
const DETAILS: &str = "/account/move/details";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        get(MOVE, show),
        post(MOVE, MOVE, Bucket::AccountLogin, locate),
        get(OLD_SIGN_IN, async |visit: &Visit<'_>| show_sign_in(visit)),
        post(OLD_SIGN_IN, OLD_SIGN_IN, Bucket::AccountLogin, sign_in),
        get(DETAILS, async |visit: &Visit<'_>| show_details(visit)),
        post(DETAILS, DETAILS, Bucket::AccountLogin, create),
    ]
}

#[derive(Serialize, Deserialize)]
struct Ticket {
    at: Whereabouts,
    invite: String,
    /// Once the old host has taken the password.
    move_id: Option<i64>,
}

impl Ticket {
    fn open(visit: &Visit<'_>, sealed: &str) -> Option<Self> {
        visit.browser.open(sealed, "move")
    }

    fn lead_to(&self, visit: &Visit<'_>, page: &str) -> Result<Next> {
        Ok(Next::to(page).carry("ticket", &visit.browser.seal(self, "move")?))
    }

    fn name(&self) -> String {
        self.at.handle.as_ref().map_or_else(|| self.at.did.to_string(), |handle| format!("@{handle}"))
    }
}

fn start_again() -> Next {
    Next::to(MOVE).note("That took too long, and nothing has changed. Please start again.")
}

#[derive(Template)]
#[template(path = "move/start.html")]
struct Start<'a> {
    page: &'a Page<'a>,
    needs_invite: bool,
    /// This browser's accounts that are on their way.
    moving: Vec<Account>,
}

async fn show(visit: &Visit<'_>) -> Result<Response> {
    let mut moving = Vec::new();
    for session in visit.sessions().await? {
        if Move::of(visit.app.db, session.account.id).await?.is_some_and(|found| found.stage != Stage::Done) {
            moving.push(session.account);
        }
    }
    let page = &visit.page().checking(bot_check::challenge(visit.app.accounts));
    render(page, &Start { page, needs_invite: mode::known(visit.app.accounts).mode != Mode::Open, moving })
}

async fn locate(visit: &Visit<'_>) -> FormResult {
    let invite = visit.form.get("invite");
    let verification = Verification::Code(Some(visit.form.get("verification")));
    match signup::admit_move(visit.app.identities, visit.call.meter.network(), invite, verification).await {
        Err(error) if error.kind() == Kind::NotAdmitted => Err(error.into()),
        admitted => admitted.at("invite"),
    }?;
    let typed = visit.form.get("handle").trim().trim_start_matches('@').parse();
    let typed =
        typed.map_err(|_| Error::invalid("Enter your whole handle, such as alice.bsky.social.")).at("handle")?;
    let at = start::locate(visit.app.moves, &typed).await.at("handle")?;
    Ok(Ticket { at, invite: invite.into(), move_id: None }.lead_to(visit, OLD_SIGN_IN)?)
}

#[derive(Template)]
#[template(path = "move/sign_in.html")]
struct OldSignIn<'a> {
    page: &'a Page<'a>,
    name: &'a str,
    host: &'a str,
    needs_code: bool,
}

fn show_sign_in(visit: &Visit<'_>) -> Result<Response> {
    let Some(ticket) = Ticket::open(visit, visit.arrival.get("ticket")) else { return redirect(MOVE) };
    let page = &visit.page();
    let needs_code = !visit.arrival.get("needs-code").is_empty() || page.error_at("code").is_some();
    render(page, &OldSignIn { page, name: &ticket.name(), host: host_name(&ticket.at.url()?), needs_code })
}

async fn sign_in(visit: &Visit<'_>) -> FormResult {
    let Some(ticket) = Ticket::open(visit, visit.form.get("ticket")) else { return Ok(start_again()) };
    // The invite may have been spent since the first step.
    signup::admit_move(visit.app.identities, visit.call.meter.network(), &ticket.invite, Verification::Passed).await?;
    let [password, code] = ["password", "code"].map(|name| visit.form.get(name));
    match start::sign_in(visit.app.moves, &visit.call.meter, &ticket.at, password, code).await.at("password")? {
        Answer::NeedsCode => {
            let said = "Your host wants a second factor too, and may have emailed you a code. \
                        This server did not keep your password, so please enter it again.";
            Ok(ticket.lead_to(visit, OLD_SIGN_IN)?.carry("needs-code", "yes").note(said))
        }
        Answer::SignedIn { move_id, email } => {
            let next = Ticket { move_id: Some(move_id), ..ticket }.lead_to(visit, DETAILS)?;
            Ok(next.carry("email", &email.unwrap_or_default()))
        }
    }
}

#[derive(Template)]
#[template(path = "move/details.html")]
struct Details<'a> {
    page: &'a Page<'a>,
    host: &'a str,
    handle: &'a str,
    handle_hint: &'a str,
    policies: Vec<(&'a str, &'a url::Url)>,
}

fn show_details(visit: &Visit<'_>) -> Result<Response> {
    let Some(Ticket { at, .. }) = Ticket::open(visit, visit.arrival.get("ticket")) else { return redirect(MOVE) };
    let (config, url) = (visit.app.config, at.url()?);
    let (host, present) = (host_name(&url), at.handle.as_ref().map_or("", |handle| handle.as_str()));
    let ending = config.identity.user_domains.first().map(|domain| format!(" It will end in {}.", domain.as_str()));
    let (handle, handle_hint) = match at.has_own_domain {
        true => (present, "This domain points to your account by itself, so you can keep it.".into()),
        false => (
            present.split('.').next().unwrap_or_default(),
            format!(
                "A name of {}.{} A domain of your own works too, but a name that {host} gave you stays behind.",
                handles::rule(),
                ending.unwrap_or_default()
            ),
        ),
    };
    let page = &visit.page();
    render(page, &Details { page, host, handle, handle_hint: &handle_hint, policies: sign_up::policies(config) })
}

async fn create(visit: &Visit<'_>) -> FormResult {
    let (app, form) = (visit.app, &visit.form);
    let Some(Ticket { at, invite, move_id: Some(move_id) }) = Ticket::open(visit, form.get("ticket")) else {
        return Ok(start_again());
    };
    let handle = handles::typed(app.config, form.get("handle"), "").at("handle")?;
    let email = &email::parse(form.get("email")).at("email")?;
    admission::check_email(app.config, &app.db.conn().await?, email).await.at("email")?;
    password::check_new(app.config, form.get("password")).at("password")?;
    visit.call.meter.charge_address(Bucket::SignUp).await?;
    if account::find(&app.db.conn().await?, email).await?.is_some() {
        return Err(Error::invalid("An account here already has this address.")).at("email");
    }
    let new = NewAccount {
        handle: handle.clone(),
        email,
        password: form.get("password"),
        invite_code: Some(&invite),
        verification: Verification::Passed,
        recovery_key: None,
        did: None,
        network: Some(visit.call.meter.network()),
    };
    let signed_in = match start::create(app.moves, move_id, new).await {
        Err(error) if matches!(error.kind(), Kind::InvalidRequest | Kind::InvalidHandle | Kind::HandleNotAvailable) => {
            Err(handles::explain(error, &handle, Some(&at.did))).at("handle")
        }
        created => created.map_err(Problem::from),
    }?;
    visit.browser.sign_in(Evidence::Password(&signed_in)).await?;
    Ok(Next::to(with(MOVE_PROGRESS, "owner", at.did.as_str())))
}
