//! JSON from clients, read as JavaScript and so the reference PDS reads it.

use std::sync::OnceLock;

use serde::{Deserialize, de::Error as _};

/// Holds the rewritten text of JSON that needed it, for the parsed value to borrow from.
#[derive(Default)]
pub struct Lenient(OnceLock<Option<String>>);

impl Lenient {
    /// Parses an object. Only one that fails pays for [`codec::json::normalize`]. Pass the same `json` every time.
    pub fn object<'a, T: Deserialize<'a>>(&'a self, json: &'a [u8]) -> serde_json::Result<T> {
        strict_object(json).or_else(|error| match self.0.get_or_init(|| codec::json::normalize(json).ok()) {
            Some(normal) => strict_object(normal.as_bytes()),
            None => Err(error),
        })
    }

    /// The text that the last error of `object` is about.
    pub fn text<'a>(&'a self, json: &'a [u8]) -> &'a [u8] {
        self.0.get().and_then(Option::as_ref).map_or(json, String::as_bytes)
    }
}

/// Serde would also fill a struct from an array.
fn strict_object<'a, T: Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<T> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(serde_json::Error::custom("it must be a JSON object"));
    }
    serde_json::from_slice(json)
}
