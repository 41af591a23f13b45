//! Point-in-time recovery, by PostgreSQL's own means.

use std::{fs, path::Path, process::Command};

use atoll::dev::{Cluster, Instance, Role};

use crate::harness::{Pds, Sql, post, run, scratch, text};

pub fn start(folder: &Path, parameters: &[&str]) -> (Cluster, String) {
    let parameters = [&["fsync=off", "shared_buffers=32MB", "wal_keep_size=128MB"], parameters].concat();
    let cluster = Instance::open(folder, Role::Server).unwrap().postgres_with(&parameters).unwrap();
    let socket = folder.join("postgres").display().to_string().replace('/', "%2F");
    (cluster, format!("postgres://atoll@{socket}/postgres"))
}

#[test]
fn after_a_recovery_to_an_earlier_moment_relays_are_put_right_without_a_command() {
    let (old, new) = (scratch(), scratch());
    let (cluster, url) = start(old.path(), &[]);
    let mut pds = Pds::on(&url).start();
    let (alice, sql, data) = (pds.sign_up("alice.test"), Sql::connect(&url), new.path().join("postgres/data"));
    let programs: String = sql.value("SELECT setting FROM pg_config WHERE name = 'BINDIR'", &[]);
    let mut copy = Command::new(format!("{programs}/pg_basebackup"));
    copy.args(["--checkpoint=fast", "--no-sync", "--dbname", &url, "--pgdata"]).arg(&data);
    run(copy, "").succeeds();

    alice.create(post("only in the log")).ok();
    sql.execute("SELECT pg_create_restore_point('good')");
    let lost_rev = text(&alice.create(post("lost")).ok()["commit"]["rev"]);
    let cursor: i64 = sql.value("SELECT max(seq) FROM events", &[]);
    pds.stop();
    drop((sql, cluster));

    let log = fs::read_dir(old.path().join("postgres/data/pg_wal")).unwrap().map(Result::unwrap);
    for segment in log.filter(|entry| entry.path().is_file()) {
        fs::copy(segment.path(), data.join("pg_wal").join(segment.file_name())).unwrap();
    }
    fs::write(data.join("recovery.signal"), "").unwrap();
    let recovery =
        ["restore_command=false", "recovery_target_name=good", "recovery_target_action=promote", "hot_standby=off"];
    let (_cluster, url) = start(new.path(), &recovery);
    pds.set("DATABASE_URL", url).restart();

    let mut relay = pds.subscribe_from(cursor);
    let (sync, export) = (relay.next_of("#sync"), alice.export());
    assert_eq!(export.texts(), ["only in the log"]);
    assert_eq!(sync.blocks().commit(&alice.key()), export.commit);
    assert!(export.commit.rev > lost_rev);
    alice.create(post("next")).ok();
    assert_eq!(relay.next_commit().prev_data, Some(export.commit.data));
    assert_eq!(pds.cli(&["repos", "verify"]).ok()["verified"], 1);
}
