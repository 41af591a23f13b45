//! OpenTelemetry traces of requests and of what they wait for. A span holds no SQL, path, query or body.

mod export;

use std::{borrow::Cow, num::NonZero, sync::OnceLock};

use export::Exporter;
use http::{HeaderMap, StatusCode};
use protocol::headers::traceparent::TraceParent;

use crate::base::{config::traces::TraceSettings, runtime};

static EXPORTER: OnceLock<Exporter> = OnceLock::new();

tokio::task_local! {
    static CURRENT: Option<Parent>;
}

/// Until this is called, and if no collector is set, there are no spans.
pub fn start(settings: &'static TraceSettings) -> std::io::Result<()> {
    if let Some(endpoint) = &settings.endpoint {
        drop(EXPORTER.set(Exporter::start(settings, endpoint)?));
    }
    Ok(())
}

/// Gives the spans that are queued a moment to reach the collector.
pub async fn flush() {
    if let Some(exporter) = EXPORTER.get() {
        exporter.flush().await;
    }
}

/// A span, as its children name it.
#[derive(Clone, Copy)]
pub struct Parent {
    trace: u128,
    span: NonZero<u64>,
}

impl Parent {
    pub fn current() -> Option<Self> {
        EXPORTER.get()?;
        CURRENT.try_with(|parent| *parent).ok()?
    }
}

/// Makes the spans that `work` begins children of `parent`.
pub fn scope<F: Future>(parent: Option<Parent>, work: F) -> impl Future<Output = F::Output> {
    CURRENT.scope(parent, work)
}

/// With the numbers that OTLP gives them.
#[derive(Clone, Copy)]
enum Side {
    Server = 2,
    Client = 3,
}

enum Attribute {
    Text(String),
    Number(i64),
}

struct Record {
    own: Parent,
    parent: Option<NonZero<u64>>,
    side: Side,
    name: Cow<'static, str>,
    began_micros: u64,
    ended_micros: u64,
    has_failed: bool,
    attributes: Vec<(&'static str, Attribute)>,
}

/// It ends when it is dropped. Outside a trace it is empty, and its methods do nothing.
pub struct Span(Option<Box<Record>>);

impl Span {
    /// Continues the trace that the request names, or perhaps begins one.
    pub fn request(name: &'static str, headers: &HeaderMap) -> Self {
        let Some(exporter) = EXPORTER.get() else { return Self(None) };
        match headers.get("traceparent").and_then(|header| TraceParent::parse(header.to_str().ok()?)) {
            Some(TraceParent { trace, span, is_sampled: true }) => Self::begin(trace, Some(span), Side::Server, name),
            None if rand::random_bool(exporter.share) => Self::begin(rand::random(), None, Side::Server, name),
            _ => Self(None),
        }
    }

    /// A wait for another server.
    pub fn call(name: &'static str) -> Self {
        Parent::current().map_or(Self(None), |parent| Self::begin(parent.trace, Some(parent.span), Side::Client, name))
    }

    pub fn database(name: &'static str) -> Self {
        let mut span = Self::call(name);
        span.set("db.system.name", "postgresql");
        span
    }

    fn begin(trace: u128, parent: Option<NonZero<u64>>, side: Side, name: &'static str) -> Self {
        Self(Some(Box::new(Record {
            own: Parent { trace, span: NonZero::<u64>::MIN | rand::random::<u64>() },
            parent,
            side,
            name: name.into(),
            began_micros: runtime::unix_micros(),
            ended_micros: 0,
            has_failed: false,
            attributes: Vec::new(),
        })))
    }

    pub fn as_parent(&self) -> Option<Parent> {
        self.0.as_ref().map(|record| record.own)
    }

    pub fn rename(&mut self, name: &str) {
        if let Some(record) = &mut self.0 {
            record.name = name.to_owned().into();
        }
    }

    pub fn set(&mut self, key: &'static str, value: impl ToString) {
        if let Some(record) = &mut self.0 {
            record.attributes.push((key, Attribute::Text(value.to_string())));
        }
    }

    pub fn fail_if(&mut self, has_failed: bool) {
        if let Some(record) = &mut self.0 {
            record.has_failed |= has_failed;
        }
    }

    /// `None` means that no reply came.
    pub fn answered(&mut self, status: Option<StatusCode>) {
        self.fail_if(status.is_none_or(|status| status.is_server_error()));
        if let (Some(record), Some(status)) = (&mut self.0, status) {
            record.attributes.push(("http.response.status_code", Attribute::Number(status.as_u16().into())));
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(mut record) = self.0.take()
            && let Some(exporter) = EXPORTER.get()
        {
            record.ended_micros = runtime::unix_micros();
            exporter.queue(record);
        }
    }
}
