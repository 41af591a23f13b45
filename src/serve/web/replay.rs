//! A form's result is stored sealed, so that a second sending or a reload shows it again and repeats no work.

use http::uri::PathAndQuery;
use serde::{Deserialize, Serialize};

use super::{browser::Browser, next::Next, paths::with};
use crate::{
    base::error::{Kind, Result},
    serve::xrpc::Form,
    service::oauth::form_result,
};

#[derive(Serialize, Deserialize)]
struct Stored {
    next: Next,
    /// The browser's session cookie before the form and after it. No other session is given the result.
    sessions: [Option<String>; 2],
    /// The browser may have dropped the first answer, and with it these `Set-Cookie` lines.
    cookies: Vec<String>,
}

impl Stored {
    fn open(browser: &Browser<'_>, id: &str, sealed: &str) -> Option<Self> {
        browser.open::<Self>(sealed, id).filter(|stored| stored.sessions.contains(&browser.session_cookie()))
    }

    fn location(&self, id: &str) -> String {
        if self.next.shows_anything() { with(&self.next.location, "result", id) } else { self.next.location.clone() }
    }
}

/// One sending of a form. Two are the same if browser, address, token and every value are.
pub struct Submission<'a> {
    browser: &'a Browser<'a>,
    id: String,
    place: String,
    session_before: Option<String>,
}

impl<'a> Submission<'a> {
    pub fn new(browser: &'a Browser<'a>, home: &str, body: &[u8]) -> Self {
        // The address is taken without its origin, which only HTTP/2 sends.
        let address = browser.call.head.uri.path_and_query().map_or("", PathAndQuery::as_str);
        let id = browser.digest(&[format!("sent {address} ").as_bytes(), body].concat());
        let place = place(browser, &Next::back(browser.call, home).location);
        Self { browser, id, place, session_before: browser.session_cookie() }
    }

    /// Where the same form led before. With `None`, its work is to be done now.
    pub async fn repeat(&self) -> Result<Option<String>> {
        let Some(sealed) = form_result::claim(self.browser.call.app.oauth.db, &self.id, &self.place).await? else {
            return Ok(None);
        };
        let stored = Stored::open(self.browser, &self.id, &sealed).ok_or_else(|| {
            Kind::Forbidden.because("This form was sent before. Go back, reload the page and try again.")
        })?;
        stored.cookies.iter().try_for_each(|line| self.browser.send_cookie(line))?;
        Ok(Some(stored.location(&self.id)))
    }

    /// Stores the result, and gives the address at which it shows.
    pub async fn finish(self, next: Next) -> Result<String> {
        let browser = self.browser;
        let sessions = [self.session_before, browser.session_cookie()];
        let place = if next.shows_anything() { place(browser, &next.location) } else { self.place };
        let stored = Stored { next, sessions, cookies: browser.cookies_sent() };
        form_result::finish(browser.call.app.oauth.db, &self.id, &place, &browser.seal(&stored, &self.id)?).await?;
        Ok(stored.location(&self.id))
    }
}

/// Names a page of one account in this browser.
fn place(browser: &Browser<'_>, location: &str) -> String {
    let (path, query) = location.split_once('?').unwrap_or((location, ""));
    browser.digest(format!("place {path} {}", Form::parse(query.as_bytes()).get("owner")).as_bytes())
}

/// The result that this request's address names, if it is this browser's, for this page, and still the latest.
pub async fn arrival(browser: &Browser<'_>) -> Result<Option<Next>> {
    let query = browser.query();
    let id = query.get("result");
    if id.is_empty() || id.contains('\0') {
        return Ok(None);
    }
    let sealed = form_result::if_latest(browser.call.app.oauth.db, id).await?;
    let stored = sealed.and_then(|sealed| Stored::open(browser, id, &sealed));
    let here = browser.call.head.uri.path_and_query();
    Ok(stored.filter(|stored| here.is_some_and(|here| *here == stored.location(id))).map(|stored| stored.next))
}
