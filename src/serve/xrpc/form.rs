//! Query strings and form bodies, which share one encoding.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Call, Input, input::refusal};
use crate::{
    base::error::{Error, Result},
    serve::http::RequestBody,
};

/// The fields as text, in their order, for the pages and OAuth.
#[derive(Default)]
pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Empty if the field is missing.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.0.iter().any(|field| field.0 == name && field.1 == value)
    }

    /// An empty field counts as missing.
    pub fn to<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_value(self.0.iter().filter(|(_, value)| !value.is_empty()).cloned().collect()).ok()
    }

    /// Refuses a name that is repeated.
    pub fn into_object(self) -> Result<Map<String, Value>> {
        let given = self.0.len();
        let object: Map<_, _> = self.0.into_iter().map(|(name, value)| (name, value.into())).collect();
        if object.len() == given { Ok(object) } else { Err(Error::invalid("A parameter is given twice")) }
    }
}

/// The query string of an XRPC method, read straight into numbers, booleans and text. A repeated parameter fills a `Vec`.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned> Params<T> {
    pub fn of(call: &Call) -> Result<T> {
        let query = &*without_empty_values(call.head.uri.query().unwrap_or_default());
        serde_html_form::from_str(query).map_err(|error| {
            // Tracking the path costs time, so only a refused request pays for it.
            let pairs = serde_html_form::Deserializer::from_bytes(query.as_bytes());
            let located = serde_path_to_error::deserialize::<_, T>(pairs).err();
            refusal("Invalid query parameters", located.map_or_else(|| error.to_string(), |error| error.to_string()))
        })
    }
}

/// Clients send `cursor=` for a first page, and the reference takes any empty parameter as absent.
fn without_empty_values(query: &str) -> std::borrow::Cow<'_, str> {
    let has_value = |pair: &&str| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty());
    if query.split('&').all(|pair| has_value(&pair)) {
        return query.into();
    }
    query.split('&').filter(has_value).collect::<Vec<_>>().join("&").into()
}

impl<T: DeserializeOwned> Input for Params<T> {
    async fn read(call: &Call, _: RequestBody) -> Result<Self> {
        Self::of(call).map(Self)
    }
}
