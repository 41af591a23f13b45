//! The check against bots as a page of its own, which an app shows and takes a `verificationCode` from.

use askama::Template;
use http::header;
use url::Url;

use super::page::{Page, error_page, render_leaving};
use crate::{
    base::{
        config::Origin,
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::Response,
        xrpc::{Anyone, Call, Endpoint, Form},
    },
    service::bot_check::{self, Challenge},
};

/// A frame on another site has no cookies, so these are not visits.
pub fn endpoints() -> Vec<Endpoint> {
    let gate = |path| {
        let show = async |call: &Call, (): (), (): ()| show(call).or_else(|error| error_page(call, &error));
        Endpoint::get(path, Anyone, show).rate(Bucket::AccountBrowser)
    };
    // The Bluesky app asks for the second on phones.
    vec![gate("/gate/signup"), gate("/gate/signup/attempt-attest")]
}

#[derive(Template)]
#[template(path = "gate.html")]
struct Gate<'a> {
    page: &'a Page<'a>,
    app: &'a Origin,
    state: &'a str,
}

fn show(call: &Call) -> Result<Response> {
    let challenge = bot_check::challenge(call.app.accounts);
    let challenge = challenge.ok_or_else(|| Kind::NoSuchPage.because("This server has no check against bots."))?;
    let query = Form::parse(call.head.uri.query().unwrap_or_default().as_bytes());
    let apps = &call.app.config.bot_check.app_origins;
    let named = |url: &str| {
        let origin = Url::parse(url).ok()?.origin();
        apps.iter().find(|app| app.url().origin() == origin)
    };
    let app = match query.get("redirect_url") {
        "" => call.header(header::REFERER).and_then(named).or(apps.first()),
        url => named(url),
    };
    let app = app.ok_or_else(|| Error::invalid("This server does not take sign-ups through that app."))?;
    let page = &Page::bare(call.app).checking(Some(challenge)).framed_by(apps);
    render_leaving(page, &Gate { page, app, state: query.get("state") })
}
