//! Migrations, connections and outages.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::*;

#[test]
fn migrations_run_once_however_many_ask_and_the_server_needs_them() {
    let pds = Pds::builder().production().stopped();
    pds.refuses_to_start("run `atoll migrate`");
    let reports = std::thread::scope(|threads| {
        [(); 3].map(|()| threads.spawn(|| pds.cli(&["migrate"]).ok())).map(|thread| thread.join().unwrap())
    });
    let mut applied = reports.each_ref().map(|report| report["applied"].as_array().unwrap().len() as i64);
    applied.sort_unstable();
    assert_eq!(applied, [0, 0, reports[0]["version"].as_i64().unwrap()]);
}

#[test]
fn a_migration_that_waits_for_a_backup_lets_writes_pass() {
    let pds = Pds::start();
    let (alice, sql, backup) = (pds.sign_up("alice.test"), pds.sql(), pds.sql());
    sql.execute("DELETE FROM schema_migrations WHERE version >= 30");
    backup.execute("BEGIN; LOCK events IN ACCESS SHARE MODE");
    std::thread::scope(|scope| {
        let migrating = scope.spawn(|| pds.cli(&["migrate"]));
        eventually("the migration to wait", || {
            sql.count("pg_locks WHERE relation = 'events'::regclass AND NOT granted") > 0
        });
        let status = alice.create(post("meanwhile")).send().status;
        backup.execute("COMMIT");
        migrating.join().unwrap().succeeds();
        assert_eq!(status, 200);
    });
    assert_eq!(sql.count("schema_migrations WHERE version = 30"), 1);
}

#[test]
fn a_newer_schema_is_refused_only_once_it_contracts() {
    let mut pds = Pds::builder().production().start();
    pds.sql().execute("INSERT INTO schema_migrations (version, name, contracts) VALUES (900, 'adds a column', false)");
    pds.restart();
    pds.stop();
    pds.sql().execute("INSERT INTO schema_migrations (version, name, contracts) VALUES (901, 'drops one', true)");
    pds.refuses_to_start("upgrade Atoll");
}

#[test]
fn a_wrong_master_key_stops_start_up_unless_the_right_one_is_listed() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    pds.stop();
    let original = pds.variable("ATOLL_KEY_ENCRYPTION_KEY").to_owned();
    pds.set("ATOLL_KEY_ENCRYPTION_KEY", "CQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQk=");
    pds.refuses_to_start("ATOLL_KEY_ENCRYPTION_KEY is not the key");
    pds.set("ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS", original).restart();
    alice.create(post("still signed")).ok();
}

#[test]
fn without_the_database_requests_get_503_and_service_resumes_by_itself() {
    let pds = Pds::builder().linked().start();
    let alice = pds.sign_up("alice.test");
    let mut firehose = pds.subscribe();
    let requests = || {
        let session = alice.query("com.atproto.server.getSession", &[]);
        [session, alice.create(post("hello")), pds.sign_in_request("alice.test", PASSWORD), pds.get("/health/ready")]
    };
    for fault in [Link::cut, Link::stall] {
        fault(pds.link());
        std::thread::scope(|threads| {
            for request in requests() {
                threads.spawn(move || assert!(request.send().expect(503).header("retry-after").is_some()));
            }
            let health = pds.get("/xrpc/_health").fails(503, "Service Unavailable");
            assert!(health.json()["version"].is_string());
            pds.get("/health").ok();
        });
        pds.link().cut();
        pds.link().restore();
        requests().iter().for_each(|request| eventually("service to resume", || request.send().status == 200));
        assert_eq!(firehose.next_commit().repo, alice.did);
    }
}

#[test]
fn commits_are_flushed_even_where_the_database_would_not() {
    let builder = Pds::builder().stopped();
    let name = &builder.database().name;
    builder.sql().execute(&format!("ALTER DATABASE {name} SET synchronous_commit = off"));
    let mut pds = builder;
    pds.restart();
    pds.sql().execute(
        "CREATE TABLE seen (setting text);
         CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN INSERT INTO seen VALUES (current_setting(''synchronous_commit'')); RETURN NEW; END';
         CREATE TRIGGER see BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION see()",
    );
    pds.sign_up("alice.test").create(post("durable")).ok();
    assert_eq!((pds.sql().count("seen"), pds.sql().count("seen WHERE setting = 'on'")), (5, 5));
}

/// Speaks PostgreSQL's TLS negotiation in front of `backend`.
fn tls_front(backend: u16) -> u16 {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (port, acceptor) =
        (listener.local_addr().unwrap().port(), tokio_rustls::TlsAcceptor::from(tls::server_config(&["localhost"])));
    RUNTIME.spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let acceptor = acceptor.clone();
            tokio::spawn(async move {
                client.read_u64().await?;
                client.write_all(b"S").await?;
                let mut server = tokio::net::TcpStream::connect(("127.0.0.1", backend)).await?;
                tokio::io::copy_bidirectional(&mut acceptor.accept(client).await?, &mut server).await
            });
        }
    });
    port
}

#[test]
fn the_database_is_reached_over_verified_tls() {
    let mut pds = Pds::builder().linked().unset("SSL_CERT_FILE").stopped();
    let (port, name) = (tls_front(pds.link().port), pds.database().name.clone());
    let trust = format!("sslrootcert={}", tls::authority().display());
    for url in [
        format!("localhost:{port}/{name}?sslmode=require"),
        format!("127.0.0.1:{port}/{name}?sslmode=verify-full&{trust}"),
    ] {
        pds.set("DATABASE_URL", format!("postgres://atoll@{url}")).refuses_to_start("certificate");
    }
    pds.set("DATABASE_URL", format!("postgres://atoll@localhost:{port}/{name}?sslmode=verify-full&{trust}")).restart();
    let alice = pds.sign_up("alice.test");
    alice.create(post("over TLS")).ok();
    assert_eq!(alice.export().texts(), ["over TLS"]);
}

#[test]
fn reads_probe_tables_that_were_tiny_when_they_were_planned() {
    let mut pds = Pds::builder().env("ATOLL_THREADS", 1).start();
    let (alice, sql, mut firehose) = (pds.sign_up("alice.test"), pds.sql(), pds.subscribe());
    alice.procedure("app.bsky.actor.putPreferences", json!({ "preferences": [] })).ok();
    let mut read_every_way = |rkey: &str| {
        let blob = alice.upload("text/plain", rkey).ok()["blob"].clone();
        alice.put(rkey, json!({ "$type": "com.example.note", "file": blob })).ok();
        firehose.next_commit();
        let (did, cid) = (alice.did.as_str(), text(&blob["ref"]["$link"]));
        let params = [("did", did), ("repo", did), ("collection", "com.example.note"), ("rkey", rkey)];
        for method in ["server.getSession", "repo.getRecord", "repo.listRecords", "sync.getRecord", "sync.getHead"] {
            alice.query(&format!("com.atproto.{method}"), &params).send().expect(200);
        }
        alice.query("com.atproto.sync.getBlob", &[("did", did), ("cid", &cid)]).send().expect(200);
        alice.query("app.bsky.actor.getPreferences", &[]).ok();
    };
    sql.execute("VACUUM ANALYZE");
    read_every_way("a");

    sql.execute(
        "SET session_replication_role = replica;
        CREATE TEMPORARY VIEW others AS SELECT n FROM generate_series(1001, 6000) n;
        INSERT INTO accounts (did, handle, email, password_hash, signing_key) SELECT n, n, n, '', '' FROM others;
        INSERT INTO repos SELECT n, '', 1, '', 0, '', 0, 0, 0 FROM others;
        INSERT INTO sessions (id, account_id, kind, expires_at) SELECT n, n, 'password', 'infinity' FROM others;
        INSERT INTO preferences SELECT n FROM others;
        INSERT INTO blobs SELECT n, n, 'postgres', '', 0, true FROM others;
        INSERT INTO withheld_accounts SELECT n FROM others",
    );
    read_every_way("b");
    drop(firehose);
    assert_eq!(pds.stop_and_list_scans(), [""; 0]);
}
