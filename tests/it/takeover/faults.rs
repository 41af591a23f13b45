//! Sources that are damaged, or have their blobs in S3.

use std::fs;

use super::{
    apply,
    reference::{Reference, attach, blob_subject, get_blob, take_down},
};
use crate::{blobs::s3::S3, harness::*};

#[test]
#[ignore = "needs Node and the reference PDS"]
fn damage_is_named_and_only_the_operator_can_accept_it() {
    let (directory, mut pds) = (Pds::start(), Pds::builder().stopped());
    let mut reference = Reference::start(&pds, &directory, &[]);
    let [alice, bob, carol, dave, erin] = ["alice", "bob", "carol", "dave", "erin"].map(|name| {
        let account = pds.sign_up(&format!("{name}.test"));
        account.create(post(name)).ok();
        account
    });
    let (torn, whole, head) = (attach(&erin, b"torn"), attach(&erin, b"whole"), alice.head());
    let record = carol.export().cids.into_values().next().unwrap().to_string();
    let bobs_head = bob.head();
    reference.kill();
    let set_root = |account: &Account, cid: &str| {
        reference.store(&account.did).execute("UPDATE repo_root SET cid = ?", [cid]).unwrap();
    };
    set_root(&alice, OTHER_CID);
    reference.store(&carol.did).execute("UPDATE repo_block SET content = x'a0' WHERE cid = ?", [&record]).unwrap();
    // Dave gets Bob's repository, which is sound but for its owner.
    let (bobs, daves) = (reference.store(&bob.did), reference.store(&dave.did));
    let files = [&bobs, &daves].map(|store| store.path().unwrap().to_owned());
    drop((bobs, daves));
    fs::copy(&files[0], &files[1]).unwrap();
    fs::write(reference.data().join("blocks").join(&erin.did).join(&torn), "to").unwrap();

    for flags in [&["--dry-run"][..], &[]] {
        let refused = run(reference.import(&pds, flags), "");
        refused.fails(&format!("{}: its root block {OTHER_CID} is missing", alice.did));
        refused.fails(&format!("{}: block {record} does not match its CID", carol.did));
        refused.fails(&format!("{}: its root {bobs_head} is not signed for this DID", dave.did));
        refused.fails(&format!("{torn} is missing or damaged")).fails("3 of the accounts cannot be read");
        assert_eq!(refused.stdout, "");
    }
    assert_eq!(pds.sql().count("accounts"), 2);
    pds.refuses_to_start("a takeover has not finished");

    set_root(&alice, &head);
    // Bob is stored by now.
    let mut flags = vec!["--skip", &carol.did, "--skip", &dave.did, "--skip", &bob.did];
    run(reference.import(&pds, &flags), "").fails("1 of the blobs cannot be read");
    flags.push("--allow-missing-blobs");
    let done = run(reference.import(&pds, &flags), "");
    apply(&mut pds, done.succeeds());
    pds.restart();
    assert_eq!(alice.export().texts(), ["alice"]);
    for skipped in [&bob, &carol] {
        pds.query("com.atproto.sync.getRepoStatus", &[("did", &skipped.did)]).fails(400, "RepoNotFound");
    }
    let leftovers = "(SELECT repo_id FROM records UNION SELECT account_id FROM events WHERE kind IN (1, 2, 5)) owners
        WHERE repo_id NOT IN (SELECT id FROM accounts)";
    assert_eq!(pds.sql().count(leftovers), 0);
    assert_eq!(get_blob(&erin, &whole).bytes(), b"whole");
    assert_eq!(pluck(&erin.query("com.atproto.repo.listMissingBlobs", &[]).ok()["blobs"], "cid"), [torn]);
}

/// A run can outlast a crash of PostgreSQL, and would not notice that the crash took accounts which it has counted.
#[test]
#[ignore = "needs Node and the reference PDS"]
fn each_account_is_flushed_before_it_counts_as_copied() {
    let (directory, pds) = (Pds::start(), Pds::builder().stopped());
    let mut reference = Reference::start(&pds, &directory, &[]);
    run(reference.import(&pds, &["--live"]), "").succeeds();
    pds.sql().execute(
        "CREATE TABLE flushes (setting text);
         CREATE FUNCTION note_commit() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN INSERT INTO public.flushes VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER note_commit AFTER INSERT OR UPDATE ON takeover_accounts
             INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note_commit()",
    );
    pds.sign_up("alice.test");
    reference.stop();
    run(reference.import(&pds, &[]), "").succeeds();
    assert_eq!(pds.sql().value::<Vec<String>>("SELECT array_agg(setting) FROM flushes", &[]), ["on", "on"]);
}

#[test]
#[ignore = "needs Node and the reference PDS"]
fn blobs_come_from_s3_after_an_outage() {
    let (directory, s3) = (Pds::start(), S3::start());
    let mut pds = s3.configure(Pds::builder()).env("ATOLL_BLOB_STORAGE", "s3").stopped();
    let settings = [
        ("PDS_BLOBSTORE_DISK_LOCATION", ""),
        ("PDS_BLOBSTORE_S3_REGION", "us-east-1"),
        ("PDS_BLOBSTORE_S3_FORCE_PATH_STYLE", "true"),
        ("PDS_BLOBSTORE_S3_BUCKET", pds.variable("ATOLL_S3_BUCKET")),
        ("PDS_BLOBSTORE_S3_ENDPOINT", pds.variable("ATOLL_S3_ENDPOINT")),
        ("PDS_BLOBSTORE_S3_ACCESS_KEY_ID", pds.variable("ATOLL_S3_ACCESS_KEY_ID")),
        ("PDS_BLOBSTORE_S3_SECRET_ACCESS_KEY", pds.variable("ATOLL_S3_SECRET_ACCESS_KEY")),
    ];
    let mut reference = Reference::start(&pds, &directory, &settings);
    let alice = pds.sign_up("alice.test");
    let (public, hidden) = (attach(&alice, b"public"), attach(&alice, b"hidden"));
    take_down(&pds, blob_subject(&alice, &hidden), true);
    let waiting = alice.upload("application/x-test", "waiting").ok()["blob"].clone();
    reference.kill();

    let deletes = s3.seen("DELETE");
    s3.fail(Some("/quarantine/"));
    // An outage is not a missing blob.
    run(reference.import(&pds, &["--allow-missing-blobs"]), "").fails("cannot read the reference's bucket");
    s3.fail(None);
    let done = run(reference.import(&pds, &[]), "");
    assert_eq!(s3.seen("DELETE"), deletes);
    apply(&mut pds, done.succeeds());
    pds.restart();
    take_down(&pds, blob_subject(&alice, &hidden), false);
    alice.create(json!({ "$type": "com.example.note", "file": waiting })).ok();
    for (cid, content) in [(public, "public"), (hidden, "hidden"), (text(&waiting["ref"]["$link"]), "waiting")] {
        assert_eq!(get_blob(&alice, &cid).bytes(), content.as_bytes());
        assert!(s3.object(&cid).exists());
    }
}
