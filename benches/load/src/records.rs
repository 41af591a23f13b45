//! Made-up records. The seeder of the large host includes this file too.

use std::iter::repeat_with;
use std::sync::LazyLock;

use codec::{Cid, Tid};

pub const POST: &str = "app.bsky.feed.post";
pub const PASSWORD: &str = "load generator password";
pub const SMALL_ACCOUNTS: usize = 64;
pub const SMALL_POSTS: usize = 1_000;
pub const LARGE_POSTS: usize = 100_000;
pub const CREATED_AT: &str = "2025-01-01T00:00:00.000Z";
const FIRST_POST_MICROS: u64 = 1_700_000_000_000_000;

/// What accounts write, in percent, in the order of a tree's keys.
pub const MIX: [(&str, usize); 4] =
    [("app.bsky.feed.like", 65), (POST, 10), ("app.bsky.feed.repost", 10), ("app.bsky.graph.follow", 15)];

/// The record key of an account's `n`th seeded record in a collection.
pub fn post_key(n: usize) -> Tid {
    let n = n as u64;
    Tid::new(FIRST_POST_MICROS + n * 10_000_000 + n * 7_919 % 1_000_000, (n % 32) as u16)
}

/// 20 to 240 random characters.
pub fn post_text() -> &'static str {
    static CHARACTERS: LazyLock<String> = LazyLock::new(|| repeat_with(fastrand::alphanumeric).take(1 << 22).collect());
    &CHARACTERS[fastrand::usize(..CHARACTERS.len() - 240)..][..fastrand::usize(20..=240)]
}

/// Appends a new post as JSON.
pub fn write_post(out: &mut String) {
    write_record(POST, out);
}

/// Appends a new record of one of the collections of `MIX`, as JSON.
pub fn write_record(collection: &str, out: &mut String) {
    out.extend([r#"{"$type":""#, collection, r#"","createdAt":""#, CREATED_AT]);
    match collection {
        POST => out.extend([r#"","text":""#, post_text(), r#""}"#]),
        "app.bsky.graph.follow" => out.extend([r#"","subject":""#, &any_did(), r#""}"#]),
        _ => {
            let (key, cid) = (post_key(fastrand::usize(..1 << 20)), Cid::of_cbor(&fastrand::u64(..).to_le_bytes()));
            out.extend([r#"","subject":{"uri":"at://"#, &any_did(), "/", POST, "/", &key.text()]);
            out.extend([r#"","cid":""#, &cid.text(), r#""}}"#]);
        }
    }
}

pub fn any_did() -> String {
    let digit = || char::from(b"abcdefghijklmnopqrstuvwxyz234567"[fastrand::usize(..32)]);
    "did:plc:".chars().chain(repeat_with(digit).take(24)).collect()
}
