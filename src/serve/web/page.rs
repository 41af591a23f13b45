//! What every page is made of, and the headers that it is sent with.

use askama::Template;
use codec::Handle;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use super::{
    Visit, assets,
    next::{Interlude, Notice, Refusal},
    paths::with,
    wording::{self, AppName},
};
use crate::{
    app::App,
    base::{
        config::{Config, Origin},
        error::{Error, Kind, Result},
    },
    serve::{
        http::{Body, Response, respond},
        xrpc::{Call, Form},
    },
    service::bot_check::Challenge,
    store::account::admission::mode,
};

const HCAPTCHA: &str = "https://hcaptcha.com https://*.hcaptcha.com";

/// What all templates share.
pub struct Page<'a> {
    config: &'static Config,
    pub brand: &'static str,
    /// Changes when the style sheet or a script does.
    pub assets: &'static str,
    pub sign_up_open: bool,
    pub csrf: String,
    /// The handle of the account that the page's forms act on, if any.
    pub owner: &'a str,
    /// The app that asked.
    pub app: Option<String>,
    /// A form that is hidden until it is asked for.
    pub open: &'a str,
    pub notice: Option<Notice>,
    pub refusal: Option<Refusal>,
    /// The check against bots that the page shows.
    pub challenge: Option<Challenge>,
    framers: &'a [Origin],
    visit: Option<&'a Visit<'a>>,
}

impl<'a> Page<'a> {
    pub fn bare(app: &App) -> Self {
        let config = app.config;
        Self {
            config,
            brand: config.oauth.brand_name.as_deref().unwrap_or(config.server.public_url.host()),
            assets: assets::version(config),
            sign_up_open: mode::known(app.accounts).takes_new_dids(),
            csrf: String::new(),
            owner: "",
            app: None,
            open: "",
            notice: None,
            refusal: None,
            challenge: None,
            framers: &[],
            visit: None,
        }
    }

    pub fn checking(self, challenge: Option<Challenge>) -> Self {
        Self { challenge, ..self }
    }

    /// Lets these sites show the page in a frame.
    pub fn framed_by(self, framers: &'a [Origin]) -> Self {
        Self { framers, ..self }
    }

    /// It ends with the sources of images, so that more can follow.
    fn policy(&self) -> String {
        let (sources, frames) = match self.challenge {
            Some(Challenge::Hcaptcha { .. }) => (format!("'self' {HCAPTCHA}"), format!("frame-src {HCAPTCHA}; ")),
            _ => ("'self'".into(), String::new()),
        };
        let framers = Vec::from_iter(self.framers.iter().map(Origin::as_str)).join(" ");
        let framers = if framers.is_empty() { "'none'" } else { &framers };
        format!(
            "default-src 'none'; style-src {sources}; script-src {sources}; connect-src {sources}; base-uri 'none'; \
             {frames}frame-ancestors {framers}; img-src 'self' data:"
        )
    }

    /// See [`Visit::link`].
    pub fn link(&self, path: &str) -> String {
        self.visit.map_or_else(|| path.into(), |visit| visit.link(path))
    }

    pub fn logo(&self) -> Option<String> {
        assets::logo_address(self.config)
    }

    pub fn password_rule(&self) -> String {
        wording::password_rule(self.config)
    }

    /// For a page whose own query is at fault.
    pub fn refuse(&mut self, visit: &Visit<'_>, error: Error) {
        self.refusal = Some(Refusal::new(visit.call, error.into()));
    }

    pub fn error_at(&self, field: &str) -> Option<String> {
        self.refusal.as_ref().filter(|refusal| refusal.field == field).map(Refusal::message)
    }

    /// What was sent in a field, or else what it starts with.
    pub fn typed<'s>(&'s self, name: &str, initial: &'s str) -> &'s str {
        self.visit.map(|visit| visit.arrival.get(name)).filter(|typed| !typed.is_empty()).unwrap_or(initial)
    }

    /// Whether a box was ticked when its form was sent.
    pub fn was_ticked(&self, name: &str, value: &str) -> bool {
        self.visit.is_some_and(|visit| visit.arrival.carried.iter().any(|sent| sent.0 == name && sent.1 == value))
    }
}

impl Visit<'_> {
    pub fn page(&self) -> Page<'_> {
        Page {
            csrf: self.browser.form_token(),
            app: self.request.as_ref().map(|request| AppName::of(&request.parameters.client_id).name),
            open: self.query.get("open"),
            notice: self.arrival.notice.clone(),
            refusal: self.arrival.refusal.clone(),
            visit: Some(self),
            ..Page::bare(self.app)
        }
    }
}

pub fn redirect(location: &str) -> Result<Response> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::SEE_OTHER;
    response.headers_mut().insert(header::LOCATION, location.try_into().map_err(Error::internal)?);
    keep_private(response.headers_mut());
    Ok(response)
}

#[derive(Template)]
#[template(path = "interlude.html")]
struct InterludePage<'a> {
    page: &'a Page<'a>,
    interlude: &'a Interlude,
    carried: &'a [(String, String)],
    /// The page in whose place it is shown.
    back: &'a str,
}

/// A page whose forms stay on this site. Secrets or a question that a form has led to are shown in its place.
pub fn render(page: &Page, template: &impl Template) -> Result<Response> {
    let rendered = match page.visit.and_then(|visit| Some((&visit.arrival, visit.arrival.interlude.as_ref()?))) {
        Some((arrival, interlude)) => {
            InterludePage { page, interlude, carried: &arrival.carried, back: &arrival.location }.render()
        }
        None => template.render(),
    };
    html(page, rendered, "; form-action 'self'")
}

/// A page whose form ends at the app. Chrome applies `form-action` to every redirect that follows, the app's own
/// included, and those can lead anywhere. Such a page has no field for a secret.
pub fn render_leaving(page: &Page, template: &impl Template) -> Result<Response> {
    html(page, template.render(), "")
}

fn html(page: &Page, rendered: askama::Result<String>, more_policy: &str) -> Result<Response> {
    let mut response = respond(StatusCode::OK, "text/html; charset=utf-8", rendered.map_err(Error::internal)?);
    if let Some(refusal) = &page.refusal {
        *response.status_mut() = StatusCode::from_u16(refusal.status).map_err(Error::internal)?;
        response.headers_mut().extend(refusal.wait().map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait))));
    }
    let logo = assets::logo_origin(page.config).map(|origin| format!(" {origin}")).unwrap_or_default();
    let policy = format!("{}{logo}{more_policy}", page.policy());
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, policy.try_into().map_err(Error::internal)?);
    if page.framers.is_empty() {
        headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    }
    keep_private(headers);
    Ok(response)
}

/// A download that is named after its account.
pub fn attachment(handle: &Handle, extension: &str, media_type: &'static str, file: Body) -> Result<Response> {
    let mut response = respond(StatusCode::OK, media_type, file);
    let disposition = format!("attachment; filename=\"{handle}.{extension}\"");
    response.headers_mut().insert(header::CONTENT_DISPOSITION, disposition.try_into().map_err(Error::internal)?);
    keep_private(response.headers_mut());
    Ok(response)
}

pub fn keep_private(headers: &mut HeaderMap) {
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    page: &'a Page<'a>,
    may_retry: bool,
    /// The way back to the app.
    cancel: Option<String>,
}

pub fn error_page(call: &Call, error: &Error) -> Result<Response> {
    let page = &Page { refusal: Some(Refusal::new(call, error.clone().into())), ..Page::bare(call.app) };
    let will_pass = error.kind().is_server_fault() || error.kind() == Kind::RateLimitExceeded;
    let query = Form::parse(call.head.uri.query().unwrap_or_default().as_bytes());
    let request = Some(query.get("request")).filter(|id| will_pass && !id.is_empty());
    let cancel = request.map(|id| with("/oauth/cancel", "request", id));
    let mut response =
        render(page, &ErrorPage { page, may_retry: will_pass && call.head.method != Method::POST, cancel })?;
    response.headers_mut().extend(error.headers().clone());
    Ok(response)
}
