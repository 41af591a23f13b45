//! Identifiers. A value of one of these types has passed its syntax check.

mod at_uri;
mod names;
mod tid;

use std::{fmt, marker::PhantomData, ops::Deref, str::FromStr};

pub use at_uri::{AtIdentifier, AtUri};
pub use names::{Did, Handle, Nsid, RecordKey};
pub use tid::Tid;

/// Text that is not a valid identifier. The message never repeats the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid {what}: {why}")]
pub struct SyntaxError {
    what: &'static str,
    why: &'static str,
}

pub(crate) const fn syntax_error(what: &'static str, why: &'static str) -> SyntaxError {
    SyntaxError { what, why }
}

/// Text of a fixed length, held on the stack.
#[derive(Clone, Copy)]
pub struct InlineStr<const N: usize>([u8; N]);

impl<const N: usize> InlineStr<N> {
    #[inline]
    pub(crate) fn from_ascii(text: [u8; N]) -> Self {
        assert!(text.is_ascii());
        Self(text)
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: the only constructor checks that the bytes are ASCII.
        unsafe { str::from_utf8_unchecked(&self.0) }
    }
}

impl<const N: usize> Deref for InlineStr<N> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

/// Deserializes any type from its text form, without copying the text first.
pub(crate) struct Parse<T>(pub(crate) PhantomData<T>);

impl<T: FromStr<Err = SyntaxError>> serde::de::Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Derives `Debug`, `Serialize` and `Deserialize` from `Display` and `FromStr`.
macro_rules! debug_and_serde_as_text {
    ($name:ident) => {
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::id::Parse(std::marker::PhantomData))
            }
        }
    };
}
pub(crate) use debug_and_serde_as_text;
