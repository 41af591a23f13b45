//! Sends spans to the collector as OTLP's JSON, from a thread of its own. No request ever waits for it.

use std::{
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use ureq::{
    Agent,
    tls::{Certificate, RootCerts, TlsConfig},
};
use url::Url;

use super::{Attribute, Record};
use crate::base::{config::traces::TraceSettings, error::Error, log, metrics};

const QUEUE_MAX: usize = 16_384;
const BATCH_MAX: usize = 1024;
/// How long spans gather after a batch that was not full.
const PAUSE: Duration = Duration::from_millis(250);
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

enum Message {
    Span(Box<Record>),
    /// It is dropped once all before it has been sent.
    Flush(oneshot::Sender<()>),
}

pub(super) struct Exporter {
    pub share: f64,
    sender: SyncSender<Message>,
}

impl Exporter {
    pub fn start(settings: &'static TraceSettings, endpoint: &Url) -> std::io::Result<Self> {
        let mut url = endpoint.clone();
        url.set_path(&format!("{}/v1/traces", endpoint.path().trim_end_matches('/')));
        let collector = Collector { settings, url, agent: agent() };
        let (sender, receiver) = sync_channel(QUEUE_MAX);
        std::thread::Builder::new().name("traces".into()).spawn(move || collector.serve(&receiver))?;
        Ok(Self { share: settings.share.0, sender })
    }

    pub fn queue(&self, record: Box<Record>) {
        if self.sender.try_send(Message::Span(record)).is_err() {
            count("dropped", 1);
        }
    }

    pub async fn flush(&self) {
        let (done, is_done) = oneshot::channel();
        if self.sender.try_send(Message::Flush(done)).is_ok() {
            drop(tokio::time::timeout(FLUSH_TIMEOUT, is_done).await);
        }
    }
}

fn agent() -> Agent {
    let authorities = rustls_native_certs::load_native_certs().certs;
    let authorities: Vec<_> = authorities.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&authorities))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config = Agent::config_builder().tls_config(tls.build()).timeout_global(Some(SEND_TIMEOUT));
    // The headers may hold a key, which is for the collector alone.
    config.proxy(None).max_redirects(0).build().into()
}

struct Collector {
    settings: &'static TraceSettings,
    url: Url,
    agent: Agent,
}

impl Collector {
    fn serve(&self, receiver: &Receiver<Message>) {
        while let Ok(first) = receiver.recv() {
            let (mut spans, mut flushes) = (Vec::new(), Vec::new());
            for message in std::iter::once(first).chain(receiver.try_iter()).take(BATCH_MAX) {
                match message {
                    Message::Span(record) => spans.push(span(&record)),
                    Message::Flush(done) => flushes.push(done),
                }
            }
            let length = spans.len();
            match self.send(spans) {
                Ok(()) => count("sent", length),
                Err(error) => {
                    count("failed", length);
                    log::sparingly("sending traces", &Error::internal(error));
                }
            }
            drop(flushes);
            if length < BATCH_MAX {
                std::thread::sleep(PAUSE);
            }
        }
    }

    fn send(&self, spans: Vec<Value>) -> Result<(), ureq::Error> {
        if spans.is_empty() {
            return Ok(());
        }
        let service = [("service.name", &*self.settings.service_name), ("service.version", env!("CARGO_PKG_VERSION"))];
        let service = service.map(|(key, text)| attribute(key, &Attribute::Text(text.to_owned())));
        let scopes = json!([{ "scope": { "name": "atoll" }, "spans": spans }]);
        let body = json!({ "resourceSpans": [{ "resource": { "attributes": service }, "scopeSpans": scopes }] });
        let request = self.agent.post(self.url.as_str()).content_type("application/json");
        let request =
            self.settings.headers.iter().fold(request, |request, header| request.header(&header.0, &header.1));
        let mut response = request.send(body.to_string())?;
        if !response.status().is_success() {
            return Err(ureq::Error::StatusCode(response.status().as_u16()));
        }
        // A connection is used again only once its reply has been read.
        response.body_mut().read_to_vec().map(drop)
    }
}

fn span(record: &Record) -> Value {
    json!({
        "traceId": format!("{:032x}", record.own.trace),
        "spanId": format!("{:016x}", record.own.span),
        "parentSpanId": record.parent.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
        "name": record.name,
        "kind": record.side as u8,
        "startTimeUnixNano": (record.began_micros * 1000).to_string(),
        "endTimeUnixNano": (record.ended_micros * 1000).to_string(),
        "attributes": record.attributes.iter().map(|(key, value)| attribute(key, value)).collect::<Vec<_>>(),
        "status": { "code": if record.has_failed { 2 } else { 0 } },
    })
}

fn attribute(key: &str, value: &Attribute) -> Value {
    match value {
        Attribute::Text(text) => json!({ "key": key, "value": { "stringValue": text } }),
        Attribute::Number(number) => json!({ "key": key, "value": { "intValue": number.to_string() } }),
    }
}

fn count(outcome: &str, spans: usize) {
    metrics::counters().trace_spans_total.with_label_values(&[outcome]).inc_by(spans as u64);
}
