mod retention;
mod stream;

use crate::harness::*;

/// Appends `count` events of `size` bytes that belong to no account, and returns the last sequence number.
pub fn pad(pds: &Pds, count: i32, size: usize) -> i64 {
    let mut body = Vec::new();
    codec::cbor::Writer::new(&mut body)
        .map(2)
        .text("did")
        .text("did:web:pad.test")
        .text("time")
        .text(&"t".repeat(size));
    let sql = pds.sql();
    let append = "SELECT append_events(array_fill(0::int8, ARRAY[$1::int]), array_fill(3::int2, ARRAY[$1]), array_fill($2::bytea, ARRAY[$1]))";
    sql.query(append, &[&count, &body]);
    sql.value("SELECT max(seq) FROM events", &[])
}

pub fn set_takedown(pds: &Pds, did: &str, applied: bool) {
    let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": did });
    let input = json!({ "subject": subject, "takedown": { "applied": applied } });
    pds.admin().procedure("com.atproto.admin.updateSubjectStatus", input).ok();
}

fn age(pds: &Pds, events: &str) {
    pds.sql().execute(&format!("UPDATE events SET created_at = now() - interval '8 days' WHERE {events}"));
}

#[track_caller]
fn expect_outdated(firehose: &mut Firehose) {
    let notice = firehose.next_frame();
    assert_eq!((&*notice.kind, &notice.body["name"]), ("#info", &json!("OutdatedCursor")));
}

#[track_caller]
fn next_seq(firehose: &mut Firehose) -> i64 {
    let frame = firehose.next_frame();
    frame.body["seq"].as_i64().unwrap_or_else(|| panic!("{}", frame.body))
}
