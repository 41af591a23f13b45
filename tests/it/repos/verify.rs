use super::{NOTE, fill, note};
use crate::{
    blobs::{self, content, publish},
    harness::{Pds, json},
};

/// Each changes one row or a few, with the words by which the report must know it.
const DAMAGE: [(&str, &str, &str); 19] = [
    ("repos", "UPDATE repos SET rev = rev + 1 WHERE id = 1", "head does not match"),
    ("repos", "UPDATE repos SET commit = set_byte(commit, 80, get_byte(commit, 80) # 1) WHERE id = 1", "signature"),
    ("repos", "DELETE FROM repos WHERE id = 1", "has no head"),
    ("repos", "UPDATE repos SET record_count = record_count + 1 WHERE id = 1", "record counter"),
    ("repos", "UPDATE repos SET used_blocks = used_blocks - 1 WHERE id = 1", "block counter"),
    ("repos", "UPDATE repos SET used_bytes = used_bytes + 1 WHERE id = 1", "byte counter"),
    ("records", "UPDATE records SET block = set_byte(block, 7, 0) WHERE path LIKE '%/k7'", "k7 does not match its CID"),
    ("records", "DELETE FROM records WHERE path LIKE '%/k7'", "do not make the signed tree"),
    ("records", "UPDATE records SET subject = 'x' WHERE path LIKE '%/k7'", "wrong subject"),
    ("nodes", "UPDATE nodes SET block = set_byte(block, 3, 0) WHERE repo_id = 1 AND layer = 1", "tree nodes"),
    ("nodes", "DELETE FROM nodes WHERE repo_id = 1 AND layer = 0", "tree nodes"),
    ("repo_collections", "DELETE FROM repo_collections", "list of collections"),
    ("commits", "DELETE FROM commits c USING repos r WHERE r.id = 1 AND c.rev = r.rev", "does not end at the head"),
    ("commits", "UPDATE commits SET rev = rev - 1 WHERE repo_id = 1", "has the wrong commit"),
    ("record_versions", "UPDATE record_versions SET block = set_byte(block, 7, 0)", "earlier version of"),
    ("record_versions", "UPDATE record_versions SET rev = 0", "cannot be rebuilt"),
    ("blob_refs", "DELETE FROM blob_refs", "blob references"),
    ("blob_usage", "UPDATE blob_usage SET bytes = bytes + 1", "blob counters"),
    ("blob_chunks", "UPDATE blob_chunks SET bytes = set_byte(bytes, 0, 0)", "do not match it"),
];

#[test]
fn verify_passes_an_intact_host_and_names_each_kind_of_damage() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    fill(&alice, 60);
    alice.put("k1", note("changed")).ok();
    alice.delete(NOTE, "k2").ok();
    let blob = publish(&alice, "picture", &content(1, 1000));
    alice.put("twice", blobs::note(&[&blob, &blob])).ok();
    blobs::upload(&alice, &content(2, 1000));
    let intact = json!({ "verified": 2, "failed": 0, "records": 61, "blobs": 2, "missingBlobs": 0, "damaged": [] });
    assert_eq!(pds.cli(&["repos", "verify", "--identity"]).ok(), intact);
    pds.cli(&["repos", "verify", "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"]).fails("Account not found");

    let sql = pds.sql();
    let finds = |words: &str| {
        let report = pds.cli(&["repos", "verify"]).fails("1 of 2 repositories are damaged").json();
        assert_eq!(report["damaged"][0]["did"], alice.did);
        assert!(report["damaged"][0]["problems"].to_string().contains(words), "no {words:?} in {report}");
    };
    for (table, damage, words) in DAMAGE {
        sql.execute(&format!("CREATE TEMPORARY TABLE kept AS TABLE {table}; {damage}"));
        finds(words);
        sql.execute(&format!("DELETE FROM {table}; INSERT INTO {table} TABLE kept; DROP TABLE kept"));
    }
    assert_eq!(pds.cli(&["repos", "verify"]).ok(), intact);

    sql.execute("DELETE FROM blob_chunks");
    finds("missing from their store");
    assert_eq!(pds.cli(&["repos", "verify", "--skip-blobs"]).ok()["verified"], 2);
    sql.execute("UPDATE blobs SET cited = NOT cited");
    finds("public blobs");
    sql.execute("UPDATE accounts SET signing_key = 'x' WHERE id = 1");
    finds("opens the signing key");
    assert_eq!(pds.cli(&["repos", "verify", &bob.did]).ok()["verified"], 1);
}
