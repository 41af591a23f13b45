//! What the vectors leave out, and the messages that clients see.

use codec::{Cid, Nsid};
use protocol::lexicon::{Catalog, Document, Format, Lexicons, Status};
use serde_json::{Value, json};

use super::validate;

const TID: &str = "3kznmn7xqxl22";

fn check_post(fields: Value) -> Result<Status, String> {
    let mut post = json!({ "$type": "app.bsky.feed.post", "text": "", "createdAt": "2025-01-01T00:00:00Z" });
    post.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    validate(&Catalog::default(), TID, &post)
}

fn images(mime_type: &str, size: u64) -> Value {
    let blob = json!({ "$type": "blob", "ref": { "$link": Cid::of_raw(b"") }, "mimeType": mime_type, "size": size });
    json!({ "embed": { "$type": "app.bsky.embed.images", "images": [{ "alt": "", "image": blob }] } })
}

fn document(id: &str, defs: Value) -> Document {
    json!({ "lexicon": 1, "id": id, "defs": defs }).to_string().parse().unwrap()
}

#[test]
fn a_refusal_names_the_field_and_the_rule() {
    for (fields, problem) in [
        (json!({ "text": 7 }), "record.text must be a string"),
        (json!({ "langs": ["en", "english!"] }), "record.langs[1] must be a language tag"),
        (json!({ "reply": {} }), "record.reply must have the property \"root\""),
        (json!({ "embed": { "images": [] } }), "record.embed must have the property \"$type\""),
        (images("text/html", 1), "record.embed.images[0].image must be a blob of a type in [\"image/*\"]"),
        (images("image/png", 1 << 30), "record.embed.images[0].image must be a blob of at most"),
    ] {
        let message = check_post(fields).unwrap_err();
        assert!(message.starts_with(&format!("Invalid app.bsky.feed.post record: {problem}")), "{message}");
    }
    assert_eq!(check_post(images("image/png", 1)), Ok(Status::Valid));
}

#[test]
fn text_is_limited_in_graphemes_and_in_bytes() {
    let text = |unit: &str, times| check_post(json!({ "text": unit.repeat(times) }));
    let family = "👨‍👩‍👧‍👧";
    for (unit, times) in [("x", 300), ("e\u{301}", 300), ("\r\n", 300), (family, 120)] {
        assert_eq!(text(unit, times), Ok(Status::Valid), "{unit:?}");
    }
    assert!(text("x", 301).unwrap_err().ends_with("at most 300 graphemes"));
    assert!(text("e\u{301}", 301).unwrap_err().ends_with("at most 300 graphemes"));
    assert!(text(family, 200).unwrap_err().ends_with("at most 3000 bytes"));
}

#[test]
fn formats_hold_at_their_edges() {
    for (format, good, bad) in [
        (Format::Datetime, "2024-02-29T00:00:00Z", "2023-02-29T00:00:00Z"),
        (Format::Datetime, "9999-12-31T23:00:00-00:59", "9999-12-31T23:00:00-01:00"),
        (Format::AtUri, "at://alice.test/a.b.c/key#/text", "at://alice.test/a.b.c/key?query"),
        (Format::Cid, "bafkqaaa", "bafyreinotacid"),
        (Format::Language, "en-GB-oed", "en-a"),
        (Format::Language, "x-a", ""),
        (Format::Handle, "Alice.Test", " alice.test"),
    ] {
        assert!(format.allows(good) && !format.allows(bad), "{good} {bad}");
    }
}

#[test]
fn record_keys_follow_their_collection() {
    let none = Catalog::default();
    for (record, good, bad, rule) in [
        (json!({ "$type": "app.bsky.actor.profile" }), "self", TID, "\"self\""),
        (json!({ "$type": "com.atproto.lexicon.schema", "lexicon": 1 }), "a.b.c", "self", "an NSID"),
        (json!({ "$type": "site.standard.graph.subscription", "publication": "at://a.test" }), TID, "self", "a TID"),
    ] {
        assert_eq!(validate(&none, good, &record), Ok(Status::Valid));
        assert!(validate(&none, bad, &record).unwrap_err().ends_with(&format!("it must be {rule}")));
    }
}

#[test]
fn the_bundle_defines_all_that_its_records_refer_to() {
    let bundle: Value = serde_json::from_str(include_str!("../../../protocol/src/lexicon/bundle.json")).unwrap();
    let lexicons = Lexicons::bundled();
    let ids = bundle["documents"].as_array().unwrap().iter().map(|document| document["id"].as_str().unwrap());
    let types: Vec<Nsid> = ids.map(|id| id.parse().unwrap()).filter(|id| lexicons.knows(id)).collect();
    assert!(types.len() >= 27);
    types.iter().for_each(|id| assert!(lexicons.missing(&Catalog::default(), id).is_empty(), "{id}"));
}

#[test]
fn extra_schemas_are_asked_for_until_none_is_missing() {
    let lexicons = Lexicons::bundled();
    let mut extra = Catalog::default();
    let missing = |extra: &Catalog| Vec::from_iter(lexicons.missing(extra, &"com.example.tree".parse().unwrap()));
    let tree = json!({ "$type": "com.example.tree", "branch": { "colour": "com.example.defs#green" } });
    assert_eq!(missing(&extra), ["com.example.tree".parse().unwrap()]);
    assert_eq!(validate(&extra, "a", &tree), Ok(Status::Unknown));

    let branching = json!({ "type": "object", "properties": {
        "branch": { "type": "ref", "ref": "#main" },
        "colour": { "type": "ref", "ref": "com.example.defs#green" },
        "about": { "type": "ref", "ref": "com.atproto.repo.strongRef" },
    } });
    extra.add(document("com.example.tree", json!({ "main": { "type": "record", "key": "any", "record": branching } })));
    assert_eq!(missing(&extra), ["com.example.defs".parse().unwrap()]);
    assert!(validate(&extra, "a", &tree).unwrap_err().ends_with("com.example.defs#green is unknown"));

    extra.add(document("com.example.defs", json!({ "green": { "type": "token" } })));
    assert_eq!(missing(&extra), []);
    assert_eq!(validate(&extra, "a", &tree), Ok(Status::Valid));
    assert!(validate(&extra, "a", &json!({ "$type": "com.example.tree", "colour": "red" })).is_err());
}

#[test]
fn extra_schemas_never_replace_bundled_ones() {
    let lax = json!({ "main": { "type": "record", "key": "any", "record": { "type": "object" } } });
    let extra = Catalog::from_iter([document("app.bsky.feed.post", lax)]);
    assert!(validate(&extra, TID, &json!({ "$type": "app.bsky.feed.post" })).is_err());
}
