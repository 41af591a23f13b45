use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use super::{Gate, Shelf};
use crate::{
    blobs::{NOTE, content, fetch, publish, s3::S3},
    harness::{PASSWORD, Pds, Process, TIMEOUT, atoll, eventually, json, post, run, text},
    identity::stage::Plc,
};

fn assert_private(path: &Path) {
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    fs::read_dir(path).into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
}

#[test]
fn a_backup_taken_under_writes_restores_one_moment_and_relays_go_on() {
    let (plc, s3, shelf) = (Plc::start(), S3::start(), Shelf::new());
    let mut pds = s3.configure(plc.pds()).start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let blobs = [(1, "s3"), (2, "disk"), (3, "postgres")].map(|(seed, backend)| {
        pds.set("ATOLL_BLOB_STORAGE", backend).restart();
        (publish(&bob, backend, &content(seed, 1_300_000)), content(seed, 1_300_000))
    });
    let url = pds.database().url().replace("atoll@", "atoll:database-secret@");
    let mut create = shelf.command(&pds, "create");
    create.env("DATABASE_URL", url);
    let gate = Gate::before("pg_dump", &mut create);

    let (written, done, started) = (AtomicUsize::new(0), AtomicBool::new(false), std::time::Instant::now());
    let (before, after) = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(SeqCst) && started.elapsed() < TIMEOUT {
                let n = written.load(SeqCst);
                alice.put(&format!("k{n:06}"), json!({ "$type": NOTE, "text": n.to_string() })).ok();
                written.store(n + 1, SeqCst);
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        eventually("some writes", || written.load(SeqCst) > 2);
        let (before, mut backup) = (written.load(SeqCst), Process::spawn(create));
        backup.wait_until(|| gate.arguments().is_some());
        let after = written.load(SeqCst) + 1;

        // The snapshot has these blobs, and the live database no longer does.
        for rkey in ["s3", "disk", "postgres"] {
            bob.delete(NOTE, rkey).ok();
        }
        assert_eq!(pds.cli(&["blobs", "collect"]).ok()["held"], true);
        pds.cli(&["blobs", "move", "--to", "s3"]).fails("a backup is running");
        shelf.run(&pds, "verify").fails("not a complete backup");
        eventually("writes during the backup", || written.load(SeqCst) > after);
        gate.open();
        assert!(backup.wait().success(), "{}", backup.log());
        done.store(true, SeqCst);
        (before, after)
    });
    assert!(!gate.arguments().unwrap().contains("database-secret"));
    assert_private(&shelf.file(""));
    assert_eq!(shelf.run(&pds, "verify").ok()["blobBytes"], 3_900_000);
    assert_eq!(pds.cli(&["blobs", "collect"]).ok()["deleted"], 3);

    // What a relay has seen when the data is lost. The database stays the same one.
    let lost_rev = text(&alice.create(post("lost")).ok()["commit"]["rev"]);
    let cursor: i64 = pds.sql().value("SELECT max(seq) FROM events", &[]);
    pds.stop();
    // Without the record of their deletion, the blobs show that the backup has them.
    fs::remove_dir_all(shelf.file("erased")).unwrap();
    pds.sql().execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    let restored = shelf.run(pds.set("ATOLL_BLOB_STORAGE", "s3"), "restore").ok();
    assert_eq!([&restored["announced"], &restored["repositories"]["verified"], &restored["blobs"]], [2, 2, 3]);
    pds.restart();
    assert_eq!(pds.cli(&["repos", "verify", "--identity"]).ok()["blobs"], 3);

    let export = alice.export();
    assert!((before..=after).contains(&export.records.len()));
    assert_eq!(export.texts(), Vec::from_iter((0..export.records.len()).map(|n| n.to_string())));
    for (blob, bytes) in &blobs {
        assert!(fetch(&pds, &bob, blob).bytes() == *bytes);
    }
    let mut relay = pds.subscribe_from(cursor);
    let frames: Vec<_> = (0..6).map(|_| relay.next_frame()).filter(|frame| frame.body["did"] == alice.did).collect();
    assert_eq!(Vec::from_iter(frames.iter().map(|frame| &frame.kind)), ["#identity", "#account", "#sync"]);
    assert!(frames[0].body["seq"].as_i64().unwrap() > 1_700_000_000_000_000);
    assert_eq!(frames[2].blocks().commit(&alice.key()), export.commit);
    assert!(export.commit.rev > lost_rev);
    alice.create(post("next")).ok();
    assert_eq!(relay.next_commit().prev_data, Some(export.commit.data));
}

#[test]
fn an_instance_is_restored_into_an_empty_folder_and_keeps_its_keys_and_dids() {
    let (mut old, shelf) = (Pds::private().env("ATOLL_PLC_ROTATION_KEY", crate::keys::NEW_KEY).start(), Shelf::new());
    let alice = old.sign_up("alice.test");
    let blob = publish(&alice, "picture", &content(1, 1000));
    shelf.run(&old, "create").ok();
    old.stop();
    let mut verify = atoll();
    verify.args(["backup", "verify"]).arg(shelf.file(""));
    assert_eq!(run(verify, "").ok()["accounts"], 1);

    let mut new = Pds::private().env("ATOLL_PUBLIC_URL", &old.url).stopped();
    shelf.run(&new, "restore").fails("a backup holds no keys");
    let mut restore = shelf.command(&new, "restore");
    restore.env("ATOLL_KEY_ENCRYPTION_KEY", crate::keys::NEW_KEY);
    run(restore, "").fails("is not the key that sealed this backup");
    assert_eq!(fs::read_dir(&new.dir).unwrap().count(), 0);
    let mut restore = shelf.command(&new, "restore");
    restore.arg("--env-file").arg(old.dir.join("secrets.env")).env("ATOLL_PLC_ROTATION_KEY", crate::keys::NEW_KEY);
    run(restore, "").ok();

    new.restart();
    let alice = alice.at(&new);
    assert_eq!(fetch(&new, &alice, &blob).bytes(), content(1, 1000));
    alice.create(post("with the old token")).ok();
    let recommended = alice.query("com.atproto.identity.getRecommendedDidCredentials", &[]).ok();
    assert_eq!(recommended["rotationKeys"], new.plc().get(&format!("/{}/data", alice.did)).ok()["rotationKeys"]);
    assert_eq!(new.sign_in("alice.test", PASSWORD).export().records.len(), 2);
}
