//! `Range`, of which one range of bytes is understood.

use std::ops::Range;

/// The bytes that a `Range` header asks for, which may be none. A header that is not one range of bytes is ignored.
pub fn byte_range(header: &str, size: u64) -> Option<Range<u64>> {
    let (unit, range) = header.split_once('=')?;
    let number = |text: &str| {
        (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().unwrap_or(u64::MAX))
    };
    match range.trim().split_once('-').filter(|_| unit.eq_ignore_ascii_case("bytes"))? {
        ("", suffix) => Some(size.saturating_sub(number(suffix)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let first = number(first)?;
            let last = number(last)?;
            (first <= last).then(|| first..last.saturating_add(1).min(size))
        }
    }
}
