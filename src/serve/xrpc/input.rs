//! What a handler's last argument can be.

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use protocol::json::Lenient;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::Call;
use crate::{
    base::error::{Error, Result},
    serve::http::{Decoder, RequestBody},
};

pub trait Input: Sized {
    fn read(call: &Call, body: RequestBody) -> impl Future<Output = Result<Self>>;
}

impl Input for () {
    async fn read(_: &Call, _: RequestBody) -> Result<()> {
        Ok(())
    }
}

/// The body as a stream, in whatever encoding the client used.
impl Input for RequestBody {
    async fn read(_: &Call, body: RequestBody) -> Result<Self> {
        Ok(body)
    }
}

/// The whole body, of any type, decompressed.
impl Input for Bytes {
    async fn read(call: &Call, body: RequestBody) -> Result<Self> {
        let Some(decoder) = Decoder::for_request(&call.head.headers)? else { return body.collect().await };
        Box::pin(decoder.collect(body, &call.app.decoding)).await
    }
}

impl Call {
    /// The body as a stream, decompressed.
    pub fn content(&self, body: RequestBody) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        Ok(match Decoder::for_request(&self.head.headers)? {
            Some(decoder) => decoder.decode(body, &self.app.decoding).boxed_local().left_stream(),
            None => body.into_stream().right_stream(),
        })
    }
}

/// A JSON body, not yet parsed, for a handler that borrows from it.
pub struct JsonText(pub Bytes, Lenient);

impl From<Bytes> for JsonText {
    fn from(text: Bytes) -> Self {
        Self(text, Lenient::default())
    }
}

impl JsonText {
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        // An endpoint whose fields are all optional may be called without a body.
        let text = if self.0.is_empty() { &b"{}"[..] } else { &self.0 };
        self.1.object(text).map_err(|error| {
            let text = self.1.text(text);
            if text.trim_ascii_start().first() != Some(&b'{') {
                return Error::invalid("The request body must be a JSON object");
            }
            let located =
                serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(text)).err();
            refusal("Invalid request body", located.map_or_else(|| error.to_string(), |error| error.to_string()))
        })
    }

    /// For a handler that keeps parts of the text as they are, which any client's parser must then be able to read.
    pub fn normalized(self) -> Self {
        codec::json::normalize(&self.0).map_or(self, |normal| Bytes::from(normal).into())
    }
}

impl Input for JsonText {
    async fn read(call: &Call, body: RequestBody) -> Result<Self> {
        let is_json = call.content_type().is_some_and(|kind| kind.eq_ignore_ascii_case("application/json"));
        if !is_json && body.length() != Some(0) {
            return Err(Error::invalid("The request's Content-Type must be application/json"));
        }
        Bytes::read(call, body).await.map(Self::from)
    }
}

/// A JSON object, as input or output.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> Input for Json<T> {
    async fn read(call: &Call, body: RequestBody) -> Result<Self> {
        JsonText::read(call, body).await?.parse().map(Self)
    }
}

/// Serde quotes the offending value, which may be huge.
pub(super) fn refusal(what: &str, why: String) -> Error {
    Error::invalid(format!("{what}: {}", &why[..why.floor_char_boundary(400)]))
}

/// A `limit` parameter from 1 to `MAX`. Mark its field `#[serde(default)]`.
#[derive(Clone, Copy)]
pub struct Limit<const DEFAULT: i64, const MAX: i64>(pub i64);

impl<const DEFAULT: i64, const MAX: i64> Default for Limit<DEFAULT, MAX> {
    fn default() -> Self {
        Self(DEFAULT)
    }
}

impl<'de, const DEFAULT: i64, const MAX: i64> Deserialize<'de> for Limit<DEFAULT, MAX> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let limit = i64::deserialize(input).ok().filter(|limit| (1..=MAX).contains(limit));
        limit.map(Self).ok_or_else(|| serde::de::Error::custom(format!("must be a whole number from 1 to {MAX}")))
    }
}

/// A `cursor` that marks a place among keys. Any text will do, as it does at the reference.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct Cursor(pub String);

impl From<String> for Cursor {
    fn from(text: String) -> Self {
        // PostgreSQL's text cannot hold NUL. No key holds the next character either, so that sorts the same.
        Self(if text.contains('\0') { text.replace('\0', "\u{1}") } else { text })
    }
}
