//! Sizes and times against plain arithmetic, and lists of accounts against a regular expression.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use protocol::operator::{list, units::Unit};
use regex_lite::Regex;

const SEEDS: [&str; 9] = [
    "18446744073709551615",
    "10GB",
    "1.5 MiB",
    "15 eib",
    "1h 30m",
    "2w7D",
    "86400s",
    "1M",
    "# Spam\r\n\"alice.test\",1\r\n 'did:plc:abc' ;x\n\no'neil@example.com\tx",
];
/// No setting allows a longer time.
const TEN_YEARS: u128 = 315_360_000;

static SIZE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^(\d{1,12})(?:\.(\d{1,6}))? ?(?:([kmgtpe])(i)?)?b$").unwrap());
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(\d{1,9})[wW] ?)?(?:(\d{1,9})[dD] ?)?(?:(\d{1,9})[hH] ?)?(?:(\d{1,9})m ?)?(?:(\d{1,9})[sS])?$")
        .unwrap()
});
static FIRST_COLUMN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^ *["']* *([^,;\t]*?) *["']* *(?:[,;\t]|$)"#).unwrap());

fuzz_target!(init: fuzz::sow("units_and_lists", SEEDS), |input: &[u8]| {
    if let Ok(text) = str::from_utf8(input) {
        check_bounds(text.trim());
        check_size(text.trim());
        check_time(text.trim());
        check_list(text);
    }
});

fn check_bounds(text: &str) {
    let range = 1..=86_400;
    for unit in [Unit::Things, Unit::Bytes, Unit::Seconds, Unit::Days] {
        let count = unit.count(text, None).ok();
        assert_eq!(unit.count(text, Some(&range)).ok(), count.filter(|count| range.contains(count)));
        assert!(text.parse().ok().is_none_or(|bare| count == Some(bare)));
    }
}

fn check_size(text: &str) -> Option<()> {
    let parts = SIZE.captures(text)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let power = if part(3).is_empty() { 0 } else { 1 + "kmgtpe".find(&part(3).to_lowercase()).unwrap() };
    let factor = if part(4).is_empty() { 1000_u128 } else { 1024 }.pow(power as u32);
    let (digits, scale) = ([part(1), part(2)].concat().parse::<u128>().unwrap(), 10_u128.pow(part(2).len() as u32));
    let nearest = u64::try_from((digits * factor + scale / 2) / scale).ok();
    assert_eq!(Unit::Bytes.count(text, None).ok(), nearest);
    Some(())
}

fn check_time(text: &str) -> Option<()> {
    let (seconds, days) = (Unit::Seconds.count(text, None).ok(), Unit::Days.count(text, None).ok());
    if text.ends_with(char::is_alphabetic) {
        assert_eq!(days.map(|days| days * 86_400), seconds.filter(|seconds| seconds % 86_400 == 0));
    }
    let parts = TIME.captures(text).filter(|_| !text.is_empty())?;
    let counts = parts.iter().skip(1).map(|count| count.map_or(0, |count| count.as_str().parse::<u128>().unwrap()));
    let expected: u128 = counts.zip([604_800, 86_400, 3600, 60, 1]).map(|(count, unit)| count * unit).sum();
    assert!(seconds.map_or(expected > TEN_YEARS, |seconds| u128::from(seconds) == expected));
    Some(())
}

fn check_list(text: &str) {
    let names = Vec::from_iter(list::names(text));
    assert!(names.iter().all(|name| *name == name.trim() && !name.contains(['\n', '\r', ',', ';', '\t'])));
    if !text.contains(|c: char| c.is_whitespace() && !" \t\r\n".contains(c)) {
        let columns =
            text.split(['\r', '\n']).map(|line| FIRST_COLUMN.captures(line).unwrap().get(1).unwrap().as_str());
        assert_eq!(names, Vec::from_iter(columns.filter(|name| !name.is_empty() && !name.starts_with('#'))));
    }
}
