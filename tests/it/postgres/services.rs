//! What Aurora, Neon and PgBouncer do differently.

use std::{fs, process::Command};

use crate::harness::*;

#[test]
fn without_the_wal_functions_no_sequence_number_is_given_twice() {
    let (first, copy) = (scratch(), scratch());
    let (cluster, admin) = start_postgres(first.path(), &[]);
    let as_owner = |url: &str| url.replace("//atoll@", "//owner@");
    Sql::connect(&admin).execute(
        "CREATE ROLE owner LOGIN; ALTER DATABASE postgres OWNER TO owner;
         REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn, pg_walfile_name, pg_control_checkpoint FROM PUBLIC",
    );
    let mut pds = Pds::on(&as_owner(&admin)).start();
    let alice = pds.sign_up("alice.test");
    let write = |url: &str| {
        alice.create(post("hello")).ok();
        let sql = Sql::connect(url);
        (sql.value::<i64>("SELECT max(seq) FROM events", &[]), sql.count("owed_announcements"))
    };
    let (before, _) = write(&admin);
    pds.restart();
    assert_eq!(write(&admin), (before + 1, 0), "a restart of Atoll changes nothing");
    pds.stop();
    drop(cluster);

    // This copy has not even a crash to tell it from the original.
    let mut duplicate = Command::new("cp");
    duplicate.arg("-a").arg(first.path().join("postgres")).arg(copy.path());
    run(duplicate, "").succeeds();
    let (cluster, admin) = start_postgres(first.path(), &[]);
    pds.restart();
    let (seen, owed) = write(&admin);
    assert_eq!(owed, 0, "a restart of PostgreSQL announces nothing");
    pds.stop();
    drop(cluster);
    let (cluster, admin) = start_postgres(copy.path(), &[]);
    pds.set("DATABASE_URL", as_owner(&admin)).restart();
    let (seen_later, _) = write(&admin);
    assert!(seen_later > seen);
    pds.stop();
    drop(cluster);

    // A promoted standby may lack commits, so the repositories are announced again.
    fs::write(first.path().join("postgres/data/recovery.signal"), "").unwrap();
    let (_cluster, admin) = start_postgres(first.path(), &["restore_command=false", "hot_standby=off"]);
    pds.set("DATABASE_URL", as_owner(&admin)).restart();
    let announcement = pds.subscribe_from(seen).next_of("#sync");
    assert!(announcement.body["seq"].as_i64().unwrap() > seen_later);
}

#[test]
fn on_neon_fsync_may_be_off_and_a_branch_is_a_new_lineage() {
    let mut pds = Pds::start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let durability = |pds: &Pds| {
        let report = pds.cli(&["doctor"]).json();
        text(
            &report["checks"].as_array().unwrap().iter().find(|entry| entry["check"] == "durability").unwrap()["status"],
        )
    };
    assert_eq!(durability(&pds), "failed");
    let newest = || sql.value::<i64>("SELECT max(seq) FROM events", &[]);
    let mut switch_to = |timeline: &str| {
        sql.execute(&format!("ALTER DATABASE {} SET neon.timeline_id = '{timeline}'", pds.database().name));
        let before = newest();
        pds.restart();
        alice.create(post("hello")).ok();
        assert!(newest() > before + 1000);
    };
    switch_to("de200bd42b49cc1814412c7e592dd6e9");
    switch_to("b3b863fa45fa9e57e615f9f2d944e601");
    assert_eq!(durability(&pds), "ok");
}

#[test]
#[ignore = "needs PgBouncer"]
fn a_pooler_is_refused_unless_it_keeps_sessions() {
    let mut pds = Pds::builder().linked().stopped();
    let (folder, name, backend) = (scratch(), pds.database().name.clone(), pds.link().port);
    for takes_turns in [0, 1] {
        let (port, server) = (free_port(), format!("host=127.0.0.1 port={backend} dbname={name} user=atoll"));
        let settings = format!(
            "[databases]\nshared = {server} pool_mode=transaction\nown = {server} pool_mode=session\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             server_round_robin = {takes_turns}\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        let mut command = Command::new("pgbouncer");
        command.args(rustix::process::geteuid().is_root().then_some("--user=nobody"));
        command.arg(folder.path().join("pgbouncer.ini"));
        let mut pooler = Process::spawn(command);
        pooler.wait_for_port(port);
        let url = |pool: &str| format!("postgres://atoll@127.0.0.1:{port}/{pool}");

        pds.set("DATABASE_URL", url("own")).restart();
        pds.sign_up(&format!("user{takes_turns}.test")).create(post("pooled")).ok();
        pds.stop();

        pds.set("DATABASE_URL", url("shared")).cli(&["migrate"]).fails("pooler in transaction mode");
        // Open transactions make the pool grow, so that it has several backends to choose from.
        let busy = [(); 2].map(|()| Sql::connect(&url("shared")));
        for statement in ["BEGIN", "COMMIT"] {
            busy.iter().for_each(|sql| sql.execute(statement));
        }
        pds.refuses_to_start("pool_mode = session");
        assert!(pds.cli(&["doctor"]).stdout.contains("pooler in transaction mode"));
    }
}
