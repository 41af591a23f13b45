//! One blob across the host.

use super::*;

#[test]
fn a_block_covers_every_owner_and_a_purge_empties_every_backend() {
    let mut host = Host::on("disk");
    let (alice, bob) = (host.pds.sign_up("alice.test"), host.pds.sign_up("bob.test"));
    let bytes = content(1, 1000);
    let blob = publish(&alice, "a", &bytes);
    let harmless = publish(&alice, "harmless", &content(2, 1000));
    host.pds.set("ATOLL_BLOB_STORAGE", "s3").restart();
    publish(&bob, "b", &bytes);
    host.pds.set("ATOLL_BLOB_STORAGE", "postgres").restart();
    let (pds, name) = (&host.pds, &cid(&blob));
    upload(&pds.sign_up("carol.test"), &bytes);
    assert_eq!(host.copies(&blob), ["postgres", "s3", "disk"]);

    let first = pds.cli(&["blobs", "owners", name, "--limit", "2"]).ok();
    let rest = pds.cli(&["blobs", "owners", name, "--cursor", &text(&first["cursor"])]).ok();
    let mut owners = [first, rest].map(|page| page["owners"].as_array().unwrap().clone()).concat();
    owners.sort_by_key(|owner| text(&owner["handle"]));
    assert_eq!(
        pluck(&json!(owners), "records"),
        [json!([format!("{NOTE}/a")]), json!([format!("{NOTE}/b")]), json!([])]
    );

    pds.cli(&["blobs", "block", name, "--note", "Case 12"]).ok();
    for owner in [&alice, &bob] {
        assert_hidden(pds, owner, &blob);
        owner.put("again", note(&[&blob])).fails(400, "BlobNotFound");
    }
    pds.sign_up("dave.test").upload(BINARY, &*bytes).fails(400, "InvalidRequest").mentions("taken down");
    assert_eq!(pds.cli(&["blobs", "blocked"]).ok()["blocked"][0]["note"], "Case 12");
    pds.cli(&["blobs", "unblock", name]).ok();
    assert_eq!(fetch(pds, &bob, &blob).bytes(), bytes);
    pds.cli(&["blobs", "unblock", name]).fails("not blocked");
    pds.cli(&["blobs", "block", crate::harness::OTHER_CID]).fails("record");

    let unseen = content(3, 1000);
    let unknown = Cid::raw_from_digest(protocol::crypto::sha256(&unseen)).to_string();
    pds.cli(&["blobs", "block", &unknown]).ok();
    alice.upload(BINARY, unseen).fails(400, "InvalidRequest");
    assert_eq!(pds.sql().count(&format!("blob_chunks WHERE cid = '{unknown}'")), 0);

    pds.cli(&["blobs", "purge", name]).fails("--yes");
    let backup = pds.sql();
    backup.execute(&format!("SELECT pg_advisory_lock({})", atoll::base::db::AdvisoryLock::BlobStores as i64));
    let held_off = pds.cli(&["blobs", "purge", name, "--yes"]);
    assert_eq!(held_off.fails("repeat").json()["owners"], 3);
    assert_eq!(host.copies(&blob).len(), 3);
    backup.execute("SELECT pg_advisory_unlock_all()");
    assert_eq!(pds.cli(&["blobs", "purge", name, "--yes"]).ok()["problems"], json!([]));
    assert_eq!(host.copies(&blob), [""; 0]);
    assert!(pds.cli(&["blobs", "owners", name]).ok()["block"]["purgedAt"].is_string());
    bob.upload(BINARY, bytes).fails(400, "InvalidRequest");
    assert_eq!(fetch(pds, &alice, &harmless).bytes().len(), 1000);
    assert_eq!(pds.cli(&["accounts", "show", "alice.test"]).ok()["blobs"]["count"], 1);
    assert_eq!(pds.sql().count("audit_log WHERE operation = 'atoll.blobs.purge' AND did IS NOT NULL"), 3);
    pds.cli(&["repos", "verify", "alice.test"]).succeeds();
}
