use std::fs;

use super::{Gate, Shelf};
use crate::{
    blobs::{cid, content, fetch, publish, s3::S3},
    harness::{Pds, Process, json, pluck, run, text},
    identity::stage::Plc,
    keys::NEW_KEY,
};

#[test]
fn damage_to_any_file_of_a_backup_is_noticed_before_anything_is_restored() {
    let (pds, shelf) = (Pds::start(), Shelf::new());
    let alice = pds.sign_up("alice.test");
    let blob: codec::Cid = cid(&publish(&alice, "picture", &content(1, 1000))).parse().unwrap();
    shelf.run(&pds, "create").ok();
    let mut target = Pds::builder().start();
    target.stop();

    let blob = format!("blobs/{:02x}/{blob}", blob.digest()[0]);
    for name in ["database.dump", "blobs.txt", "plc.jsonl", "manifest.json", "SHA256SUMS", &blob] {
        let intact = fs::read(shelf.file(name)).unwrap();
        fs::write(shelf.file(name), &intact[..intact.len() / 2]).unwrap();
        shelf.run(&target, "verify").fails("is damaged");
        shelf.run(&target, "restore").fails("is damaged");
        fs::remove_file(shelf.file(name)).unwrap();
        shelf.run(&target, "verify").fails(name);
        fs::write(shelf.file(name), intact).unwrap();
    }
    shelf.run(&target, "verify").ok();
    let manifest = fs::read_to_string(shelf.file("manifest.json")).unwrap();
    for (old, new, words) in
        [("\"accounts\": 1", "\"accounts\": 2", "is damaged"), ("\"format\": 1", "\"format\": 3", "has format 3")]
    {
        fs::write(shelf.file("manifest.json"), manifest.replace(old, new)).unwrap();
        shelf.run(&target, "verify").fails(words);
    }
    assert_eq!(target.cli(&["repos", "verify"]).ok()["verified"], 0);
}

#[test]
fn a_restore_refuses_what_it_would_harm_and_an_unfinished_one_starts_over() {
    let (plc, s3, shelf) = (Plc::start(), S3::start(), Shelf::new());
    let pds = plc.pds().start();
    let alice = pds.sign_up("alice.test");
    let blob = publish(&alice, "picture", &content(1, 1000));
    shelf.run(&pds, "create").ok();
    shelf.run(&pds, "restore").fails("holds accounts");

    let mut target = s3.configure(plc.pds()).env("ATOLL_BLOB_STORAGE", "s3").env("ATOLL_PUBLIC_URL", &pds.url).start();
    shelf.run(&target, "restore").fails("is using the database");
    target.stop();
    target.sql().execute("CREATE TABLE invoices ()");
    shelf.run(&target, "restore").fails("not Atoll's (invoices)");
    target.sql().execute("DROP TABLE invoices");
    let absent = target.dir.join("absent").display().to_string();
    shelf.run(target.set("ATOLL_DATA_DIRECTORY", absent), "restore").fails("cannot write to ATOLL_DATA_DIRECTORY");
    target.unset("ATOLL_DATA_DIRECTORY");
    let old_key = target.variable("ATOLL_KEY_ENCRYPTION_KEY").to_owned();
    shelf
        .run(target.set("ATOLL_KEY_ENCRYPTION_KEY", NEW_KEY), "restore")
        .fails("is not the key that sealed this backup");
    target.set("ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS", old_key);

    // Killed before the database is loaded, and failing after it.
    let mut restore = shelf.command(&target, "restore");
    let gate = Gate::before("pg_restore", &mut restore);
    Process::spawn(restore).wait_until(|| gate.arguments().is_some());
    target.refuses_to_start("restore into this database is unfinished");
    s3.fail(Some("PUT"));
    shelf.run(&target, "restore").fails("the restore is unfinished");
    target.refuses_to_start("restore into this database is unfinished");
    s3.fail(None);

    assert_eq!(shelf.run(&target, "restore").ok()["announced"], 1);
    target.restart();
    assert_eq!(alice.at(&target).export().commit.data, alice.export().commit.data);
    assert_eq!(fetch(&target, &alice, &blob).bytes(), content(1, 1000));
}

#[test]
fn an_unreadable_blob_fails_a_backup_unless_it_may_be_left_out() {
    let (pds, failed, shelf) = (Pds::start(), Shelf::new(), Shelf::new());
    let alice = pds.sign_up("alice.test");
    let (lost, kept) = (publish(&alice, "lost", &content(1, 1000)), publish(&alice, "kept", &content(2, 1000)));
    pds.sql().execute(&format!("UPDATE blob_chunks SET bytes = set_byte(bytes, 0, 0) WHERE cid = '{}'", cid(&lost)));
    failed.run(&pds, "create").fails(&cid(&lost));
    failed.run(&pds, "verify").fails("not a complete backup");
    let mut create = shelf.command(&pds, "create");
    create.arg("--skip-unreadable-blobs");
    assert_eq!(run(create, "").ok()["lostBlobs"], json!([cid(&lost)]));

    let mut target = Pds::builder().env("ATOLL_PUBLIC_URL", &pds.url).stopped();
    assert_eq!(shelf.run(&target, "restore").ok()["repositories"]["missingBlobs"], 1);
    target.restart();
    assert_eq!(fetch(&target, &alice, &kept).bytes(), content(2, 1000));
    let missing =
        target.sign_in("alice.test", crate::harness::PASSWORD).query("com.atproto.repo.listMissingBlobs", &[]).ok();
    assert_eq!(pluck(&missing["blobs"], "cid"), [cid(&lost)]);
}

#[test]
fn a_restore_needs_the_rotation_key_that_the_database_lacks() {
    let (pds, shelf) = (Pds::builder().env("ATOLL_PLC_ROTATION_KEY", NEW_KEY).start(), Shelf::new());
    pds.sign_up("alice.test");
    let needed = text(&shelf.run(&pds, "create").ok()["rotationKey"]);

    let mut target = Pds::builder().stopped();
    shelf.run(&target, "restore").fails("ATOLL_PLC_ROTATION_KEY is not the key").fails(&needed);
    target.set("ATOLL_PLC_ROTATION_KEY", pds.variable("ATOLL_SESSION_SIGNING_KEY"));
    shelf.run(&target, "restore").fails(&needed);
    assert_eq!(target.sql().count("pg_tables WHERE schemaname = 'public'"), 0);
    let mut restore = shelf.command(&target, "restore");
    restore.arg("--other-rotation-key");
    assert_eq!(run(restore, "").ok()["accounts"], 1);
}
