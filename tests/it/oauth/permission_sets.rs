//! Published Lexicons, as permission sets and as the schemas of records.

use codec::{Cid, car, cbor};
use protocol::crypto::SigningKey;

use super::stage::*;
use crate::{
    harness::*,
    identity::stage::{NameServer, new_key},
};

const SCHEMAS: &str = "com.atproto.lexicon.schema";
const SET: &str = "test.example.notes.authBasic";
const NOTE: &str = "test.example.notes.note";
const AUTHORITY: &str = "_lexicon.notes.example.test";

/// A server, and an account on it that speaks for `test.example.notes`.
fn with_publisher() -> (Pds, Account, NameServer) {
    let names = NameServer::start();
    let pds = Pds::builder().env("ATOLL_DNS_SERVERS", names.address).env("ATOLL_LEXICON_CACHE_TTL_SECONDS", 1).start();
    let publisher = pds.sign_up("publisher.test");
    names.set_txt(AUTHORITY, &["unrelated", &format!("did={}", publisher.did)]);
    (pds, publisher, names)
}

fn publish(publisher: &Account, id: &str, main: Value) {
    publisher.put(id, json!({ "$type": SCHEMAS, "lexicon": 1, "id": id, "defs": { "main": main } })).ok();
}

fn publish_set(publisher: &Account, entries: &[Value]) {
    let permissions: Vec<_> =
        entries.iter().map(|entry| merged(json!({ "type": "permission" }), entry.clone())).collect();
    publish(publisher, SET, json!({ "type": "permission-set", "title": "<i>Notes</i>", "permissions": permissions }));
}

#[test]
fn a_set_grants_only_within_its_namespace_and_is_expanded_anew_at_each_refresh() {
    let (mut pds, publisher, names) = with_publisher();
    let (_, mut surfer) = alice(&pds);
    publish_set(
        &publisher,
        &[
            json!({ "resource": "repo", "collection": [NOTE], "action": ["create"] }),
            json!({ "resource": "rpc", "lxm": ["test.example.notes.deep.list"], "inheritAud": true }),
            json!({ "resource": "rpc", "lxm": ["test.example.notes.search"], "aud": "*" }),
            json!({ "resource": "repo", "collection": ["test.example.notes.tag", "test.example.notesplus.tag"] }),
            json!({ "resource": "repo", "collection": ["*"] }),
            json!({ "resource": "repo", "collection": ["test.example.notes.pin"], "action": [] }),
            json!({ "resource": "repo", "collection": ["test.example.notes.draft"], "onlyOnSundays": true }),
            json!({ "resource": "rpc", "lxm": ["test.example.notes.send"], "aud": "did:web:a.test#view" }),
            json!({ "resource": "rpc", "lxm": ["test.example.notes.send"], "aud": "*", "inheritAud": true }),
            json!({ "resource": "blob", "accept": ["*/*"] }),
            json!({ "resource": "identity", "attr": "*" }),
        ],
    );
    let app = OauthApp::loopback(&pds, &format!("atproto include:{SET}?aud=did:web:a.test%23view"));
    app.ask(&mut surfer, json!({})).sees("&#60;i&#62;Notes").sees(SET).sees(NOTE).does_not_see("<i>");
    let mut tokens = Tokens::from(app.exchange(&surfer.consent().answer("code")));
    let expanded = format!(
        "atproto repo:{NOTE}?action=create rpc:test.example.notes.deep.list?aud=did:web:a.test%23view \
         rpc:test.example.notes.search?aud=*"
    );
    assert_eq!(tokens.scope, expanded);
    app.create(&tokens, NOTE).ok();
    app.create(&tokens, "test.example.notes.tag").fails(403, "ScopeMissingError");
    assert!(names.asked().iter().all(|name| name.starts_with(AUTHORITY)), "{:?}", names.asked());

    publish_set(&publisher, &[json!({ "resource": "repo", "collection": ["test.example.notes.tag"] })]);
    eventually("the new version", || {
        tokens = app.refresh(&tokens).into();
        tokens.scope != expanded
    });
    app.create(&tokens, "test.example.notes.tag").ok();
    app.create(&tokens, NOTE).fails(403, "ScopeMissingError");

    names.break_name(AUTHORITY);
    let asked = names.asked().len();
    eventually("an attempt to fetch it again", || {
        app.push(json!({})).expect(201);
        names.asked().len() > asked
    });
    pds.restart();
    app.push(json!({})).fails(400, "invalid_scope").mentions(SET);
    assert_eq!(Tokens::from(app.refresh(&tokens)).scope, tokens.scope);
}

/// The proof in `file`, under a new commit for `did`.
fn recommitted(file: &[u8], did: &str, key: &SigningKey) -> Vec<u8> {
    let blocks: Vec<_> = car::Reader::new(file).unwrap().map(Result::unwrap).collect();
    let root = blocks.iter().find_map(|(_, block)| cbor::Reader::new(block).field("data")?.link().ok()).unwrap();
    let encode = |signature: Option<&[u8]>| {
        let mut commit = Vec::new();
        let mut writer = cbor::Writer::new(&mut commit);
        writer.map(5 + usize::from(signature.is_some())).text("did").text(did).text("rev").text("3jzfcijpj2z2a");
        if let Some(signature) = signature {
            writer.text("sig").bytes(signature);
        }
        writer.text("data").link(&root).text("prev").null().text("version").int(3);
        commit
    };
    let (commit, mut out) = (encode(Some(&key.sign(&encode(None)))), Vec::new());
    car::write_header(&mut out, Some(&Cid::of_cbor(&commit)));
    for (cid, block) in [(Cid::of_cbor(&commit), &commit[..])].into_iter().chain(blocks) {
        car::write_block(&mut out, &cid, block);
    }
    out
}

#[test]
fn a_set_counts_only_with_a_proof_from_its_own_publisher() {
    let ((pds, publisher, names), mirror) = (with_publisher(), Service::start());
    let include = |name: &str| OauthApp::loopback(&pds, &format!("atproto include:{name}")).push(json!({}));
    publish_set(&publisher, &[]);
    publish(&publisher, NOTE, json!({ "type": "token" }));
    include(NOTE).fails(400, "invalid_scope").mentions("another kind");
    include("test.example.notes.authMissing").fails(400, "invalid_scope").mentions("does not prove");
    include("test.example.notes.deep.authBasic")
        .fails(400, "invalid_scope")
        .mentions("_lexicon.deep.notes.example.test");

    names.set_txt(AUTHORITY, &[&format!("did={}", mirror.did)]);
    let proof = pds
        .query("com.atproto.sync.getRecord", &[("did", &publisher.did), ("collection", SCHEMAS), ("rkey", SET)])
        .bytes();
    for (did, key, status) in
        [(&mirror.did, &new_key(), 400), (&publisher.did, &mirror.key, 400), (&mirror.did, &mirror.key, 201)]
    {
        let file = recommitted(&proof, did, key);
        mirror.answer(move |_| Reply::bytes(200, "application/vnd.ipld.car", file.clone()));
        include(SET).expect(status);
    }
}

#[test]
fn records_are_checked_against_published_schemas_only_where_the_operator_asks() {
    let (mut pds, publisher, _names) = with_publisher();
    let title = json!({ "type": "ref", "ref": "test.example.notes.title" });
    publish(
        &publisher,
        NOTE,
        json!({ "type": "record", "key": "any", "record": { "type": "object", "properties": { "title": title } } }),
    );
    publish(
        &publisher,
        "test.example.notes.title",
        json!({ "type": "object", "required": ["text"], "properties": { "text": { "type": "string" } } }),
    );
    let note = |text: Value| publisher.create(json!({ "$type": NOTE, "title": { "text": text } }));
    assert_eq!(note(json!(5)).ok()["validationStatus"], "unknown");

    pds.set("ATOLL_NETWORK_LEXICONS", true).restart();
    assert_eq!(note(json!("Groceries")).ok()["validationStatus"], "valid");
    note(json!(5)).fails(400, "InvalidRequest").mentions("text");
    note(json!(5)).with("validate", false).ok();
    let unpublished = publisher.create(json!({ "$type": "test.example.notes.other" }));
    assert_eq!(unpublished.ok()["validationStatus"], "unknown");
    unpublished.with("validate", true).fails(400, "InvalidRequest");
}
