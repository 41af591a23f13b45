//! Folders that hold many backups.

use std::fs;

use super::{AgeKey, Shelf, copies, files_in};
use crate::{
    blobs::{NOTE, assert_hidden, cid, content, fetch, publish},
    harness::*,
    takeover::reference::{blob_subject, take_down},
};

const ONLY_THE_LAST: [(&str, u32); 4] = [
    ("ATOLL_BACKUP_KEEP_LAST", 1),
    ("ATOLL_BACKUP_KEEP_DAILY", 0),
    ("ATOLL_BACKUP_KEEP_WEEKLY", 0),
    ("ATOLL_BACKUP_KEEP_MONTHLY", 0),
];

impl Shelf {
    fn with(&self, pds: &Pds, action: &str, flags: &[&str]) -> Output {
        let mut command = self.command(pds, action);
        command.args(flags);
        run(command, "")
    }
}

#[test]
fn a_blob_is_copied_once_and_goes_with_the_last_backup_that_needs_it() {
    let (mut pds, shelf) = (Pds::start(), Shelf::new());
    let alice = pds.sign_up("alice.test");
    let [kept, dropped] = [1, 2].map(|n| publish(&alice, &format!("k{n}"), &content(n, 1000)));
    let made = |pds: &Pds| {
        let made = shelf.run(pds, "create").ok();
        (text(&made["id"]), [&made["blobs"], &made["copiedBlobs"]].map(|count| count.as_u64().unwrap()))
    };
    let [(first, counts), (second, unchanged)] = [made(&pds), made(&pds)];
    assert_eq!([counts, unchanged], [[2, 2], [2, 0]]);
    alice.delete(NOTE, "k2").ok();
    let added = publish(&alice, "k3", &content(3, 1000));
    let (third, counts) = made(&pds);
    assert_eq!(counts, [2, 1]);
    assert_eq!(pluck(&shelf.run(&pds, "list").ok()["backups"], "id"), [&*first, &second, &third]);
    assert_eq!(shelf.run(&pds, "verify").ok()["checked"], json!({ "backups": 3, "blobsRead": 3 }));
    assert_eq!(shelf.with(&pds, "verify", &["--sample=0"]).ok()["checked"]["blobsRead"], 0);
    assert_ne!(shelf.with(&pds, "verify", &["--sample"]).ok()["checked"]["blobsRead"], 0);
    shelf.with(&pds, "verify", &["--id", "20000101"]).fails("no such backup");

    // What a damaged backup needs is not known.
    ONLY_THE_LAST.iter().for_each(|(name, count)| _ = pds.set(name, count));
    let (list, before) = (shelf.file(&format!("backups/{third}/blobs.txt")), files_in(&shelf.file("")).len());
    let intact = fs::read(&list).unwrap();
    fs::write(&list, "").unwrap();
    shelf.run(&pds, "prune").fails("blobs.txt is damaged");
    fs::write(&list, intact).unwrap();
    let planned = shelf.with(&pds, "prune", &["--dry-run"]).ok();
    assert_eq!(planned, json!({ "kept": [third], "deleted": [first, second], "deletedBlobs": 1 }));
    assert_eq!(files_in(&shelf.file("")).len(), before);
    assert_eq!(shelf.run(&pds, "prune").ok(), planned);
    assert_eq!([&kept, &dropped, &added].map(|blob| copies(&shelf.file(""), blob).len()), [1, 0, 1]);
    assert_eq!(shelf.run(&pds, "verify").ok()["checked"], json!({ "backups": 1, "blobsRead": 2 }));

    // One damaged blob lets the host start, and the rest come back.
    fs::write(&copies(&shelf.file(""), &kept)[0], "torn").unwrap();
    let mut target = Pds::builder().env("ATOLL_PUBLIC_URL", &pds.url).stopped();
    shelf.run(&target, "restore").fails(&format!("{} is damaged", cid(&kept))).fails("1 blobs are not restored");
    target.restart();
    assert_eq!(fetch(&target, &alice, &added).bytes(), content(3, 1000));
    assert_eq!(shelf.with(&target, "restore", &["--skip-unreadable-blobs"]).ok()["lostBlobs"], json!([cid(&kept)]));
    let missing = alice.at(&target).query("com.atproto.repo.listMissingBlobs", &[]).ok();
    assert_eq!(pluck(&missing["blobs"], "cid"), [cid(&kept)]);
}

#[test]
fn what_was_erased_after_a_backup_stays_erased() {
    let (pds, shelf) = (Pds::start(), Shelf::new());
    let [alice, gone, banned, pardoned] =
        ["alice", "gone", "banned", "pardoned"].map(|name| pds.sign_up(&format!("{name}.test")));
    let [hidden, blocked, purged, fine] = [1, 2, 3, 4].map(|n| publish(&alice, &format!("b{n}"), &content(n, 100)));
    let [_, censored] = ["regretted", "censored"].map(|rkey| alice.put(rkey, json!({ "$type": NOTE })).ok());
    let account = |of: &Account| json!({ "$type": "com.atproto.admin.defs#repoRef", "did": of.did });
    // A record that was deleted and written again before the backup is not touched.
    alice.put("again", json!({ "$type": NOTE })).ok();
    shelf.run(&pds, "create").ok();
    alice.delete(NOTE, "again").ok();
    alice.put("again", json!({ "$type": NOTE, "text": "second" })).ok();
    take_down(&pds, account(&pardoned), true);
    shelf.run(&pds, "create").ok();

    alice.delete(NOTE, "regretted").ok();
    pds.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": gone.did })).ok();
    take_down(&pds, account(&banned), true);
    take_down(&pds, account(&pardoned), false);
    take_down(&pds, account(&pds.sign_up("newer.test")), true);
    take_down(
        &pds,
        json!({ "$type": "com.atproto.repo.strongRef", "uri": censored["uri"], "cid": censored["cid"] }),
        true,
    );
    take_down(&pds, blob_subject(&alice, &cid(&hidden)), true);
    pds.cli(&["blobs", "block", &cid(&blocked)]).ok();
    assert!(shelf.run(&pds, "sync").ok()["recorded"].as_u64() >= Some(1));
    pds.cli(&["blobs", "purge", &cid(&purged), "--yes"]).ok();
    assert_eq!(copies(&shelf.file(""), &purged), Vec::<std::path::PathBuf>::new());
    shelf.run(&pds, "verify").ok();

    let mut target = Pds::builder().env("ATOLL_PUBLIC_URL", &pds.url).stopped();
    let repeated = shelf.run(&target, "restore").ok()["erasedAgain"].clone();
    assert_eq!([&repeated["deletedAccounts"], &repeated["deletedRecords"]], [1, 1]);
    target.restart();
    let status = |of: &Account| target.query("com.atproto.sync.getRepoStatus", &[("did", &of.did)]);
    status(&gone).fails(400, "RepoNotFound");
    assert_eq!([&status(&banned).ok()["active"], &status(&pardoned).ok()["active"]], [false, true]);
    let alice = alice.at(&target);
    for rkey in ["regretted", "censored"] {
        alice.get_record(NOTE, rkey).fails(400, "RecordNotFound");
    }
    assert_eq!(alice.get_record(NOTE, "again").ok()["value"]["text"], "second");
    [&hidden, &blocked, &purged].into_iter().for_each(|blob| assert_hidden(&target, &alice, blob));
    assert_eq!(fetch(&target, &alice, &fine).bytes(), content(4, 100));
    assert_eq!(target.sql().count(&format!("blob_chunks WHERE cid = '{}'", cid(&purged))), 0);
    assert_eq!(target.sql().count("blocked_blobs"), 2);
}

#[test]
fn a_place_is_one_hosts_and_one_copys() {
    let (pds, shelf, used) = (Pds::start(), Shelf::new(), scratch());
    pds.sign_up("alice.test");
    shelf.run(&pds, "create").ok();
    let stranger = Pds::start();
    for action in ["create", "prune"] {
        shelf.run(&stranger, action).fails("backups of another host");
    }
    fs::write(used.path().join("notes.txt"), "mine").unwrap();
    pds.cli(&["backup", "create", used.path().to_str().unwrap()]).fails("is not empty");
    pds.cli(&["backup", "create", "s3://bucket/x"]).fails("ATOLL_BACKUP_RECIPIENTS is needed");
    pds.cli(&["backup", "create", "gs://bucket/x"]).fails("not a URL");
    pds.cli(&["backup", "list"]).fails("ATOLL_BACKUP_DESTINATION");

    let copy = Pds::builder().env("ATOLL_PUBLIC_URL", &pds.url).stopped();
    shelf.run(&copy, "restore").ok();
    for action in ["create", "prune"] {
        shelf.run(&copy, action).fails("another copy of this database");
    }
    shelf.with(&copy, "create", &["--adopt"]).ok();
    shelf.run(&pds, "create").fails("another copy of this database");
    let mut mark: Value = serde_json::from_slice(&fs::read(shelf.file("owner.json")).unwrap()).unwrap();
    mark["renewedAt"] = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_mins(61));
    fs::write(shelf.file("owner.json"), mark.to_string()).unwrap();
    // What a drill erases must not reach the real backups.
    shelf.run(&pds, "sync").fails("another copy of this database");
    shelf.run(&pds, "create").ok();
}

#[test]
fn an_encrypted_backup_shows_nothing_and_needs_its_key() {
    let (keys, shelf) = ([AgeKey::new(), AgeKey::new(), AgeKey::new()], Shelf::new());
    let mut pds =
        Pds::builder().env("ATOLL_BACKUP_RECIPIENTS", format!("{}, {}", keys[0].public, keys[1].public)).start();
    let alice = pds.sign_up("alice.test");
    let picture = b"a private picture ".repeat(20_000);
    let blob = publish(&alice, "picture", &picture);
    shelf.run(&pds, "create").ok();
    alice.delete(NOTE, "picture").ok();
    shelf.run(&pds, "sync").ok();
    for file in files_in(&shelf.file("")) {
        let content = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(["private picture", "PGDMP", &alice.did].iter().all(|it| !content.contains(it)), "{}", file.display());
    }
    shelf.run(&pds, "verify").fails("--identity");
    shelf.with(&pds, "verify", &["--sample=0"]).ok();
    let target = Pds::builder().stopped();
    shelf.run(&target, "restore").fails("--identity");
    for action in ["verify", "restore"] {
        shelf.with(&target, action, &["--identity", &keys[2].file]).fails("none of the keys");
        shelf.with(&target, action, &["--identity", shelf.file("blobs.txt").to_str().unwrap()]).fails("age-keygen");
    }
    assert_eq!(target.sql().count("pg_tables WHERE schemaname = 'public'"), 0);
    for file in [&copies(&shelf.file(""), &blob)[0], &shelf.file("database.dump.age")] {
        let intact = fs::read(file).unwrap();
        for length in [20, intact.len() - 1] {
            fs::write(file, &intact[..length]).unwrap();
            shelf.with(&pds, "verify", &["--identity", &keys[1].file]).fails(&format!("{} is damaged", file.display()));
        }
        fs::write(file, intact).unwrap();
    }
    assert_eq!(shelf.with(&pds, "verify", &["--identity", &keys[1].file]).ok()["checked"]["blobsRead"], 1);

    // A new key opens all of its backups, so the blobs are copied again.
    publish(&alice, "picture", &picture);
    let made = shelf.run(pds.set("ATOLL_BACKUP_RECIPIENTS", &keys[2].public), "create").ok();
    assert_eq!(made["copiedBlobs"], 1);
    shelf.with(&pds, "verify", &["--identity", &keys[2].file, "--id", &text(&made["id"])]).ok();
    alice.delete(NOTE, "picture").ok();
    shelf.run(&pds, "sync").ok();
    let first = text(&shelf.run(&pds, "list").ok()["backups"][0]["id"]);
    shelf.with(&target, "restore", &["--identity", &keys[0].file, "--id", &first]).ok();
    pds.set("ATOLL_BACKUP_RECIPIENTS", "age1nonsense")
        .cli(&["backup", "list"])
        .fails("ATOLL_BACKUP_RECIPIENTS entry 1");
}

#[test]
fn no_lesser_backup_passes_for_a_whole_one() {
    let (s3, shelf) = (crate::blobs::s3::S3::start(), Shelf::new());
    let pds = s3.configure(Pds::builder()).env("ATOLL_BLOB_STORAGE", "s3").start();
    let alice = pds.sign_up("alice.test");
    publish(&alice, "picture", &content(1, 1000));
    s3.fail(Some("GET"));
    shelf.with(&pds, "create", &["--skip-unreadable-blobs"]).fails("S3 answered 500");
    s3.fail(None);
    let whole = shelf.run(&pds, "create").ok();
    let part = text(&shelf.with(&pds, "create", &["--parts", "database"]).ok()["id"]);
    let noted: jiff::Timestamp = pds.sql().value("SELECT taken_at FROM last_backup", &[]);
    assert_eq!(json!(noted), whole["createdAt"]);
    shelf.run(&Pds::builder().stopped(), "restore").fails("different parts");

    alice.delete(NOTE, "picture").ok();
    shelf.run(&pds, "sync").ok();
    fs::write(&files_in(&shelf.file("erased"))[0], "{").unwrap();
    shelf.run(&pds, "verify").fails(".json is damaged");
    fs::remove_file(shelf.file(&format!("backups/{part}/SHA256SUMS"))).unwrap();
    shelf.run(&pds, "create").ok();
    shelf.run(&pds, "verify").fails("SHA256SUMS is missing");
    assert!(shelf.file(&format!("backups/{part}/database.dump")).exists());
}

#[test]
fn a_full_disk_is_named_and_harms_no_earlier_backup() {
    let (pds, shelf) = (Pds::start(), Shelf::new());
    let alice = pds.sign_up("alice.test");
    shelf.run(&pds, "create").ok();
    let blob: codec::Cid = cid(&publish(&alice, "picture", &content(1, 1000))).parse().unwrap();
    let shard = shelf.file(&format!("blobs/{:02x}", blob.digest()[0]));
    fs::create_dir_all(&shard).unwrap();
    std::os::unix::fs::symlink("/dev/full", shard.join(format!("{blob}.part"))).unwrap();
    shelf.with(&pds, "create", &["--skip-unreadable-blobs"]).fails("No space left on device");
    assert_eq!(shelf.run(&pds, "verify").ok()["checked"]["backups"], 1);
    assert_eq!(shelf.run(&pds, "create").ok()["copiedBlobs"], 1);
    assert_eq!(fs::read_dir(shelf.file("backups")).unwrap().count(), 1);
}

#[test]
fn of_two_nodes_one_makes_each_backup_and_prunes() {
    let shelf = Shelf::new();
    let builder =
        Pds::builder().env("ATOLL_BACKUP_DESTINATION", shelf.file("").display()).env("ATOLL_METRICS_ENABLED", true);
    let builder = ONLY_THE_LAST.iter().fold(builder, |builder, (name, count)| builder.env(name, count));
    let mut first = builder.env("ATOLL_WORKER_START_DELAY_SECONDS", 0).start();
    let mut second = first.node().start();
    let made = |pds: &Pds| pds.log().matches("a backup was made").count();
    first.wait_for_log("a backup was made");
    first.restart();
    let gauge = |name: &str| {
        let scrape = String::from_utf8(first.admin().get("/metrics").bytes()).unwrap();
        scrape.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok()).unwrap_or_default()
    };
    eventually("the metric", || gauge("atoll_backup_success_time_seconds") > 1e9);
    assert_eq!(gauge("atoll_backup_interval_seconds"), 86_400.0);
    assert_eq!(made(&first) + made(&second), 1);

    let alice = first.sign_up("alice.test");
    second.set("ATOLL_BACKUP_INTERVAL_SECONDS", 1).restart();
    eventually("pruning", || made(&second) > 1 && !shelf.file("SHA256SUMS").exists());
    first.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": alice.did })).ok();
    let is_recorded = |file| fs::read_to_string(file).is_ok_and(|text| text.contains(&alice.did));
    eventually("the erasure", || files_in(&shelf.file("erased")).into_iter().any(is_recorded));
    second.stop();
    shelf.run(&first, "verify").ok();
}
