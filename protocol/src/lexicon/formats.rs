//! The formats that a schema may ask of a string.

use std::{fmt, iter::Peekable, ops::RangeInclusive};

use codec::{AtIdentifier, AtUri, Cid, Did, Handle, Nsid, RecordKey, Tid};
use serde::Deserialize;
use smallvec::SmallVec;

const URI_MAX: usize = 8192;
const DATETIME_MAX: usize = 64;
const LANGUAGE_MAX: usize = 128;

/// The tags from before RFC 4646 that its grammar does not produce.
const IRREGULAR_LANGUAGES: &str = "en-GB-oed i-ami i-bnn i-default i-enochian i-hak i-klingon i-lux i-mingo i-navajo \
    i-pwn i-tao i-tay i-tsu sgn-BE-FR sgn-BE-NL sgn-CH-DE";

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    AtIdentifier,
    AtUri,
    Cid,
    Datetime,
    Did,
    Handle,
    Language,
    Nsid,
    RecordKey,
    Tid,
    Uri,
}

impl Format {
    pub fn allows(self, text: &str) -> bool {
        match self {
            Self::AtIdentifier => AtIdentifier::check(text).is_ok(),
            Self::AtUri => is_at_uri(text),
            Self::Cid => is_cid(text),
            Self::Datetime => datetime(text.as_bytes()).is_some(),
            Self::Did => Did::check(text).is_ok(),
            Self::Handle => Handle::check(text).is_ok(),
            Self::Language => is_language(text) || IRREGULAR_LANGUAGES.split(' ').any(|tag| tag == text),
            Self::Nsid => Nsid::check(text).is_ok(),
            Self::RecordKey => RecordKey::check(text).is_ok(),
            Self::Tid => text.parse::<Tid>().is_ok(),
            Self::Uri => is_uri(text),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtIdentifier => "a DID or a handle",
            Self::AtUri => "an AT URI",
            Self::Cid => "a CID",
            Self::Datetime => "a datetime with a time zone, such as 1985-04-12T23:20:50.123Z",
            Self::Did => "a DID",
            Self::Handle => "a handle",
            Self::Language => "a language tag, such as pt-BR",
            Self::Nsid => "an NSID",
            Self::RecordKey => "a record key",
            Self::Tid => "a TID",
            Self::Uri => "a URI",
        })
    }
}

fn alphanumeric_or(text: &str, others: &[u8]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
}

/// A fragment points into the record.
fn is_at_uri(text: &str) -> bool {
    let (uri, pointer) = text.split_once("#/").unwrap_or((text, ""));
    text.len() <= URI_MAX && AtUri::check(uri).is_ok() && alphanumeric_or(pointer, b"._~:@!$&'()*+,;=%[]/-")
}

/// Base32, which is what the network uses, is parsed. The other multibase encodings only have to look right.
fn is_cid(text: &str) -> bool {
    let other_base = text.starts_with(['7', '9', 'f', 'F', 'B', 'k', 'K', 'z', 'm', 'M']);
    Cid::is_any_v1(text) || other_base && (8..=256).contains(&text.len()) && alphanumeric_or(text, b"+/=")
}

fn is_uri(text: &str) -> bool {
    let (scheme, rest) = text.split_once(':').unwrap_or_default();
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    text.len() <= URI_MAX
        && scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && alphanumeric_or(scheme, b"+.-")
        && rest.starts_with(|first| first != '/')
        && !rest.contains(char::is_whitespace)
}

/// What RFC 3339 and ISO 8601 have in common, for an instant in the years 0 to 9999.
fn datetime(text: &[u8]) -> Option<()> {
    let (fixed, rest) = text.split_first_chunk::<19>().filter(|_| text.len() <= DATETIME_MAX)?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _] = fixed else { return None };
    let year = number(&fixed[..4], 9999)?;
    let month = number(&fixed[5..7], 12)?;
    let day = number(&fixed[8..10], 31)?;
    jiff::civil::Date::new(year, month as i8, day as i8).ok()?;
    let minutes = |clock: &[u8]| Some(number(&clock[..2], 23)? * 60 + number(&clock[3..5], 59)?);
    number(&fixed[17..], 59)?;

    let zone = match rest {
        [b'.', b'0'..=b'9', more @ ..] => &more[more.iter().take_while(|byte| byte.is_ascii_digit()).count()..],
        _ => rest,
    };
    let offset = match zone {
        [b'Z'] => 0,
        [b'+', _, _, b':', _, _] => minutes(&zone[1..])?,
        [b'-', _, _, b':', _, _] => -minutes(&zone[1..]).filter(|&minutes| minutes != 0)?,
        _ => return None,
    };
    let utc = minutes(&fixed[11..])? - offset;
    (!matches!((year, month, day, utc), (0, 1, 1, ..0) | (9999, 12, 31, 1440..))).then_some(())
}

/// Up to four digits.
fn number(digits: &[u8], most: i16) -> Option<i16> {
    let push = |number: i16, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i16::from(digit - b'0'));
    digits.iter().try_fold(0, push).filter(|&number| number <= most)
}

/// The grammar of RFC 5646, for a language of two or three lower-case letters and with no subtag repeated.
fn is_language(text: &str) -> bool {
    if text.len() > LANGUAGE_MAX || !alphanumeric_or(text, b"-") {
        return false;
    }
    let mut subtags = Subtags(text.split('-').peekable());
    let is_private = |subtag: &str| subtag.eq_ignore_ascii_case("x");
    if subtags.take(|subtag| made_of(subtag, 2..=3, u8::is_ascii_lowercase)).is_some() {
        let _extended_languages = (0..3).map_while(|_| subtags.take(|subtag| letters(subtag, 3))).count();
        let _script = subtags.take(|subtag| letters(subtag, 4));
        let _region = subtags.take(|subtag| letters(subtag, 2) || made_of(subtag, 3..=3, u8::is_ascii_digit));

        let mut seen = SmallVec::<[&str; 4]>::new();
        let is_new = |seen: &[&str], subtag: &str| !seen.iter().any(|earlier| earlier.eq_ignore_ascii_case(subtag));
        while let Some(variant) = subtags.take(|subtag| is_variant(subtag) && is_new(&seen, subtag)) {
            seen.push(variant);
        }
        while let Some(extension) =
            subtags.take(|subtag| subtag.len() == 1 && !is_private(subtag) && is_new(&seen, subtag))
        {
            seen.push(extension);
            if !subtags.take_run(2..=8) {
                return false;
            }
        }
    }
    (subtags.take(is_private).is_none() || subtags.take_run(1..=8)) && subtags.0.next().is_none()
}

struct Subtags<'a>(Peekable<std::str::Split<'a, char>>);

impl<'a> Subtags<'a> {
    fn take(&mut self, wanted: impl FnOnce(&str) -> bool) -> Option<&'a str> {
        self.0.next_if(|subtag| wanted(subtag))
    }

    /// Takes subtags for as long as they have such a length, and says whether there was one.
    fn take_run(&mut self, len: RangeInclusive<usize>) -> bool {
        std::iter::from_fn(|| self.take(|subtag| len.contains(&subtag.len()))).count() > 0
    }
}

fn is_variant(subtag: &str) -> bool {
    matches!(subtag.as_bytes(), [b'0'..=b'9', _, _, _]) || (5..=8).contains(&subtag.len())
}

fn letters(subtag: &str, len: usize) -> bool {
    made_of(subtag, len..=len, u8::is_ascii_alphabetic)
}

fn made_of(subtag: &str, len: RangeInclusive<usize>, class: fn(&u8) -> bool) -> bool {
    len.contains(&subtag.len()) && subtag.as_bytes().iter().all(class)
}
