//! Backups in S3.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Instant,
};

use super::{AgeKey, copies};
use crate::{
    blobs::{NOTE, cid, content, fetch, publish, s3::S3},
    harness::*,
    identity::stage::Plc,
};

#[test]
#[ignore = "needs SeaweedFS"]
fn the_drill_with_three_backups_pruning_and_the_loss_of_the_machine() {
    let (plc, s3, key) = (Plc::start(), S3::seaweed(), AgeKey::new());
    let settings =
        || s3.keeps_backups(plc.pds()).env("ATOLL_BACKUP_RECIPIENTS", &key.public).env("ATOLL_BACKUP_KEEP_LAST", 2);
    let pds = settings().env("ATOLL_BLOB_STORAGE", "disk").start();
    let (alice, bob, carol) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"), pds.sign_up("carol.test"));
    // The video goes up in parts.
    let video = publish(&bob, "video", &content(1, 17 << 20));
    publish(&bob, "early", &content(2, 1000));
    let (done, started) = (AtomicBool::new(false), Instant::now());
    let (ids, picture, before) = thread::scope(|threads| {
        threads.spawn(|| {
            for n in (0..).take_while(|_| !done.load(SeqCst) && started.elapsed() < 2 * TIMEOUT) {
                alice.put(&format!("k{n:06}"), json!({ "$type": NOTE, "text": n.to_string() })).ok();
                thread::sleep(std::time::Duration::from_millis(10));
            }
        });
        let create = |copied: u32| {
            let made = pds.cli(&["backup", "create"]).ok();
            assert_eq!(made["copiedBlobs"], copied);
            made["id"].clone()
        };
        let first = create(2);
        bob.delete(NOTE, "early").ok();
        let second = create(0);
        let (picture, before) = (publish(&bob, "picture", &content(3, 1000)), alice.export().records.len());
        let ids = [first, second, create(1)];
        done.store(true, SeqCst);
        (ids, picture, before)
    });
    let pruned = pds.cli(&["backup", "prune"]).ok();
    assert_eq!(pruned, json!({ "kept": ids[1..], "deleted": ids[..1], "deletedBlobs": 1 }));
    assert_eq!(pds.cli(&["backup", "verify", "--identity", &key.file]).ok()["checked"]["blobsRead"], 2);
    pds.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": carol.did })).ok();
    pds.cli(&["backup", "sync"]).ok();
    let url = pds.url.clone();
    drop(pds);

    let mut new = settings().env("ATOLL_PUBLIC_URL", url).stopped();
    let restored = new.cli(&["backup", "restore", "--identity", &key.file]).ok();
    assert_eq!([&restored["repositories"]["verified"], &restored["erasedAgain"]["deletedAccounts"]], [2, 1]);
    new.restart();
    let export = alice.at(&new).export();
    let texts = export.texts();
    assert!(texts.len() >= before && before > 0);
    assert_eq!(texts, Vec::from_iter((0..texts.len()).map(|n| n.to_string())));
    assert!(fetch(&new, &bob, &video).bytes() == content(1, 17 << 20));
    assert_eq!(fetch(&new, &bob, &picture).bytes(), content(3, 1000));
    assert_eq!(new.cli(&["backup", "create", "--adopt"]).ok()["copiedBlobs"], 0);
}

#[test]
fn outages_lose_nothing_and_a_wanted_blob_is_restored_first() {
    let (s3, key) = (S3::start(), AgeKey::new());
    let settings = || s3.keeps_backups(Pds::builder()).env("ATOLL_BACKUP_RECIPIENTS", &key.public);
    let pds = settings().start();
    let alice = pds.sign_up("alice.test");
    let mut blobs = Vec::from_iter((0..20).map(|n| (publish(&alice, &format!("k{n}"), &content(n, 100)), n)));
    blobs.sort_by_key(|(blob, _)| cid(blob));
    let (last, seed) = &blobs[19];
    s3.fail(Some(cid(last).leak()));
    pds.cli(&["backup", "create", "--skip-unreadable-blobs"]).fails(&cid(last)).fails("S3 answered 500");
    pds.cli(&["backup", "list"]).fails("holds none");
    s3.fail(None);
    let missing = blobs.iter().filter(|(blob, _)| copies(&s3.backup_folder(), blob).is_empty()).count();
    assert!(missing < 10);
    assert_eq!(pds.cli(&["backup", "create"]).ok()["copiedBlobs"], missing);

    // An outage is not damage, so nothing is given up.
    let mut new = settings().env("ATOLL_PUBLIC_URL", &pds.url).stopped();
    let restore = ["backup", "restore", "--identity", &key.file, "--skip-unreadable-blobs"];
    s3.fail(Some("/blobs-"));
    new.cli(&restore).fails("S3 answered 500").fails("the database is back");
    s3.fail(None);
    new.restart();
    assert_eq!(alice.at(&new).export().records.len(), 20);

    // The first blobs are held up in their store, and the last does not wait for them.
    let (gate, held) = (new.sql(), Vec::from_iter(blobs[..19].iter().map(|(blob, _)| format!("'{}'", cid(blob)))));
    gate.execute(&format!("BEGIN; SELECT FROM awaited_blobs WHERE cid IN ({}) FOR UPDATE", held.join(",")));
    let mut restoring = Process::spawn(new.command(&restore));
    gate.wait_until_blocking();
    assert_eq!(new.sql().count(&format!("blob_chunks WHERE cid = '{}'", cid(last))), 0);
    assert_eq!(fetch(&new, &alice, last).bytes(), content(*seed, 100));
    gate.execute("COMMIT");
    assert!(restoring.wait().success(), "{}", restoring.log());
    assert_eq!(new.cli(&["repos", "verify"]).ok()["blobs"], 20);
}

#[test]
#[ignore = "needs age"]
fn the_age_program_opens_a_backup() {
    let (s3, key) = (S3::start(), AgeKey::new());
    let pds = s3.keeps_backups(Pds::builder()).env("ATOLL_BACKUP_RECIPIENTS", &key.public).start();
    let blob = publish(&pds.sign_up("alice.test"), "note", "words ".repeat(30_000).as_bytes());
    pds.cli(&["backup", "create"]).ok();
    let mut age = Command::new("age");
    age.args(["--decrypt", "--identity", &key.file]).arg(&copies(&s3.backup_folder(), &blob)[0]);
    assert!(run(age, "").succeeds() == "words ".repeat(30_000));
}
