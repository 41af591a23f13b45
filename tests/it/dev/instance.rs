use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::process::Command;

use atoll::dev::{Instance, Role};
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Pds, Process, Sql, eventually, free_port, pluck, post, run, scratch, text};

fn postmaster(dir: &Path) -> Option<Pid> {
    let file = fs::read_to_string(dir.join("postgres/data/postmaster.pid")).ok()?;
    Pid::from_raw(file.lines().next()?.parse().ok()?)
}

/// Every PostgreSQL process holds this lock.
fn postgres_is_gone(dir: &Path) -> bool {
    File::open(dir.join("postgres")).unwrap().try_lock().is_ok()
}

#[test]
fn an_instance_is_private_and_outlives_kills_of_either_process() {
    // Closed to PostgreSQL's user, and too long for a socket's address.
    let parent = scratch();
    let dir = parent.path().join("long name ".repeat(15));
    DirBuilder::new().mode(0o700).create(&dir).unwrap();
    let mut pds = Pds::private().data_dir(&dir).start();
    let alice = pds.sign_up("alice.test");
    alice.create(post("before")).ok();

    for (name, mode) in [("", 0o700), ("secrets.env", 0o600), ("postgres", 0o700), ("postgres.log", 0o600)] {
        assert_eq!(dir.join(name).metadata().unwrap().mode() & 0o777, mode, "{name}");
    }
    assert_ne!(dir.join("postgres/data").metadata().unwrap().uid(), 0);
    let mut second = pds.command(&["dev"]);
    second.env("PORT", free_port().to_string());
    run(second, "").fails("another server is running");

    pds.kill();
    eventually("PostgreSQL to follow the server", || postgres_is_gone(&dir));
    pds.restart();
    alice.create(post("after the server's death")).ok();

    let killed = postmaster(&dir).unwrap();
    kill_process(killed, Signal::KILL).unwrap();
    eventually("a new PostgreSQL", || postmaster(&dir).is_some_and(|pid| pid != killed));
    // Each connection finds out for itself, and a put can be repeated.
    let again = |text: &str| alice.put(&format!("7zzzzzzzzzzz{}", &text[..1]), post(text)).send().status == 200;
    eventually("writes to resume", || again("a database restart"));

    // As in a power cut, nothing gets to clean up.
    pds.process().signal(Signal::STOP);
    kill_process(postmaster(&dir).unwrap(), Signal::KILL).unwrap();
    pds.kill();
    pds.restart();
    assert!(again("both at once"));
    assert_eq!(alice.export().texts(), ["before", "after the server's death", "a database restart", "both at once"]);

    pds.stop();
    eventually("PostgreSQL to be gone", || postgres_is_gone(&dir));
    assert_eq!(postmaster(&dir), None, "PostgreSQL did not shut down cleanly");
}

#[test]
fn commands_act_on_a_running_or_stopped_instance_and_a_copy_runs_beside_it() {
    let mut pds = Pds::private().start();
    let alice = pds.sign_up("alice.test");
    let blob = alice.upload("text/plain", "kept on disk").ok()["blob"].clone();
    alice.create(serde_json::json!({ "$type": "com.example.file", "file": blob })).ok();
    assert!(pds.dir.join("blobs").is_dir());

    let while_running = text(&pds.cli(&["invites", "create"]).ok()["code"]);
    let report = pds.cli(&["doctor"]).ok();
    assert!(
        pluck(&report["checks"], "status").iter().all(|status| status == "ok" || status == "skipped"),
        "{report:#}"
    );
    pds.stop();
    let while_stopped = text(&pds.cli(&["invites", "create"]).ok()["code"]);
    assert_eq!(postmaster(&pds.dir), None, "the command left PostgreSQL running");

    // A plain copy belongs to whoever made it.
    let mut copy = Pds::private().env("ATOLL_INVITE_CODE_REQUIRED", true).stopped();
    let mut cp = Command::new("cp");
    cp.arg("-r").arg(pds.dir.join(".")).arg(&copy.dir);
    run(cp, "").succeeds();
    copy.restart();
    pds.restart();
    for (handle, code) in [("bob.test", while_running), ("carol.test", while_stopped)] {
        copy.sign_up_request(handle).with("inviteCode", code).ok();
        pds.sign_up(handle);
    }
    let file = [("did", &*alice.did), ("cid", blob["ref"]["$link"].as_str().unwrap())];
    assert_eq!(copy.query("com.atproto.sync.getBlob", &file).bytes(), b"kept on disk");
    pds.stop();
    copy.stop();
}

#[test]
fn a_server_that_starts_or_stops_waits_for_a_command() {
    let pds = Pds::private().stopped();
    let mut first = Process::spawn(pds.command(&["dev"]));
    let health = pds.get("/xrpc/_health");
    first.wait_until(|| health.try_send().is_ok());
    let command = Instance::open(&pds.dir, Role::Command).unwrap();

    let guest = command.postgres().unwrap();
    let sql = Sql::connect(&guest.url());
    let show = |name: &str| sql.value::<String>("SELECT current_setting($1)", &[&name]);
    assert_eq!(["fsync", "listen_addresses", "server_encoding"].map(show), ["on", "", "UTF8"]);
    first.signal(Signal::TERM);
    eventually("the server to wait", || first.log().contains("waiting for commands"));
    sql.execute("CREATE TABLE work AS SELECT 1");
    drop((sql, guest));
    assert!(first.wait().success());

    let owner = command.postgres().unwrap();
    let mut second = Process::spawn(pds.command(&["dev"]));
    eventually("the server to wait", || second.log().contains("waiting for another process"));
    assert_eq!(Sql::connect(&owner.url()).count("work"), 1);
    drop(owner);
    second.wait_until(|| health.try_send().is_ok());
    pds.sign_up("alice.test");
    second.signal(Signal::TERM);
    assert!(second.wait().success());
}
