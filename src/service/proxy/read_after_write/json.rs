//! JSON that is parsed only as deep as it is looked into. The rest is written back byte for byte.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Node<'a> {
    Unopened(&'a RawValue),
    Object(BTreeMap<&'a str, Node<'a>>),
    Array(Vec<Node<'a>>),
    Text(&'a str),
}

impl<'a> Node<'a> {
    pub fn object(json: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(json).ok().map(Self::Object)
    }

    pub fn from_fields<const N: usize>(fields: [(&'a str, Self); N]) -> Self {
        Self::Object(fields.into())
    }

    /// Picks fields out of a node that has not been opened.
    pub fn read<T: Deserialize<'a>>(&self) -> Option<T> {
        let Self::Unopened(raw) = self else { return None };
        serde_json::from_str(raw.get()).ok()
    }

    pub fn fields(&mut self) -> Option<&mut BTreeMap<&'a str, Self>> {
        if let Some(fields) = self.read() {
            *self = Self::Object(fields);
        }
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    pub fn items(&mut self) -> Option<&mut Vec<Self>> {
        if let Some(items) = self.read() {
            *self = Self::Array(items);
        }
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn get(&mut self, name: &str) -> Option<&mut Self> {
        self.fields()?.get_mut(name)
    }

    /// The string at the end of `path`.
    pub fn text(&mut self, path: &[&str]) -> Option<String> {
        path.iter().try_fold(self, |node, name| node.get(name))?.read()
    }

    /// `before` is the size of the text that this was parsed from.
    pub fn to_vec(&self, before: usize) -> Option<Vec<u8>> {
        let mut json = Vec::with_capacity(before + 4096);
        serde_json::to_writer(&mut json, self).ok().map(|()| json)
    }
}

impl<'de> Deserialize<'de> for Node<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(input).map(Self::Unopened)
    }
}

/// Edits every item. `edit` tells whether it changed one, or gives `None` for one that is malformed.
pub(super) fn any_changed<'a>(
    items: &mut [Node<'a>],
    mut edit: impl FnMut(&mut Node<'a>) -> Option<bool>,
) -> Option<bool> {
    items.iter_mut().try_fold(false, |changed, item| Some(edit(item)? || changed))
}
