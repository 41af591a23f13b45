//! Two databases on one folder or bucket.

use std::{fs, path::PathBuf, process::Command};

use super::{Host, NOTE, fetch, publish, upload};
use crate::harness::{
    Account, Builder, Database, Pds, Sql, Value, base_backup, eventually, json, run, scratch, start_postgres,
};

fn held() -> Value {
    json!({ "deleted": 0, "retained": 0, "failed": 0, "held": true })
}

fn on_both(test: fn(Host)) {
    ["disk", "s3"].into_iter().for_each(|backend| test(Host::on(backend)));
}

impl Host {
    fn backend(&self) -> &str {
        self.pds.variable("ATOLL_BLOB_STORAGE")
    }

    fn mark(&self) -> PathBuf {
        if self.backend() == "s3" { self.s3.object("owner.json") } else { self.pds.dir.join("blobs/owner.json") }
    }

    fn age_mark(&self, hours: i64) {
        let mut mark: Value = serde_json::from_slice(&fs::read(self.mark()).unwrap()).unwrap();
        mark["renewedAt"] = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours));
        fs::write(self.mark(), mark.to_string()).unwrap();
    }

    /// Gives another server this one's store.
    fn share(&self, other: Builder) -> Builder {
        let other = self.s3.configure(other).env("ATOLL_BLOB_DIRECTORY", self.pds.dir.join("blobs").display());
        other.env("ATOLL_BLOB_STORAGE", self.backend()).env("ATOLL_BLOB_DELETE_DELAY_SECONDS", 0)
    }

    /// A copy of the database, in which every blob has been deleted.
    fn copy(&mut self) -> (Pds, Database) {
        self.pds.stop();
        let database = self.pds.database().duplicate();
        self.pds.restart();
        database.sql().execute("DELETE FROM blobs");
        (self.share(Pds::on(&database.url())).data_dir(&self.pds.dir).stopped(), database)
    }
}

fn collect(pds: &Pds) -> Value {
    pds.cli(&["blobs", "collect"]).ok()
}

fn doctor(pds: &Pds) -> Value {
    let report = pds.cli(&["doctor"]).json();
    report["checks"].as_array().unwrap().iter().find(|check| check["check"] == "blob_owner").unwrap().clone()
}

fn alice_with_a_blob(pds: &Pds) -> (Account, Value) {
    let alice = pds.sign_up("alice.test");
    let blob = publish(&alice, "a", b"both");
    (alice, blob)
}

#[test]
fn another_host_deletes_nothing_until_it_adopts_the_store() {
    on_both(|host| {
        let other = host.share(Pds::builder()).start();
        let ((alice, blob), (namesake, _)) = (alice_with_a_blob(&host.pds), alice_with_a_blob(&other));
        namesake.delete(NOTE, "a").ok();
        assert_eq!(collect(&other), held());
        assert_eq!(fetch(&host.pds, &alice, &blob).bytes(), b"both");
        assert_eq!(doctor(&host.pds)["status"], "ok");
        assert!(doctor(&other)["fix"].as_str().unwrap().contains("atoll blobs adopt --yes"));

        // Its uploads meet no tombstone, and time gives it no rights.
        publish(&namesake, "a", b"both");
        namesake.delete(NOTE, "a").ok();
        host.age_mark(100);
        other.cli(&["blobs", "adopt"]).fails("--yes");
        assert_eq!((collect(&other), host.copies(&blob)), (held(), vec![host.backend()]));

        other.cli(&["blobs", "adopt", "--yes"]).ok();
        collect(&other);
        assert!(host.copies(&blob).is_empty());
        assert_eq!(collect(&host.pds), held());
    });
}

#[test]
fn the_owner_keeps_what_another_host_uploaded_for_as_long_as_that_has_it() {
    on_both(|host| {
        let other = host.share(Pds::builder()).start();
        let ((alice, blob), (namesake, _)) = (alice_with_a_blob(&host.pds), alice_with_a_blob(&other));
        publish(&alice, "b", b"only here");
        ["a", "b"].into_iter().for_each(|rkey| drop(alice.delete(NOTE, rkey).ok()));
        assert_eq!(host.collect(), json!({ "deleted": 1, "retained": 1, "failed": 0, "held": false }));
        assert_eq!(fetch(&other, &namesake, &blob).bytes(), b"both");
        assert_eq!(host.pds.cli(&["blobs", "inventory"]).ok()["counts"]["unrecognized_key"], 0);

        namesake.delete(NOTE, "a").ok();
        collect(&other);
        host.pds.sql().execute("UPDATE blob_cleanup SET queued_at = now()");
        assert_eq!((host.collect()["deleted"].as_u64(), host.copies(&blob)), (Some(1), vec![]));
    });
}

#[test]
fn the_owner_keeps_what_another_host_stored_before_there_were_marks() {
    on_both(|host| {
        let mut other = host.share(Pds::builder()).start();
        let ((alice, blob), (namesake, _)) = (alice_with_a_blob(&host.pds), alice_with_a_blob(&other));
        other.stop();
        fs::remove_dir_all(host.mark().with_file_name("shared")).unwrap();
        other.sql().execute("DELETE FROM blob_store_notes");

        other.restart();
        eventually("the other host to leave its note", || other.sql().count("blob_store_notes") == 1);
        alice.delete(NOTE, "a").ok();
        assert_eq!(host.collect()["retained"], 1);
        assert_eq!(fetch(&other, &namesake, &blob).bytes(), b"both");
    });
}

#[test]
#[ignore = "needs SeaweedFS"]
fn seaweed_keeps_marks_and_notes() {
    let host = Host::with(super::S3::seaweed(), Pds::builder().env("ATOLL_BLOB_STORAGE", "s3"));
    let other = host.share(Pds::builder()).start();
    let ((alice, _), (namesake, _)) = (alice_with_a_blob(&host.pds), alice_with_a_blob(&other));
    alice.delete(NOTE, "a").ok();
    assert_eq!(host.collect()["retained"], 1);
    namesake.delete(NOTE, "a").ok();
    assert_eq!(collect(&other), held());
    host.pds.sql().execute("UPDATE blob_cleanup SET queued_at = now()");
    assert_eq!(host.collect()["deleted"], 1);
}

#[test]
fn a_copy_takes_over_only_when_the_mark_has_gone_unrenewed_for_a_day() {
    on_both(|mut host| {
        let (alice, blob) = alice_with_a_blob(&host.pds);
        let (copy, _database) = host.copy();
        assert_eq!(collect(&copy), held());

        // The owner renews its mark even with cleanup off.
        host.age_mark(25);
        let old = fs::read(host.mark()).unwrap();
        host.pds.sql().execute("UPDATE blob_store_marks SET made_at = now() - interval '25 hours'");
        host.pds.set("ATOLL_BLOB_CLEANUP_ENABLED", false).restart();
        eventually("the mark to be renewed", || fs::read(host.mark()).is_ok_and(|mark| mark != old));
        assert_eq!(collect(&copy), held());
        assert_eq!(fetch(&host.pds, &alice, &blob).bytes(), b"both");

        host.pds.stop();
        host.age_mark(23);
        assert_eq!(collect(&copy), held());
        host.age_mark(25);
        assert_eq!(collect(&copy)["deleted"], 1);
        assert_eq!(collect(&host.pds), held());
    });
}

#[test]
fn an_unmarked_store_goes_to_the_database_that_knows_its_objects_and_is_no_fresh_copy() {
    on_both(|mut host| {
        let (alice, blob) = alice_with_a_blob(&host.pds);
        let (copy, database) = host.copy();
        let mut other = host.share(Pds::builder()).start();
        let (namesake, _) = alice_with_a_blob(&other);
        namesake.delete(NOTE, "a").ok();
        let mark = host.mark();
        let unmark = |pds: &mut Pds| {
            pds.stop();
            fs::remove_file(&mark).unwrap();
        };
        other.stop();
        unmark(&mut host.pds);
        assert_eq!((collect(&copy), mark.exists()), (held(), false));

        host.pds.restart();
        eventually("the store to be claimed", || mark.exists());
        upload(&alice, b"newer");
        unmark(&mut host.pds);
        database.sql().execute("UPDATE firehose SET advanced_to = 0");
        assert_eq!([collect(&copy), collect(&other)], [held(), held()]);
        assert_eq!((mark.exists(), host.copies(&blob).len()), (false, 1));
        assert_eq!((host.collect()["held"].as_bool(), mark.exists()), (Some(false), true));
    });
}

#[test]
fn a_restored_backup_deletes_nothing_from_the_live_store() {
    let (host, folder) = (Host::on("disk"), scratch());
    let (alice, blob) = alice_with_a_blob(&host.pds);
    let backup = folder.path().join("backup").display().to_string();
    host.pds.cli(&["backup", "create", &backup]).ok();
    let abandoned = host.pds.dir.join("blobs/incoming/upload-old");
    fs::File::create(&abandoned).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();

    let copy = host.share(Pds::builder()).stopped();
    copy.cli(&["backup", "restore", &backup]).ok();
    copy.cli(&["blobs", "move", "--to", "postgres"]).ok();
    assert_eq!(collect(&copy)["held"], true);
    assert_eq!((fetch(&host.pds, &alice, &blob).bytes(), abandoned.exists()), (b"both".to_vec(), true));
}

#[test]
fn copies_of_the_clusters_files_delete_nothing() {
    let [live, hot, cold] = [(); 3].map(|()| scratch());
    let (cluster, url) = start_postgres(live.path(), &[]);
    let store = live.path().join("blobs");
    let on = |url: &str| {
        let builder = Pds::on(url).env("ATOLL_BLOB_STORAGE", "disk").env("ATOLL_BLOB_DIRECTORY", store.display());
        builder.env("ATOLL_BLOB_DELETE_DELAY_SECONDS", 0)
    };
    let mut pds = on(&url).start();
    let instance = pds.dir.clone();
    let try_to_delete = |folder: &tempfile::TempDir| {
        let (_cluster, url) = start_postgres(folder.path(), &[]);
        Sql::connect(&url).execute("DELETE FROM blobs");
        assert_eq!(collect(&on(&url).data_dir(&instance).stopped()), held());
    };
    let (alice, blob) = alice_with_a_blob(&pds);

    // Started without a recovery, a base backup has the original's identifier and timeline.
    base_backup(&url, hot.path());
    try_to_delete(&hot);

    pds.stop();
    drop(cluster);
    let mut copy = Command::new("cp");
    copy.arg("-a").arg(live.path().join("postgres")).arg(cold.path());
    run(copy, "").succeeds();
    let (_cluster, _) = start_postgres(live.path(), &[]);
    assert_eq!(collect(&pds)["held"], false, "a restart does not cost the original its store");
    try_to_delete(&cold);
    pds.restart();
    assert_eq!(fetch(&pds, &alice, &blob).bytes(), b"both");
    pds.stop();
}
