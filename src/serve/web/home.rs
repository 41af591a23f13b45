//! The host's front page. It sets no cookie and needs no database.

use askama::Template;
use http::{HeaderValue, StatusCode, header};

use super::page::{Page, render};
use crate::{
    base::{config::accounts::AccountSettings, error::Result},
    serve::{
        http::{Response, respond},
        xrpc::{Anyone, Call, Endpoint},
    },
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn endpoints() -> Vec<Endpoint> {
    vec![Endpoint::get("/", Anyone, home)]
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    page: &'a Page<'a>,
    host: &'a str,
    accounts: &'a AccountSettings,
}

async fn home(call: &Call, (): (), (): ()) -> Result<Response> {
    let config = call.app.config;
    let url = &config.server.public_url;
    let mut response = if call.header(header::ACCEPT).is_some_and(|kinds| kinds.contains("text/html")) {
        let page = &Page::bare(call.app);
        render(page, &Home { page, host: url.authority(), accounts: &config.accounts })?
    } else {
        let text = format!(
            "This is Atoll {VERSION}, an AT Protocol Personal Data Server.\n\n\
             Your account:  {url}/account\nThe API:       {url}/xrpc/\nThe protocol:  https://atproto.com\n"
        );
        respond(StatusCode::OK, "text/plain; charset=utf-8", text)
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("Accept"));
    Ok(response)
}
