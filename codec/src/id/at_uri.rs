//! Names of accounts and of what they hold.

use std::{fmt, str::FromStr};

use super::{Did, Handle, Nsid, RecordKey, SyntaxError, debug_and_serde_as_text, syntax_error};

/// An account, named by DID or by handle.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum AtIdentifier {
    Did(Did),
    Handle(Handle),
}

impl AtIdentifier {
    /// Checks the syntax of `text` exactly as it is, without an allocation.
    pub fn check(text: &str) -> Result<(), SyntaxError> {
        if text.starts_with("did:") { Did::check(text) } else { Handle::check(text) }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Did(did) => did.as_str(),
            Self::Handle(handle) => handle.as_str(),
        }
    }
}

impl From<Did> for AtIdentifier {
    fn from(did: Did) -> Self {
        Self::Did(did)
    }
}

impl From<Handle> for AtIdentifier {
    fn from(handle: Handle) -> Self {
        Self::Handle(handle)
    }
}

impl FromStr for AtIdentifier {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        if text.starts_with("did:") { text.parse().map(Self::Did) } else { text.parse().map(Self::Handle) }
    }
}

impl fmt::Display for AtIdentifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

debug_and_serde_as_text!(AtIdentifier);

/// `at://authority[/collection[/rkey]]`: an account, one of its collections or one of its records.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AtUri {
    text: Box<str>,
    authority: AtIdentifier,
    collection: Option<Nsid>,
    rkey: Option<RecordKey>,
}

impl AtUri {
    /// The URI of a record.
    pub fn new(did: &Did, collection: &Nsid, rkey: &RecordKey) -> Self {
        Self {
            text: ["at://", did.as_str(), "/", collection.as_str(), "/", rkey.as_str()].concat().into(),
            authority: did.clone().into(),
            collection: Some(collection.clone()),
            rkey: Some(rkey.clone()),
        }
    }

    /// Checks the syntax of `text` exactly as it is, without an allocation.
    pub fn check(text: &str) -> Result<(), SyntaxError> {
        let (authority, collection, rkey) = split(text)?;
        AtIdentifier::check(authority)?;
        collection.map_or(Ok(()), Nsid::check)?;
        rkey.map_or(Ok(()), RecordKey::check)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn authority(&self) -> &AtIdentifier {
        &self.authority
    }

    pub fn collection(&self) -> Option<&Nsid> {
        self.collection.as_ref()
    }

    pub fn rkey(&self) -> Option<&RecordKey> {
        self.rkey.as_ref()
    }
}

fn split(text: &str) -> Result<(&str, Option<&str>, Option<&str>), SyntaxError> {
    let mut parts =
        text.strip_prefix("at://").ok_or(syntax_error("AT URI", "it must start with at://"))?.splitn(3, '/');
    Ok((parts.next().unwrap_or_default(), parts.next(), parts.next()))
}

impl FromStr for AtUri {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let (authority, collection, rkey) = split(text)?;
        // Parsing a handle would trim it, and a URI holds no spaces.
        AtIdentifier::check(authority)?;
        Ok(Self {
            authority: authority.parse()?,
            collection: collection.map(str::parse).transpose()?,
            rkey: rkey.map(str::parse).transpose()?,
            text: text.into(),
        })
    }
}

impl fmt::Display for AtUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

debug_and_serde_as_text!(AtUri);
