//! Backups of the database alone, and of the blobs alone.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::Command,
};

use rustix::process::{Signal, geteuid};

use super::{Shelf, copies};
use crate::{
    blobs::{content, fetch, publish, s3::S3},
    harness::*,
};

#[test]
fn the_database_alone_comes_back_to_a_bucket_that_has_outlived_it() {
    let (s3, shelf) = (S3::start(), Shelf::new());
    let mut pds = s3.configure(Pds::builder()).env("ATOLL_BACKUP_PARTS", "database").start();
    let alice = pds.sign_up("alice.test");
    let blobs = [(1, "postgres"), (2, "s3")].map(|(seed, backend)| {
        pds.set("ATOLL_BLOB_STORAGE", backend).restart();
        (publish(&alice, backend, &content(seed, 1000)), seed)
    });
    assert_eq!(shelf.run(&pds, "create").ok()["blobs"], 0);
    assert!(blobs.iter().all(|(blob, _)| copies(&shelf.file(""), blob).is_empty()));

    let mut new = s3.configure(Pds::builder()).env("ATOLL_BLOB_STORAGE", "s3").stopped();
    shelf.run(&new, "restore").ok();
    new.restart();
    blobs.iter().for_each(|(blob, seed)| assert_eq!(fetch(&new, &alice, blob).bytes(), content(*seed, 1000)));
}

/// A cluster that archives its log with pgBackRest.
struct Archived<'a> {
    folder: &'a Path,
    programs: String,
    /// PostgreSQL refuses to run as root.
    user: Option<u32>,
}

impl Archived<'_> {
    fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split(' ')).current_dir(self.folder).env("PGBACKREST_CONFIG", self.folder.join("conf"));
        self.user.map(|user| command.uid(user));
        command
    }

    fn back_rest(&self, args: &str) {
        run(self.command("pgbackrest", &format!("--stanza=atoll {args}")), "").succeeds();
    }

    fn start(&self) -> (Process, String) {
        let folder = self.folder.display();
        let args = format!("-D {folder}/data -k {folder} --listen_addresses= --fsync=off --hot_standby=off");
        let mut command = self.command(&format!("{}/postgres", self.programs), &args);
        command.args(["--archive_mode=on", "--archive_command=pgbackrest --stanza=atoll archive-push %p"]);
        let mut server = Process::spawn(command);
        let ready = || run(self.command(&format!("{}/pg_isready", self.programs), &format!("-h {folder}")), "");
        server.wait_until(|| ready().status.success());
        (server, socket_url(self.folder, "postgres"))
    }
}

fn stop(mut server: Process) {
    server.signal(Signal::INT);
    server.wait();
}

#[test]
#[ignore = "needs pgBackRest"]
fn the_blobs_alone_join_a_database_that_pgbackrest_recovered() {
    let (folder, shelf) = (tempfile::tempdir().unwrap(), Shelf::new());
    let programs = Database::create().sql().value("SELECT setting FROM pg_config WHERE name = 'BINDIR'", &[]);
    let mut id = Command::new("id");
    id.args(["-u", "postgres"]);
    let user = geteuid().is_root().then(|| run(id, "").succeeds().trim().parse().unwrap());
    chown(&folder, user, None).unwrap();
    let (cluster, home) = (Archived { folder: folder.path(), programs, user }, folder.path().display());
    let conf = format!(
        "[global]\nrepo1-path={home}/repo\nlock-path={home}\nlog-level-file=off\nstart-fast=y\ncompress-type=none\n\
         [atoll]\npg1-path={home}/data\npg1-socket-path={home}\npg1-user=atoll\n"
    );
    fs::write(folder.path().join("conf"), conf).unwrap();
    let initdb = format!("{}/initdb", cluster.programs);
    run(cluster.command(&initdb, "-D data -U atoll --auth=trust --encoding=UTF8 --locale=C --no-sync"), "").succeeds();
    let (server, url) = cluster.start();
    cluster.back_rest("stanza-create");
    let mut pds = Pds::on(&url).env("ATOLL_BLOB_STORAGE", "disk").env("ATOLL_BACKUP_PARTS", "blobs").start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    cluster.back_rest("backup");

    let picture = publish(&alice, "only-in-the-log", &content(1, 1000));
    assert_eq!(shelf.run(&pds, "create").ok()["blobs"], 1);
    assert!(!shelf.file("database.dump").exists());
    Sql::connect(&url).execute("SELECT pg_create_restore_point('good')");
    alice.create(post("lost")).ok();
    pds.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": bob.did })).ok();
    shelf.run(&pds, "sync").ok();
    cluster.back_rest("check");
    pds.stop();
    stop(server);
    for lost in [folder.path().join("data"), pds.dir.join("blobs")] {
        fs::remove_dir_all(lost).unwrap();
    }

    shelf.run(&Pds::builder().stopped(), "restore").fails("recover the database first");
    cluster.back_rest("--type=name --target=good --target-action=promote restore");
    let (server, _) = cluster.start();
    assert_eq!(shelf.run(&pds, "restore").ok()["erasedAgain"]["deletedAccounts"], 1);
    pds.restart();
    assert_eq!(fetch(&pds, &alice, &picture).bytes(), content(1, 1000));
    assert_eq!(alice.export().records.len(), 1);
    assert_eq!(pds.cli(&["repos", "verify"]).ok()["verified"], 1);
    pds.stop();
    stop(server);
}
