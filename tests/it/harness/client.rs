//! An HTTP and XRPC client. Each request has its own connection, and no redirect is followed.

use std::fmt;
use std::sync::LazyLock;

use data_encoding::BASE64;
use http::{HeaderMap, HeaderName};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::TIMEOUT;

static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| agent(0));
static KEEPING_AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| agent(512));

fn agent(idle_connections: usize) -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    let config = config.ip_family(ureq::config::IpFamily::Ipv4Only).allow_non_standard_methods(true);
    let config = config.max_idle_connections(idle_connections).max_idle_connections_per_host(idle_connections);
    // The largest import is slow in a debug build. A global timeout would cost each request a thread for its look-up.
    let patience = Some(TIMEOUT * 4);
    let config = config.timeout_connect(patience).timeout_send_request(patience).timeout_send_body(patience);
    config.timeout_recv_response(patience).timeout_recv_body(patience).build().new_agent()
}

/// A server's address, and the headers to send with every request.
#[derive(Clone, Debug)]
pub struct Client {
    pub url: String,
    pub(super) headers: HeaderMap,
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), headers: HeaderMap::new() }
    }

    pub fn with_header(&self, name: &str, value: impl ToString) -> Self {
        let mut client = self.clone();
        client.headers.insert(HeaderName::try_from(name).unwrap(), value.to_string().try_into().unwrap());
        client
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", format!("Bearer {token}"))
    }

    pub fn with_basic(&self, user: &str, password: &str) -> Self {
        self.with_header("authorization", format!("Basic {}", BASE64.encode(format!("{user}:{password}").as_bytes())))
    }

    pub fn query(&self, nsid: &str, params: &[(&str, &str)]) -> Request {
        params.iter().fold(self.get(&format!("/xrpc/{nsid}")), |request, (name, value)| request.param(name, value))
    }

    /// `Value::Null` sends no body.
    pub fn procedure(&self, nsid: &str, input: Value) -> Request {
        let request = self.post(&format!("/xrpc/{nsid}"));
        if input.is_null() { request } else { request.json(input) }
    }

    pub fn get(&self, path: &str) -> Request {
        self.request("GET", path)
    }

    pub fn post(&self, path: &str) -> Request {
        self.request("POST", path)
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request { method: method.to_owned(), client: self.clone(), path: path.to_owned(), body: None }
    }
}

#[derive(Clone, Debug)]
#[must_use = "nothing is sent before `ok`, `fails`, `bytes` or `send`"]
pub struct Request {
    method: String,
    client: Client,
    path: String,
    body: Option<Vec<u8>>,
}

impl Request {
    /// Sets a header, replacing any of that name.
    pub fn header(self, name: &str, value: impl ToString) -> Self {
        Self { client: self.client.with_header(name, value), ..self }
    }

    /// Adds a header beside any of that name.
    pub fn append_header(mut self, name: &str, value: &str) -> Self {
        self.client.headers.append(HeaderName::try_from(name).unwrap(), value.try_into().unwrap());
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        Self { client: self.client.with_token(token), ..self }
    }

    pub fn param(mut self, name: &str, value: impl ToString) -> Self {
        self.path.push(if self.path.contains('?') { '&' } else { '?' });
        self.path += &Serializer::new(String::new()).append_pair(name, &value.to_string()).finish();
        self
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Some(body.into()), ..self.header("content-type", content_type) }
    }

    pub fn json(self, input: Value) -> Self {
        self.body("application/json", input.to_string())
    }

    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        self.body("application/x-www-form-urlencoded", Serializer::new(String::new()).extend_pairs(fields).finish())
    }

    /// Sets one field of the JSON body.
    pub fn with(self, field: &str, value: impl serde::Serialize) -> Self {
        let mut input: Value = self.body.as_ref().map(|body| serde_json::from_slice(body).unwrap()).unwrap_or_default();
        input[field] = serde_json::to_value(value).unwrap();
        self.json(input)
    }

    /// Expects 200, and gives the JSON (`Null` for an empty body).
    #[track_caller]
    pub fn ok(&self) -> Value {
        self.send().ok()
    }

    /// Expects 200, and gives the body.
    #[track_caller]
    pub fn bytes(&self) -> Vec<u8> {
        self.send().expect(200).body
    }

    #[track_caller]
    pub fn fails(&self, status: u16, error: &str) -> Response {
        self.send().fails(status, error)
    }

    #[track_caller]
    pub fn send(&self) -> Response {
        match self.try_send() {
            Ok(response) => response,
            Err(error) => panic!("{} {}: {error}", self.method, self.path),
        }
    }

    /// For another HTTP client to send. Its URI is only the path and query.
    pub fn into_http(self) -> http::Request<bytes::Bytes> {
        let request = http::Request::builder().method(&*self.method).uri(self.path);
        let mut request = request.body(self.body.unwrap_or_default().into()).unwrap();
        *request.headers_mut() = self.client.headers;
        request
    }

    /// For a server that may be gone.
    pub fn try_send(&self) -> Result<Response, ureq::Error> {
        self.send_by(&AGENT)
    }

    /// As `try_send`, on a connection that may have been used before. It is for making load.
    pub fn try_send_kept_alive(&self) -> Result<Response, ureq::Error> {
        self.send_by(&KEEPING_AGENT)
    }

    fn send_by(&self, agent: &ureq::Agent) -> Result<Response, ureq::Error> {
        let mut request =
            http::Request::builder().method(&*self.method).uri(format!("{}{}", self.client.url, self.path));
        if let Some(headers) = request.headers_mut() {
            headers.clone_from(&self.client.headers);
        }
        let (head, mut body) = match &self.body {
            None if !["POST", "PUT", "PATCH"].contains(&&*self.method) => agent.run(request.body(())?),
            body => agent.run(request.body(body.as_deref().unwrap_or_default())?),
        }?
        .into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_vec()?;
        let request = format!("{} {}", self.method, self.path);
        Ok(Response { request, status: head.status.as_u16(), headers: head.headers, body })
    }
}

#[derive(Clone)]
pub struct Response {
    request: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert!(self.status == status, "expected {status}: {self:?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        let response = self.expect(200);
        if response.body.is_empty() { Value::Null } else { response.json() }
    }

    #[track_caller]
    pub fn fails(self, status: u16, error: &str) -> Self {
        assert!(self.status == status && self.json()["error"] == error, "expected {status} {error}: {self:?}");
        self
    }

    /// Checks that the body names the cause.
    #[track_caller]
    pub fn mentions(self, words: &str) -> Self {
        assert!(self.text().contains(words), "expected {words:?}: {self:?}");
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self:?}"),
        }
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.300} answered {} {:.2000}", self.request, self.status, self.text())
    }
}
