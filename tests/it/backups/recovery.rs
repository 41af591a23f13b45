//! Point-in-time recovery, by PostgreSQL's own means.

use std::fs;

use crate::harness::{Pds, Sql, base_backup, post, scratch, start_postgres, text};

#[test]
fn after_a_recovery_to_an_earlier_moment_relays_are_put_right_without_a_command() {
    let (old, new) = (scratch(), scratch());
    let (cluster, url) = start_postgres(old.path(), &[]);
    let mut pds = Pds::on(&url).start();
    let (alice, sql, data) = (pds.sign_up("alice.test"), Sql::connect(&url), new.path().join("postgres/data"));
    base_backup(&url, new.path());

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
    let (_cluster, url) = start_postgres(new.path(), &recovery);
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
