//! The name of one request, in its reply, the log and its trace.

use std::fmt;

use data_encoding::HEXLOWER;
use http::{HeaderMap, HeaderName, HeaderValue};

/// It is random, so that it tells nothing of the traffic, and never taken from a client, who could repeat another's.
#[derive(Clone, Copy)]
pub struct RequestId(u64);

impl RequestId {
    pub fn random() -> Self {
        Self(rand::random())
    }

    pub fn add_to(self, headers: &mut HeaderMap) {
        let mut digits = [0; 16];
        HEXLOWER.encode_mut(&self.0.to_be_bytes(), &mut digits);
        let value = HeaderValue::from_bytes(&digits).expect("digits are header text");
        headers.insert(const { HeaderName::from_static("x-request-id") }, value);
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
