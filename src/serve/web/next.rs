//! What follows a form: where the browser goes, and what the page there then shows.

use serde::{Deserialize, Serialize};

use super::wording;
use crate::{
    base::{
        error::{Error, Kind, Result},
        runtime::unix_seconds,
    },
    serve::xrpc::Call,
};

/// Of the typed text that a result keeps.
const TYPED_MAX_BYTES: usize = 16 * 1024;

pub type FormResult = Result<Next, Problem>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Next {
    pub location: String,
    pub notice: Option<Notice>,
    pub refusal: Option<Refusal>,
    /// What was typed, or what a handler hands to the page.
    pub carried: Vec<(String, String)>,
    pub interlude: Option<Interlude>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    /// Otherwise something is still to happen.
    pub is_done: bool,
}

/// Shown in place of the page.
#[derive(Clone, Serialize, Deserialize)]
pub enum Interlude {
    /// What is not stored, and so can be shown only for now.
    Secrets { title: String, advice: String, secrets: Vec<String> },
    /// Whether to send the carried form to `action`.
    Question { action: String },
}

impl Next {
    pub fn to(location: impl Into<String>) -> Self {
        Self { location: location.into(), ..Self::default() }
    }

    /// To `page`, with the query of this request.
    pub fn back(call: &Call, page: &str) -> Self {
        Self::to(call.head.uri.query().map_or_else(|| page.into(), |query| format!("{page}?{query}")))
    }

    /// Reports what was done.
    pub fn say(self, text: impl Into<String>) -> Self {
        Self { notice: Some(Notice { text: text.into(), is_done: true }), ..self }
    }

    /// Reports what was not done, or not yet.
    pub fn note(self, text: impl Into<String>) -> Self {
        Self { notice: Some(Notice { text: text.into(), is_done: false }), ..self }
    }

    pub fn carry(mut self, name: &str, value: &str) -> Self {
        self.carried.push((name.into(), value.into()));
        self
    }

    pub fn reveal(self, title: &str, advice: &str, secrets: Vec<String>) -> Self {
        Self { interlude: Some(Interlude::Secrets { title: title.into(), advice: advice.into(), secrets }), ..self }
    }

    /// Empty if the field is not carried.
    pub fn get(&self, name: &str) -> &str {
        self.carried.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// Carries the fields of a form, but no password, and nothing that serves only one sending.
    pub(super) fn with_typed(mut self, body: &[u8]) -> Self {
        let mut room = TYPED_MAX_BYTES;
        for (name, value) in url::form_urlencoded::parse(body) {
            let is_dropped = name.contains("password")
                || ["current", "csrf", "ask", "ceremony", "credential", "verification"].contains(&&*name);
            if let Some(left) = room.checked_sub(name.len() + value.len() + 8).filter(|_| !is_dropped) {
                room = left;
                self = self.carry(&name, &value);
            }
        }
        self
    }

    /// Asks the carried form's `question`, and on a yes sends that form to where this request went.
    pub(super) fn asking(self, call: &Call) -> Self {
        let action = Self::back(call, call.head.uri.path()).location;
        Self { interlude: Some(Interlude::Question { action }), ..self }
    }

    pub fn refuse(self, call: &Call, problem: Problem) -> Self {
        Self { refusal: Some(Refusal::new(call, problem)), ..self }
    }

    pub(super) fn shows_anything(&self) -> bool {
        self.notice.is_some() || self.refusal.is_some() || self.interlude.is_some() || !self.carried.is_empty()
    }
}

/// An error that belongs beside one field, or above the form if `field` is empty.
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

/// A problem as a page shows it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub field: String,
    pub status: u16,
    reason: String,
    /// When a rate limit ends, in Unix seconds.
    until: Option<u64>,
}

impl Refusal {
    /// A fault of the server's own is logged, and not shown.
    pub fn new(call: &Call, Problem { field, error }: Problem) -> Self {
        call.refuses(&error);
        let wait = error.headers().get(http::header::RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
        let (reason, until) = match (error.kind(), wait) {
            (Kind::Internal, _) => {
                tracing::error!(request_id = %call.id, path = call.head.uri.path(), %error, "a page failed");
                ("Something went wrong on our side. Please try again.".into(), None)
            }
            (Kind::RateLimitExceeded, Some(wait)) => {
                (wording::limit(error.message()), Some(unix_seconds().saturating_add(wait)))
            }
            _ => (error.message().into(), None),
        };
        // A 401 would need a challenge for the browser's own dialog.
        let status = Some(error.kind().status().as_u16()).filter(|status| *status != 401).unwrap_or(400);
        Self { field: field.into(), status, reason, until }
    }

    /// In seconds from now, so that it is right after a reload too.
    pub fn wait(&self) -> Option<u64> {
        self.until.map(|until| until.saturating_sub(unix_seconds()))
    }

    pub fn message(&self) -> String {
        match self.wait() {
            None => self.reason.clone(),
            Some(0) => format!("{} You can try again now.", self.reason),
            Some(seconds) => format!("{} Try again in {}.", self.reason, wording::wait(seconds)),
        }
    }
}
