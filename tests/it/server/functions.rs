//! The set of SQL functions that each release installs, and what lets two releases share a database.

use std::{fs, path::Path};

use atoll::{
    base::db::{Db, Functions, migrations},
    store::firehose::EventKind,
};

use super::add_a_column_to_every_table;
use crate::harness::*;

const SETS: &str = "pg_namespace WHERE nspname LIKE 'atoll\\_%'";

/// Uploads, cites, replaces and deletes, which passes through the write path's functions and the trigger.
fn write_with_a_blob(account: &Account, rkey: &str) {
    let blob = account.upload("text/plain", rkey).ok()["blob"].clone();
    account.put(rkey, json!({ "$type": "com.example.note", "file": blob })).ok();
    account.upload("text/plain", rkey).ok();
    account.put(rkey, json!({ "$type": "com.example.note", "file": blob, "edited": true })).ok();
    account.delete("com.example.note", rkey).ok();
}

#[test]
fn two_releases_each_call_their_own_functions_until_one_is_shut_out() {
    let pds = Pds::start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    write_with_a_blob(&alice, "before");

    let changed = "CREATE FUNCTION blob_lock_key(blob text) RETURNS bigint LANGUAGE sql RETURN 42";
    let settings = &pds.app().config.database;
    let key_of_the_other = || {
        RUNTIME.block_on(async {
            let other = Db::new(settings, false, Functions::new(&[&[changed]], &[])).unwrap();
            migrations::migrate(&other).await.unwrap();
            migrations::check(&other).await.unwrap();
            other.query_one("SELECT blob_lock_key('a')", &[]).await.unwrap().get::<_, i64>(0)
        })
    };
    assert_eq!(key_of_the_other(), 42);
    assert_ne!(sql.value::<i64>("SELECT blob_lock_key('a')", &[]), 42);
    write_with_a_blob(&alice, "beside");

    // The other set has no session now, but its release could still start.
    pds.cli(&["migrate"]).ok();
    assert_eq!(sql.count(SETS), 2);
    let other: String = sql.value(&format!("SELECT nspname::text FROM {SETS} ORDER BY oid DESC LIMIT 1"), &[]);
    sql.execute(&format!("COMMENT ON SCHEMA {other} IS 'SQL functions of Atoll, for schema version 11'"));
    pds.cli(&["migrate"]).ok();
    assert_eq!(sql.count(SETS), 1);
    write_with_a_blob(&alice, "after");
}

#[test]
fn a_missing_function_or_trigger_stops_start_up_until_migrate_puts_it_back() {
    let mut pds = Pds::builder().production().start();
    for (damage, missing) in [
        ("DROP FUNCTION own_blob", "function own_blob"),
        ("DROP TRIGGER release_blobs ON blobs", "trigger release_blobs"),
    ] {
        pds.stop();
        pds.sql().execute(damage);
        pds.refuses_to_start(&format!("lacks this release's SQL {missing}: run `atoll migrate`"));
        pds.cli(&["migrate"]).ok();
        pds.restart();
    }
}

#[test]
fn the_first_release_gets_checksums_and_a_changed_migration_stops_start_up() {
    let mut pds = Pds::builder().production().stopped();
    let sql = pds.sql();
    sql.execute(
        "CREATE TABLE schema_migrations (version int PRIMARY KEY, name text NOT NULL, contracts bool NOT NULL,
                                         applied_at timestamptz NOT NULL DEFAULT now())",
    );
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations")).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    for (version, file) in (1..=11).zip(&files) {
        sql.execute(&fs::read_to_string(file).unwrap());
        let name = file.file_stem().unwrap().display();
        sql.execute(&format!("INSERT INTO schema_migrations VALUES ({version}, '{name}', false)"));
    }
    pds.refuses_to_start("run `atoll migrate`");
    assert_eq!(pds.cli(&["migrate"]).ok()["applied"][0], "0012_function_sets");
    pds.restart();
    pds.stop();

    // No migration has left a function or a type with the tables. The one function there is the trigger's.
    assert_eq!(
        sql.count("pg_proc WHERE pronamespace = 'public'::regnamespace AND prorettype <> 'trigger'::regtype"),
        0
    );
    assert_eq!(sql.count("pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'c'"), 0);
    assert_eq!(sql.count("schema_migrations WHERE length(checksum) = 64"), files.len() as i64);

    sql.execute("UPDATE schema_migrations SET checksum = reverse(checksum) WHERE version = 3");
    pds.refuses_to_start("migration 0003_repositories has changed since it was applied");
    pds.cli(&["migrate"]).fails("migration 0003_repositories has changed since it was applied");
}

#[test]
fn hosts_in_schemas_of_their_own_share_a_database_and_need_only_the_right_to_create() {
    let database = Database::create();
    let (sql, name) = (database.sql(), &database.name);
    let role = format!("tenant_of_{name}");
    sql.execute(&format!(
        r#"CREATE ROLE {role} LOGIN; CREATE SCHEMA "One" AUTHORIZATION {role}; CREATE SCHEMA two AUTHORIZATION {role}"#
    ));
    let host = |schema: &str| {
        let url = database.url().replace("//atoll@", &format!("//{role}@"));
        Pds::on(&format!("{url}?options=-csearch_path%3D{schema}"))
    };
    host("two").stopped().refuses_to_start("must own the database, or be given CREATE on it");
    sql.execute(&format!("GRANT CREATE ON DATABASE {name} TO {role}"));

    let hosts = [host("%22One%22").start(), host("two").start()];
    for pds in &hosts {
        write_with_a_blob(&pds.sign_up("alice.test"), "a");
    }
    assert_eq!([r#""One".accounts"#, "two.accounts", SETS].map(|rows| sql.count(rows)), [1, 1, 2]);
    assert_eq!(sql.count("pg_class WHERE relnamespace = 'public'::regnamespace"), 0);
}

#[test]
fn a_running_node_goes_on_when_every_table_gets_a_column() {
    // With one connection of each kind, the second round runs on what the first has prepared.
    let pds = Pds::builder().env("ATOLL_THREADS", 1).env("ATOLL_RATE_LIMIT_BACKEND", "postgres").env("POOL_SIZE", 2);
    let pds = pds.env("ATOLL_BLOB_STORAGE", "postgres").start();
    let (admin, mut firehose) = (pds.admin(), pds.subscribe());
    let mut round = |handle: &str| {
        let account = pds.sign_up(handle);
        let did = account.did.as_str();
        write_with_a_blob(&account, "a");
        account.create(post("hello")).ok();
        while firehose.next_commit().repo != did {}
        assert_eq!(account.export().texts(), ["hello"]);
        account.procedure("app.bsky.actor.putPreferences", json!({ "preferences": [] })).ok();
        pds.sign_in(handle, PASSWORD);
        pds.with_token(&account.refresh).post("/xrpc/com.atproto.server.refreshSession").ok();
        admin.procedure("com.atproto.server.createInviteCode", json!({ "useCount": 1, "forAccount": did })).ok();
        let params = [("did", did), ("repo", did), ("collection", POST)];
        for method in ["server.getSession", "server.getAccountInviteCodes", "repo.listRecords", "sync.listBlobs"] {
            account.query(&format!("com.atproto.{method}"), &params).ok();
        }
        admin.query("com.atproto.admin.getInviteCodes", &[]).ok();
        admin.query("com.atproto.admin.getAccountInfo", &[("did", did)]).ok();
        admin.procedure("com.atproto.admin.deleteAccount", json!({ "did": did })).send().expect(200);
    };
    round("alice.test");
    add_a_column_to_every_table(&pds.sql());
    round("bobby.test");
}

#[test]
fn sql_and_rust_agree_on_the_kinds_of_event_and_small_functions_are_inlined() {
    use EventKind::*;
    let pds = Pds::start();
    let sql = pds.sql();
    for kind in [Commit, Sync, Identity, Account, Withdrawal] {
        let code: i16 = sql.value(&format!("SELECT kind_code(lower('{kind:?}')::event_kind)"), &[]);
        assert_eq!(code, kind as i16);
    }
    let calls = "EXPLAIN VERBOSE SELECT next_generation(1, e.body, e.ctid), kind_code('sync'), carries_content(e.kind)
                 FROM events e, repo_row(e.seq) r, node_place(e.seq, e.kind, '') n, tree_rows(e.seq, e.kind, '') t,
                      owned_blobs(ARRAY[e.seq], '{a}') b";
    let plan: String = sql.query(calls, &[]).iter().map(|row| row.get::<_, &str>(0)).collect();
    for function in "next_generation kind_code carries_content repo_row node_place tree_rows owned_blobs".split(' ') {
        assert!(!plan.contains(function), "{function} is called: {plan}");
    }
}
