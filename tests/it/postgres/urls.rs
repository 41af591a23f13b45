//! `DATABASE_URL` leads where it leads `psql`.

use std::{fs, os::unix::fs::PermissionsExt};

use atoll::base::config::{DatabaseUrl, Setting};

use super::*;

#[test]
fn a_url_reaches_the_server_and_database_that_psql_reaches() {
    let mut pds = Pds::builder().linked().start();
    pds.sign_up("alice.test");
    let (sql, port, name) = (pds.sql(), pds.link().port, pds.database().name.clone());
    let folder = pds.database().url().split(['@', '/']).nth(3).unwrap().to_owned();
    let decoy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (wrong, closed) = (decoy.local_addr().unwrap().port(), free_port());
    let keep_alive = "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=9000";
    let urls = [
        format!("postgres://atoll@127.0.0.1:{wrong}/{name}?port={port}&{keep_alive}&connect_timeout=20"),
        format!("postgres://atoll@127.0.0.1:{wrong}/{name}?host={folder}&port=5432&sslmode=require"),
        format!("postgresql://nobody@127.0.0.2:{port}/other?host=127.0.0.1&dbname={name}&user=atoll&sslmode=allow"),
        format!(
            "postgres:///{name}?user=atoll&host=127.0.0.1,127.0.0.1&port={closed},{port}&target_session_attrs=primary"
        ),
        format!(
            "postgres://atoll:a?b@db.invalid:{port}/{name}?hostaddr=127.0.0.1&gssencmode=disable&client_encoding=utf8"
        ),
        format!("postgres://127.0.0.1:{port}/{name}?user=atoll&password=a@b+c&port={wrong}&port={port}&sslrootcert="),
    ];
    for url in &urls {
        assert_eq!(psql(&sql, url, "SELECT handle FROM accounts").succeeds(), "alice.test\n", "{url}");
        // The pool, a core's own connections and pg_dump each find their own way.
        pds.set("DATABASE_URL", url).restart();
        pds.query("com.atproto.repo.listRecords", &[("repo", "alice.test"), ("collection", POST)]).ok();
        assert_eq!(back_up(&pds, scratch().path())["accounts"], 1, "{url}");
    }
    decoy.set_nonblocking(true).unwrap();
    assert!(decoy.accept().is_err(), "something went to the port that the query replaced");
}

#[test]
fn what_cannot_be_followed_is_named_without_the_password() {
    for (rest, reason) in [
        ("host/db?sslcrl=list.pem", "`sslcrl`"),
        ("host/db?pgbouncer=true", "`pgbouncer`"),
        ("host/db?password=a&secret1=b", "a key that Atoll does not support"),
        ("host/db?sslmode=yes", "sslmode other than"),
        ("host/db?gssencmode=require", "gssencmode other than"),
        ("host/db?target_session_attrs=prefer-standby", "target_session_attrs other than"),
        ("host/db?sslcert=client.pem", "both sslcert and sslkey"),
        ("host/db?keepalives_idle=soon", "invalid keepalives_idle"),
        ("host:99999/db", "invalid port"),
        ("a,b,c/db?port=1,2", "a port for each host"),
        ("host,%2Fsocket/db", "a socket together with"),
        ("[::1/db", "must be a URL"),
    ] {
        let problem = DatabaseUrl::parse(&format!("postgres://me:secret@{rest}")).err().expect(rest);
        assert!(problem.contains(reason) && !problem.contains("secret"), "{rest}: {problem}");
    }
    let url = DatabaseUrl::parse("postgres://me:a/b+c@[::1]:6/db").unwrap().connection;
    assert_eq!((url.get_password(), url.get_ports(), url.get_dbname()), (Some(&b"a/b+c"[..]), &[6][..], Some("db")));
}

#[test]
fn a_variable_that_would_lead_psql_elsewhere_is_refused() {
    let mut pds = Pds::on("postgres://").production().stopped();
    for (name, value) in [("PGUSER", "other"), ("PGDATABASE", "other"), ("PGPORT", "5433"), ("PGHOST", "/nowhere")] {
        pds.set(name, value).cli(&["migrate"]).fails(&format!("does not read {name}"));
    }
}

#[test]
fn a_password_comes_from_where_psql_finds_it() {
    let folder = scratch();
    let (cluster, url) = start_postgres(folder.path(), &[]);
    Sql::connect(&url).execute(r"ALTER ROLE atoll PASSWORD 'a:b\c'");
    Sql::connect(&url).execute("CREATE DATABASE guarded");
    drop(cluster);
    let rules = "local guarded all scram-sha-256\nlocal all all trust\n";
    fs::write(folder.path().join("postgres/data/pg_hba.conf"), rules).unwrap();
    let (_cluster, url) = start_postgres(folder.path(), &[]);
    let url = format!("{url}?dbname=guarded");
    let file = folder.path().join(".pgpass");
    let lines = "# ours\r\n*:*:*:other:wrong\r\n*:1:*:*:wrong\r\n*:5432:guarded:atoll:a\\:b\\\\c\r\n*:*:*:*:wrong\r\n";
    fs::write(&file, lines).unwrap();
    let set_mode = |mode| fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();

    set_mode(0o644);
    let mut pds = Pds::on(&url).production().stopped();
    pds.set("HOME", folder.path().display());
    pds.cli(&["migrate"]).fails("password");
    set_mode(0o600);
    pds.cli(&["migrate"]).succeeds();
    pds.set("PGPASSFILE", folder.path().join("none").display()).cli(&["migrate"]).fails("password");
    pds.set("DATABASE_URL", format!("{url}&passfile={}", file.display())).cli(&["migrate"]).succeeds();
    pds.set("DATABASE_URL", &url).set("PGPASSWORD", r"a:b\c");
    back_up(&pds, scratch().path());
}
