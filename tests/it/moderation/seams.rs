//! What moderators have hidden stays hidden in the owner's own tools, and what they need to know reaches them.

use atoll::recovery::rewind::{self, Mode};

use crate::{
    blobs::{NOTE, cid, content, publish},
    harness::*,
    repos::import::{archive, blocks, import},
    takeover::reference::take_down,
};

fn rev(account: &Account) -> String {
    text(&account.query("com.atproto.sync.getLatestCommit", &[("did", &account.did)]).ok()["rev"])
}

#[test]
fn an_undo_brings_back_only_the_owners_own_blobs() {
    let pds = Pds::builder().env("ATOLL_BLOB_DELETE_DELAY_SECONDS", 3600).start();
    let [alice, banned, thief] = ["alice", "banned", "thief"].map(|name| pds.sign_up(&format!("{name}.test")));
    let blobs = [(&alice, 1), (&banned, 2), (&thief, 3)].map(|(owner, n)| publish(owner, "file", &content(n, 100)));
    alice.delete(NOTE, "file").ok();
    pds.cli(&["accounts", "takedown", &banned.did]).ok();
    let record = codec::json::to_cbor(&json!({ "files": blobs }).to_string()).unwrap();
    import(&thief, archive(&blocks(&[(format!("{NOTE}/loot"), record)].into()))).ok();
    let before = rev(&thief).parse().unwrap();
    thief.delete(NOTE, "loot").ok();

    let (app, did, owner) = (pds.app(), thief.did.parse().unwrap(), atoll::store::account::Requester::Owner);
    let preview = RUNTIME.block_on(rewind::rewind(app, &did, before, Mode::DryRun, owner, None, |_| {})).unwrap();
    assert_eq!(preview.missing_blobs, [cid(&blobs[0]), cid(&blobs[1])].into());
}

#[test]
fn a_rewind_does_not_put_a_taken_down_record_over_a_new_one() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let banned = alice.put("self", json!({ "$type": NOTE, "text": "banned" })).ok();
    let before = rev(&alice);
    take_down(&pds, json!({ "$type": "com.atproto.repo.strongRef", "uri": banned["uri"], "cid": banned["cid"] }), true);
    alice.delete(NOTE, "self").ok();
    alice.put("self", json!({ "$type": NOTE, "text": "harmless" })).ok();
    pds.cli(&["repos", "rewind", &alice.did, "--rev", &before]).ok();
    assert_eq!(alice.get_record(NOTE, "self").ok()["value"]["text"], "harmless");
}

#[test]
fn refusals_reach_the_command_and_counts_reach_the_metrics() {
    let mut pds = Pds::builder().env("ATOLL_METRICS_ENABLED", true).env("ATOLL_BLOB_MAX_ACCOUNT_COUNT", 0).start();
    let alice = pds.sign_up("alice.test");
    let scrape = |pds: &Pds| String::from_utf8(pds.admin().get("/metrics").bytes()).unwrap();
    assert!(scrape(&pds).contains("\natoll_sign_ups_total 1\n"));
    alice.upload("text/plain", "words").fails(400, "BlobQuotaExceeded");
    eventually("the refusal", || pds.cli(&["accounts", "show", &alice.did]).stdout.contains("BlobQuotaExceeded"));
    pds.sql().execute("DELETE FROM hourly_samples");
    pds.restart();
    eventually("the census", || scrape(&pds).contains("\natoll_accounts 1\n"));
}

#[test]
fn a_blocked_blob_is_left_out_of_an_export() {
    let (pds, folder) = (Pds::start(), scratch());
    let alice = pds.sign_up("alice.test");
    let [blocked, _] =
        ["blocked picture", "allowed picture"].map(|words| publish(&alice, &words[..7], words.as_bytes()));
    pds.cli(&["blobs", "block", &cid(&blocked)]).ok();
    let file = folder.path().join("alice.zip");
    pds.cli(&["accounts", "export", &alice.did, file.to_str().unwrap()]).succeeds();
    let zip = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    assert_eq!(["blocked picture", "allowed picture"].map(|words| zip.contains(words)), [false, true]);
}
