//! The identifiers that are plain checked text. Cloning one shares its text.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use super::{SyntaxError, Tid, debug_and_serde_as_text, syntax_error};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $problem:ident, $normalize:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            /// Checks the syntax of `text` exactly as it is, without an allocation.
            pub fn check(text: &str) -> Result<(), SyntaxError> {
                $problem(text).map_or(Ok(()), |why| Err(syntax_error($what, why)))
            }

            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = SyntaxError;

            fn from_str(text: &str) -> Result<Self, SyntaxError> {
                let text = $normalize(text);
                let text: &str = text.as_ref();
                Self::check(text).map(|()| Self(text.into()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        debug_and_serde_as_text!($name);
    };
}

name! {
    /// A decentralized identifier, of any method: `did:plc:ewvi7nxzyoun6zhxrhs64oiz`.
    Did, "DID", did_problem, std::convert::identity
}
name! {
    /// An account's domain name. Parsing trims it and makes it lower case.
    Handle, "handle", handle_problem, |text: &str| text.trim().to_ascii_lowercase()
}
name! {
    /// The name of a schema, collection or method: `app.bsky.feed.post`.
    Nsid, "NSID", nsid_problem, std::convert::identity
}
name! {
    /// The name of a record within its collection.
    RecordKey, "record key", record_key_problem, std::convert::identity
}

impl Did {
    /// The method: `plc` in `did:plc:…`.
    pub fn method(&self) -> &str {
        self.parts().0
    }

    /// What follows the method.
    pub fn identifier(&self) -> &str {
        self.parts().1
    }

    fn parts(&self) -> (&str, &str) {
        self.0["did:".len()..].split_once(':').unwrap_or_default()
    }
}

impl Nsid {
    /// Everything before the last dot: `app.bsky.feed` in `app.bsky.feed.post`.
    pub fn authority(&self) -> &str {
        self.0.rsplit_once('.').unwrap_or_default().0
    }

    /// The last segment.
    pub fn name(&self) -> &str {
        self.0.rsplit_once('.').unwrap_or_default().1
    }
}

impl From<Tid> for RecordKey {
    fn from(tid: Tid) -> Self {
        Self(tid.text().as_str().into())
    }
}

/// The message of the first rule that does not hold. Later rules may rely on earlier ones.
macro_rules! first_broken {
    ($($rule:expr => $why:literal,)+) => {{
        $(if !$rule { return Some($why); })+
        None
    }};
}

fn did_problem(text: &str) -> Option<&'static str> {
    let (method, id) = text.strip_prefix("did:").and_then(|rest| rest.split_once(':')).unwrap_or_default();
    first_broken! {
        text.len() <= 2048 => "it is longer than 2048 characters",
        !method.is_empty() && !id.is_empty() => "it must look like did:method:identifier",
        method.bytes().all(|b| b.is_ascii_lowercase()) => "its method must be lower-case letters",
        alphanumeric_or(id, b"._:%-") => "it may hold only letters, digits and . _ : % -",
        !id.ends_with([':', '%']) => "it must not end with : or %",
    }
}

fn handle_problem(text: &str) -> Option<&'static str> {
    let (_, top_level) = text.rsplit_once('.').unwrap_or_default();
    first_broken! {
        text.len() <= 253 => "it is longer than 253 characters",
        !top_level.is_empty() => "it must be a domain name, such as alice.example.com",
        is_domain(text) => "each part must be 1 to 63 letters, digits or inner hyphens",
        starts_with_letter(top_level) => "its last part must start with a letter",
    }
}

fn nsid_problem(text: &str) -> Option<&'static str> {
    let (authority, name) = text.rsplit_once('.').unwrap_or_default();
    first_broken! {
        text.len() <= 317 => "it is longer than 317 characters",
        authority.contains('.') => "it needs at least three parts, such as com.example.thing",
        is_domain(authority) => "each part must be 1 to 63 letters, digits or inner hyphens",
        starts_with_letter(authority) => "it must start with a letter",
        name.len() <= 63 && starts_with_letter(name) && alphanumeric_or(name, b"") =>
            "its last part must be 1 to 63 letters or digits and start with a letter",
    }
}

fn record_key_problem(text: &str) -> Option<&'static str> {
    first_broken! {
        (1..=512).contains(&text.len()) => "it must have 1 to 512 characters",
        alphanumeric_or(text, b"._:~-") => "it may hold only letters, digits and . _ : ~ -",
        text != "." && text != ".." => "it must not be . or ..",
    }
}

fn is_domain(text: &str) -> bool {
    let is_label = |label: &[u8]| (1..=63).contains(&label.len()) && !matches!(label, [b'-', ..] | [.., b'-']);
    alphanumeric_or(text, b".-") && text.as_bytes().split(|&b| b == b'.').all(is_label)
}

#[inline]
fn alphanumeric_or(text: &str, others: &[u8]) -> bool {
    text.bytes().all(|b| b.is_ascii_alphanumeric() || others.contains(&b))
}

fn starts_with_letter(text: &str) -> bool {
    text.as_bytes().first().is_some_and(u8::is_ascii_alphabetic)
}
