//! Sizes and times, as bare numbers or with units: `10GB`, `2 MiB`, `7d`, `1h 30m`.

use std::ops::RangeInclusive;

use jiff::{Span, SpanRelativeTo};

const SECONDS_IN_A_DAY: u64 = 86_400;

/// What a bare number counts.
#[derive(Clone, Copy)]
pub enum Unit {
    Things,
    Bytes,
    Seconds,
    Days,
}

impl Unit {
    /// A setting's name ends in its unit.
    pub fn of(name: &str) -> Option<Self> {
        match name.rsplit('_').next()? {
            "BYTES" => Some(Self::Bytes),
            "SECONDS" => Some(Self::Seconds),
            "DAYS" => Some(Self::Days),
            _ => None,
        }
    }

    /// How many of this unit `text` is. A refusal completes a sentence that starts with the setting's name.
    pub fn count(self, text: &str, range: Option<&RangeInclusive<u64>>) -> Result<u64, String> {
        let has_unit = text.ends_with(|c: char| c.is_ascii_alphabetic());
        let count = match self {
            Self::Bytes if has_unit => parse_size::parse_size(text).ok(),
            Self::Seconds if has_unit => seconds(text),
            Self::Days if has_unit => seconds(text).filter(|n| n % SECONDS_IN_A_DAY == 0).map(|n| n / SECONDS_IN_A_DAY),
            _ => text.parse().ok(),
        };
        count.filter(|count| range.is_none_or(|range| range.contains(count))).ok_or_else(|| self.expected(range))
    }

    fn expected(self, range: Option<&RangeInclusive<u64>>) -> String {
        let range = range.map(|range| format!(" from {} to {}", range.start(), range.end())).unwrap_or_default();
        let units = match self {
            Self::Things => "",
            Self::Bytes => " (bytes), or such a size with a unit, as in 10GB or 2 MiB",
            Self::Seconds => " (seconds), or such a time in s, m, h, d or w, as in 90m or 7d",
            Self::Days => " (days), or such a time in d or w, as in 7d",
        };
        format!("must be a whole number{range}{units}")
    }
}

fn seconds(text: &str) -> Option<u64> {
    // Some programs take `1M` for a month and others for a minute.
    if text.split(|c: char| !c.is_ascii_alphabetic()).any(|unit| unit == "M") {
        return None;
    }
    let span: Span = text.to_ascii_lowercase().parse().ok()?;
    let time = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    time.as_secs().try_into().ok().filter(|_| time.subsec_nanos() == 0)
}
