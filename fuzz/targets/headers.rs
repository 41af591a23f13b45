//! `Range`, `traceparent` and `Accept-Encoding` against the grammars of their specifications.
//!
//! An input is a header's fields, a line each. It is tried as each of the three.
#![no_main]

use std::sync::LazyLock;

use http::{HeaderMap, HeaderValue, header::ACCEPT_ENCODING};
use libfuzzer_sys::fuzz_target;
use protocol::headers::{
    accept_encoding::{Coding, keep_only},
    range::byte_range,
    traceparent::TraceParent,
};
use regex_lite::Regex;

const SEEDS: [&str; 8] = [
    "bytes=0-499",
    "Bytes= 9-",
    "bytes=-18446744073709551616",
    "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
    "fe-00000000000000000000000000000001-0000000000000001-02-later",
    "gzip, deflate, br, zstd",
    "zstd;q=0.5, X-GZIP ; Q=0.501\nidentity;q=0",
    "*;q=1.000,identity;q=0.9,br",
];

static RANGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)^bytes=\s*(\d*)-(\d*)\s*$").unwrap());
static PARENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]([0-9a-f])(-.*)?$").unwrap());
static OFFER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*([\w*-]*)\s*(?:;\s*q=(0(?:\.\d{0,3})?|1(?:\.0{0,3})?))?\s*$").unwrap());

fuzz_target!(init: fuzz::sow("headers", SEEDS), |input: &[u8]| {
    check(input);
});

fn check(input: &[u8]) -> Option<()> {
    let field = |line| Some((ACCEPT_ENCODING, HeaderValue::from_bytes(line).ok()?));
    let headers: HeaderMap = input.split(|&byte| byte == b'\n').map(field).collect::<Option<_>>()?;
    if let Ok(first) = headers[ACCEPT_ENCODING].to_str() {
        check_range(first);
        check_parent(first);
    }
    check_kept(&headers);
    check_choice(&headers)
}

fn check_range(header: &str) {
    let number = |digits: &str| (!digits.is_empty()).then(|| digits.parse().unwrap_or(u64::MAX));
    let ends = RANGE.captures(header).map(|parts| (number(&parts[1]), number(&parts[2])));
    for size in [0, 1, 10, 500, i64::MAX as u64] {
        let expected = match ends {
            Some((None, Some(suffix))) => Some((size - suffix.min(size), u64::MAX)),
            Some((Some(first), last)) => Some((first, last.unwrap_or(u64::MAX))).filter(|(first, last)| first <= last),
            _ => None,
        };
        let range = byte_range(header, size);
        assert_eq!(range.is_some(), expected.is_some());
        let Some((range, (first, last))) = range.zip(expected) else { continue };
        assert_eq!(range.is_empty(), first >= size);
        assert!(range.is_empty() || (range.start, range.end - 1) == (first, last.min(size - 1)));
    }
}

fn check_parent(header: &str) {
    let is_zero = |digits: &str| digits.bytes().all(|digit| digit == b'0');
    let expected = PARENT.captures(header).filter(|parts| {
        let has_extra_parts = &parts[1] == "00" && parts.get(5).is_some();
        !(&parts[1] == "ff" || has_extra_parts || is_zero(&parts[2]) || is_zero(&parts[3]))
    });
    assert_eq!(
        TraceParent::parse(header).map(|it| (format!("{:032x}{:016x}", it.trace, it.span), it.is_sampled)),
        expected.map(|parts| ([&parts[2], &parts[3]].concat(), "13579bdf".contains(&parts[4])))
    );
}

fn offers(headers: &HeaderMap) -> Vec<String> {
    let fields = headers.values().filter_map(|field| field.to_str().ok());
    fields.flat_map(|field| field.split(',')).map(|offer| offer.trim().to_ascii_lowercase()).collect()
}

/// Another service is offered what the client offered and this server can read, and nothing else.
fn check_kept(headers: &HeaderMap) {
    const READABLE: [&str; 3] = ["gzip", "br", "identity"];
    let mut expected = offers(headers);
    expected.retain(|offer| {
        let mut rests = READABLE.iter().filter_map(|name| offer.strip_prefix(name));
        rests.any(|rest| rest.is_empty() || rest.trim_start().starts_with(';'))
    });
    if expected.is_empty() {
        expected.push("identity".to_owned());
    }
    let mut kept = headers.clone();
    keep_only(&mut kept, &READABLE);
    assert!(kept.values().all(|field| field.to_str().is_ok()));
    assert_eq!(offers(&kept), expected);
}

/// A coding is used only if it was named. In a well-formed header, nothing that could be sent weighs more.
fn check_choice(headers: &HeaderMap) -> Option<()> {
    let (chosen, offers) = (Coding::asked_for(headers), offers(headers));
    let names = |coding| if coding == Coding::Zstd { &["zstd"][..] } else { &["gzip", "x-gzip", "*"] };
    let is_named = |name: &&str| offers.iter().any(|offer| offer.starts_with(name));
    assert!(chosen.is_none_or(|coding| names(coding).iter().any(is_named)));

    let offers: Vec<_> = offers.iter().map(|offer| OFFER.captures(offer)).collect::<Option<_>>()?;
    let thousandths = |names: &[&str]| {
        let offer = offers.iter().rfind(|offer| names.contains(&&offer[1]))?;
        format!("{:0<4}", offer.get(2).map_or("1", |weight| weight.as_str()).replace('.', "")).parse::<u16>().ok()
    };
    let any = thousandths(&["*"]);
    // Of equals, the last one wins.
    let choices = [
        (None, thousandths(&["identity"]).or(any)),
        (Some(Coding::Gzip), thousandths(&["gzip", "x-gzip"]).or(any)),
        (Some(Coding::Zstd), thousandths(&["zstd"])),
    ];
    let best = choices.into_iter().filter(|&(_, weight)| weight > Some(0)).max_by_key(|&(_, weight)| weight);
    assert_eq!(chosen, best.and_then(|(coding, _)| coding));
    Some(())
}
