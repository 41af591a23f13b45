//! `atoll dev` and `--data-dir`, on instances with clusters of their own.

mod instance;
mod production;

use std::path::Path;
use std::process::Command;

use crate::harness::{Pds, atoll, post, run, scratch};

#[test]
fn variables_override_the_defaults_and_are_validated() {
    let mut pds = Pds::builder().env("ATOLL_PUBLIC_URL", "https://pds.example.com").start();
    assert!(!pds.dir.join("postgres").exists(), "DATABASE_URL did not keep a cluster from starting");
    assert_eq!(pds.query("com.atproto.server.describeServer", &[]).ok()["did"], "did:web:pds.example.com");
    pds.wait_for_log("curl http://localhost:");

    pds.stop();
    pds.set("ATOLL_KEY_ENCRYPTION_KEY", "short").refuses_to_start("ATOLL_KEY_ENCRYPTION_KEY");
    // The instance's own generated key applies again, and is not the one that sealed this database.
    pds.unset("ATOLL_KEY_ENCRYPTION_KEY").refuses_to_start("is not the key that sealed");
}

#[test]
fn a_command_refuses_a_folder_that_is_no_instance() {
    let folder = scratch();
    for dir in [folder.path(), &folder.path().join("missing")] {
        let mut command = atoll();
        command.arg("--data-dir").arg(dir).arg("migrate");
        run(command, "").fails("is not an Atoll instance");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn either_io_driver_serves_writes_and_the_firehose() {
    for driver in ["auto", "epoll"] {
        let pds = Pds::builder().env("ATOLL_IO_DRIVER", driver).start();
        let chosen = pds.wait_for_log("driver=");
        assert!(chosen.contains("epoll") || driver == "auto" && chosen.contains("uring"), "{chosen}");
        let alice = pds.sign_up("alice.test");
        let mut firehose = pds.subscribe();
        let created = alice.create(post(driver)).ok();
        assert_eq!(firehose.next_commit().verify(&alice.key()).cid.to_string(), created["commit"]["cid"]);
        assert_eq!(alice.export().texts(), [driver]);
    }
}

#[test]
#[ignore = "needs Node"]
fn the_official_client_posts_and_the_official_consumer_verifies_it() {
    let pds = Pds::start();
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node/official.mjs")).arg(&pds.url);
    let events = run(node, "").ok();
    let posts = ["create first", "create second", "update second, edited", "delete"];
    assert_eq!(
        events,
        serde_json::json!({ "account": ["identity alice.test", "account active", "sync"], "posts": posts })
    );
}
