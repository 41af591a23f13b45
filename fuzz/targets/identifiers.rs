//! Identifiers are accepted exactly when a regular expression or another library accepts them, and print as they came.
#![no_main]

use std::{fmt::Display, str::FromStr, sync::LazyLock};

use codec::{AtIdentifier, AtUri, Cid, Did, Handle, Nsid, RecordKey, Tid};
use libfuzzer_sys::fuzz_target;
use protocol::{
    crypto::{Curve, PublicKey, SigningKey},
    lexicon::Format,
};
use regex_lite::Regex;

fuzz_target!(init: fuzz::sow("identifiers", seeds()), |input: &[u8]| {
    check(&String::from_utf8_lossy(input));
    // Mutations of base32 seldom keep a CID's framing, so the input also serves as what follows its version.
    cids(&multibase::encode(multibase::Base::Base32Lower, [&[1], input].concat()));
});

static GRAMMARS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    let tail = "(?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?";
    [
        "did:[a-z]+:[a-zA-Z0-9._:%-]*[a-zA-Z0-9._-]",
        &format!(r"(?:[a-zA-Z0-9]{tail}\.)+[a-zA-Z]{tail}"),
        &format!(r"[a-zA-Z]{tail}(?:\.[a-zA-Z0-9]{tail})+\.[a-zA-Z][a-zA-Z0-9]{{0,62}}"),
        "[a-zA-Z0-9._:~-]+",
        "[2-7a-j][2-7a-z]{12}",
    ]
    .map(|pattern| Regex::new(&format!("^{pattern}$")).unwrap())
});

fn seeds() -> impl Iterator<Item = String> {
    let texts = "did:web:example.com%3A80 Alice.example.com com.example.fooBar 3kabcdefghij2 bafkqaaa bagaacaabaa \
        at://did:plc:abc/com.example.post/self at://a.test/a.b.c/d#/e 2024-02-29T23:59:59.123+01:30 \
        zh-cmn-Hant-TW-1996-u-co-x-a https://example.com/a?b";
    let key = SigningKey::from_secret(Curve::K256, &[1; 32]).unwrap().public().to_string();
    texts.split(' ').map(String::from).chain([Cid::of_cbor(b"").to_string(), format!("{}.a.b", "a".repeat(63)), key])
}

fn check(text: &str) {
    let [did, handle, nsid, rkey, tid] = &*GRAMMARS;
    let is_did = |text: &str| text.len() <= 2048 && did.is_match(text);
    let is_handle = |text: &str| text.len() <= 253 && handle.is_match(text);
    let is_nsid = |text: &str| text.len() <= 317 && nsid.is_match(text);
    let is_rkey = |text: &str| text.len() <= 512 && rkey.is_match(text) && text != "." && text != "..";
    let is_account = |text: &str| is_did(text) || is_handle(text);
    let is_at_uri = match text.split('/').collect::<Vec<_>>()[..] {
        ["at:", "", account] => is_account(account),
        ["at:", "", account, collection] => is_account(account) && is_nsid(collection),
        ["at:", "", account, collection, rkey] => is_account(account) && is_nsid(collection) && is_rkey(rkey),
        _ => false,
    };
    parses::<Did>(text, is_did(text), Format::Did);
    parses::<Nsid>(text, is_nsid(text), Format::Nsid);
    parses::<RecordKey>(text, is_rkey(text), Format::RecordKey);
    parses::<Tid>(text, tid.is_match(text), Format::Tid);
    parses::<AtUri>(text, is_at_uri, Format::AtUri);
    assert_eq!(AtIdentifier::check(text).is_ok(), is_account(text));
    let tidy = is_handle(text.trim()).then(|| text.trim().to_lowercase());
    assert_eq!(text.parse::<Handle>().ok().map(|handle| handle.to_string()), tidy);

    cids(text);
    if let Ok(key) = text.parse::<PublicKey>() {
        assert_eq!(key.to_string().parse(), Ok(key));
    }
    // `jiff` stops at nanoseconds, and its last instant is a day before ours.
    if Format::Datetime.allows(text) && text.len() <= 30 && !text.starts_with("9999-12-3") {
        text.parse::<jiff::Timestamp>().unwrap();
    }
    if Format::Language.allows(text) {
        let is_subtag = |tag: &str| (1..=8).contains(&tag.len()) && tag.bytes().all(|b| b.is_ascii_alphanumeric());
        assert!(text.split('-').all(is_subtag));
    }
    assert!(!Format::Uri.allows(text) || text.contains(':') && !text.contains(char::is_whitespace));
}

fn parses<T: FromStr + Display>(text: &str, is_valid: bool, format: Format) {
    assert_eq!(text.parse::<T>().ok().map(|value| value.to_string()).as_deref(), is_valid.then_some(text), "{format}");
    // In a record, an AT URI may have a fragment.
    assert!(format.allows(text) == is_valid || text.contains("#/"), "{format}");
}

fn cids(text: &str) {
    // The oracle has no room for a digest of more than 64 bytes.
    if !text.starts_with('b') || text.len() > 100 {
        return assert!(text.parse::<Cid>().is_err());
    }
    let theirs = ipld_core::cid::Cid::try_from(text).ok();
    let theirs = theirs.filter(|cid| cid.to_string() == text && (cid.codec() | cid.hash().code()) < 1 << 63);
    assert_eq!(Cid::is_any_v1(text), theirs.is_some());
    let ours =
        theirs.filter(|cid| matches!((cid.codec(), cid.hash().code(), cid.hash().size()), (0x55 | 0x71, 0x12, 32)));
    assert_eq!(text.parse::<Cid>().ok().map(|cid| cid.as_bytes().to_vec()), ours.map(|cid| cid.to_bytes()));
}
