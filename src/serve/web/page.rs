//! What every page is made of, and the headers that it is sent with.

use askama::Template;
use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::{Form, Visit, assets, paths::Section, wording::AppName};
use crate::{
    app::App,
    base::error::{Error, Kind, Result},
    serve::{
        http::{Response, respond},
        xrpc::Call,
    },
};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; base-uri 'none'; \
    frame-ancestors 'none'";

macro_rules! notices {
    ($($name:ident = $text:literal,)+) => {
        /// A message that survives a redirect. Only its name travels, so no link can put words on a page.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Notice { $($name),+ }

        impl Notice {
            fn named(name: &str) -> Option<Self> {
                match name { $(stringify!($name) => Some(Self::$name),)+ _ => None }
            }

            fn text(self) -> &'static str {
                match self { $(Self::$name => $text),+ }
            }
        }
    };
}

notices! {
    SignInAgain = "For your safety, please sign in again.",
    SignedOut = "You have signed out.",
    PasswordChanged = "Your password is changed, and every session has ended. Sign in with the new one.",
    HandleChanged = "Your handle is changed.",
    CodeSent = "We have emailed you a code.",
    EmailConfirmed = "Your email address is confirmed.",
    EmailChanged = "Your email address is changed. Please confirm it.",
    EmailedCodesOff = "Your email address is changed, so emailed sign-in codes are off. Confirm it to turn them on again.",
    FactorsChanged = "Your sign-in settings are saved.",
    Revoked = "Its access has ended.",
    Deactivated = "Your account is deactivated.",
    Activated = "Your account is active again.",
    Deleted = "Your account has been deleted.",
}

/// A refusal that the page shows beside one field, or above the form if `field` is empty.
pub struct Problem {
    field: &'static str,
    error: Error,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { field: "", error }
    }
}

pub trait Blame<T> {
    /// Puts a refusal beside `field`, unless its kind names another or the input was not at fault.
    fn at(self, field: &'static str) -> Result<T, Problem>;
}

impl<T> Blame<T> for Result<T> {
    fn at(self, field: &'static str) -> Result<T, Problem> {
        self.map_err(|error| match error.kind() {
            Kind::InvalidToken | Kind::ExpiredToken | Kind::TokenRequired => Problem {
                field: "code",
                error: error.kind().because("That code is wrong, has expired, or was used before."),
            },
            Kind::InvalidInviteCode => Problem { field: "invite", error },
            kind if matches!(kind.status().as_u16(), 400 | 401) => Problem { field, error },
            _ => error.into(),
        })
    }
}

/// What all templates share.
pub struct Page<'a> {
    pub brand: &'static str,
    /// Changes when the style sheet or a script does.
    pub assets: &'static str,
    pub sign_up_open: bool,
    pub csrf: String,
    /// The account that the page's forms act on, if any.
    pub owner: &'a str,
    /// The query that links and forms pass on, so that signing in leads back to where it began.
    pub onward: String,
    /// The app that asked.
    pub app: Option<String>,
    /// A form that is hidden until it is asked for.
    pub open: &'a str,
    pub notice: Option<&'static str>,
    pub problem: Option<Problem>,
    form: Option<&'a Form>,
}

impl<'a> Page<'a> {
    pub(super) fn bare(app: &App) -> Self {
        let config = app.config;
        Self {
            brand: config.oauth.brand_name.as_deref().unwrap_or(config.server.public_url.host()),
            assets: assets::version(config),
            sign_up_open: config.accounts.signup_enabled,
            csrf: String::new(),
            owner: "",
            onward: String::new(),
            app: None,
            open: "",
            notice: None,
            problem: None,
            form: None,
        }
    }

    pub fn error_at(&self, field: &str) -> Option<&str> {
        self.problem.as_ref().filter(|problem| problem.field == field).map(|problem| problem.error.message())
    }

    /// What was sent in a field, or else what it starts with.
    pub fn typed<'s>(&'s self, name: &str, initial: &'s str) -> &'s str {
        self.form.map(|form| form.get(name)).filter(|typed| !typed.is_empty()).unwrap_or(initial)
    }
}

impl Visit<'_> {
    /// A fault of the server's own is passed on instead, to be logged.
    pub fn page(&self, problem: Option<Problem>) -> Result<Page<'_>> {
        let problem = match problem {
            Some(problem) if problem.error.kind() == Kind::Internal => return Err(problem.error),
            problem => problem,
        };
        Ok(Page {
            csrf: self.csrf_token(),
            onward: self.onward(),
            app: self.request.as_ref().map(|request| AppName::of(&request.parameters.client_id).name),
            open: self.query.get("open"),
            notice: self.notice().map(Notice::text),
            problem,
            form: Some(&self.form),
            ..Page::bare(self.app)
        })
    }

    pub fn notice(&self) -> Option<Notice> {
        Notice::named(self.query.get("done"))
    }

    pub fn onward(&self) -> String {
        match (&self.request, Section::at(self.query.get("next"))) {
            (Some(request), _) => format!("?request={}", request.id),
            (None, Some(section)) => format!("?next={}", section.path()),
            (None, None) => String::new(),
        }
    }

    /// To another page of the same journey.
    pub fn go(&self, path: &str) -> Result<Response> {
        redirect(&format!("{path}{}", self.onward()))
    }
}

pub fn with_notice(location: &str, notice: Notice) -> String {
    format!("{location}{}done={notice:?}", if location.contains('?') { '&' } else { '?' })
}

pub fn redirect(location: &str) -> Result<Response> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::SEE_OTHER;
    response.headers_mut().insert(header::LOCATION, location.try_into().map_err(Error::internal)?);
    keep_private(response.headers_mut());
    Ok(response)
}

/// A page whose forms stay on this site.
pub fn render(page: &Page, template: &impl Template) -> Result<Response> {
    html(page, template, format!("{POLICY}; form-action 'self'"))
}

/// A page whose form ends at the app. Chrome applies `form-action` to every redirect that follows, the app's own
/// included, and those can lead anywhere. Such a page has no field for a secret.
pub fn render_leaving(page: &Page, template: &impl Template) -> Result<Response> {
    html(page, template, POLICY.into())
}

fn html(page: &Page, template: &impl Template, policy: String) -> Result<Response> {
    let mut response = respond(StatusCode::OK, "text/html; charset=utf-8", template.render().map_err(Error::internal)?);
    if let Some(Problem { error, .. }) = &page.problem {
        // A 401 would need a challenge for the browser's own dialog.
        let status = Some(error.kind().status()).filter(|status| *status != StatusCode::UNAUTHORIZED);
        *response.status_mut() = status.unwrap_or(StatusCode::BAD_REQUEST);
        response.headers_mut().extend(error.headers().clone());
    }
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, policy.try_into().map_err(Error::internal)?);
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    keep_private(headers);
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
    message: &'a str,
}

pub fn error_page(call: &Call, error: &Error) -> Result<Response> {
    let message = match error.kind() {
        Kind::Internal => {
            tracing::error!(path = call.head.uri.path(), %error, "a page failed");
            "Something went wrong on our side. Please try again."
        }
        _ => error.message(),
    };
    let page = &Page { problem: Some(error.clone().into()), ..Page::bare(call.app) };
    render(page, &ErrorPage { page, message })
}
