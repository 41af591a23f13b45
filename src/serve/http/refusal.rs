//! Errors for requests that never reach the dispatcher.

use http::{HeaderValue, StatusCode, header};
use tokio::io::AsyncWriteExt;

use super::{Response, respond, wire::Wire};
use crate::base::request_id::RequestId;

pub(super) struct Refusal {
    status: StatusCode,
    error: &'static str,
    message: &'static str,
}

impl Refusal {
    pub const FULL: Self = Self {
        status: StatusCode::SERVICE_UNAVAILABLE,
        error: "ServiceUnavailable",
        message: "The server has too many connections; try again shortly",
    };

    pub fn invalid(status: StatusCode, message: &'static str) -> Self {
        Self { status, error: "InvalidRequest", message }
    }

    fn json(&self) -> String {
        serde_json::json!({ "error": self.error, "message": self.message }).to_string()
    }

    pub fn response(&self) -> Response {
        let mut response = respond(self.status, "application/json", self.json());
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        RequestId::random().add_to(response.headers_mut());
        if self.status.is_server_error() {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }

    /// As the last reply of an HTTP/1.1 connection.
    pub fn text(&self) -> String {
        let (status, json) = (self.status, self.json());
        let mut text = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n", json.len());
        for (name, value) in self.response().headers() {
            text += &format!("{name}: {}\r\n", value.to_str().unwrap_or_default());
        }
        text + "\r\n" + &json
    }

    pub async fn send(self, mut wire: Wire) {
        if wire.write_all(self.text().as_bytes()).await.is_ok() {
            wire.close().await;
        }
    }
}
