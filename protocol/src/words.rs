//! Enums whose variants each have a word, by which settings, JSON, tables and metrics know them.

/// What [`words!`](crate::words!) declares.
pub trait Words: Copy + 'static {
    /// Every variant with its word, in the order of the declaration.
    const WORDS: &'static [(&'static str, Self)];
}

/// Declares an enum with `ALL`, `as_str` and `from_word`, which is serialized as its word.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        $(#[$meta])*
        $vis enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant),+ }

        #[allow(dead_code, reason = "not every enum needs them all")]
        impl $name {
            pub const ALL: [Self; [$($word),+].len()] = [$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }

            pub fn from_word(word: &str) -> Option<Self> {
                Self::ALL.into_iter().find(|variant| variant.as_str() == word)
            }
        }

        impl $crate::Words for $name {
            const WORDS: &'static [(&'static str, Self)] = &[$(($word, Self::$variant)),+];
        }
    };
}
