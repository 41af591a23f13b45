//! What a release stored opens whole in this binary. `README.md` says how the files were made.

mod contents;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use aws_lc_rs::hmac;
use data_encoding::{BASE64, BASE64URL_NOPAD};
use jiff::Timestamp;

use crate::{
    blobs::s3::S3,
    harness::{
        Database, Pds, Sql, Value,
        mail::{Security, Smtp},
        run, text,
    },
    identity::stage::Plc,
    upkeep::{pass, tables_with, verdict},
};

/// Tables whose rows rightly change at the first connection to another cluster.
const LINEAGE: [&str; 2] = ["firehose", "owed_announcements"];

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/upgrades/0.1.0").join(name)
}

fn load_dump(database: &Database) {
    database.sql().execute(&fs::read_to_string(file("database.sql")).unwrap());
}

/// The tables of the database that meet `condition`, which is about `pg_class`.
fn tables(sql: &Sql, condition: &str) -> Vec<String> {
    let own = "relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition";
    sql.value(&format!("SELECT ARRAY(SELECT relname::text FROM pg_class WHERE {own} AND {condition})"), &[])
}

/// A production host with an empty database, and the neighbours that the release's host had.
struct Upgrade {
    pds: Pds,
    /// What the release's users knew: their DIDs, tokens, codes and keys.
    facts: Value,
    /// The release's rows, which no command touches.
    original: Database,
    plc: Plc,
    s3: S3,
    smtp: Smtp,
}

impl Upgrade {
    fn new() -> Self {
        let facts: Value = serde_json::from_slice(&fs::read(file("facts.json")).unwrap()).unwrap();
        let (plc, s3, smtp, original) = (Plc::start(), S3::start(), Smtp::start(Security::Plain), Database::create());
        load_dump(&original);
        for (did, log) in facts["directory"].as_object().unwrap() {
            log.as_array().unwrap().iter().for_each(|operation| plc.submit(did, operation));
        }
        let pds = s3
            .configure(Pds::builder().production())
            .env("ATOLL_PLC_DIRECTORY_URL", &plc.mock.url)
            .env("ATOLL_EMAIL_SMTP_URL", smtp.url())
            .env("ATOLL_EMAIL_FROM_ADDRESS", "pds@example.com")
            .env("ATOLL_SIGNUP_ENABLED", true)
            .env("ATOLL_INVITE_CODE_REQUIRED", true)
            .env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "127.0.0.0/8")
            .stopped();
        Self { pds, facts, original, plc, s3, smtp }
    }

    /// Each row that was meant to last is there, with every value that it had. It may have new columns.
    fn assert_rows_kept(&self, rewritten: &[&str]) {
        let (before, after) = (self.original.sql(), self.pds.sql());
        let mut lost = Vec::new();
        for table in tables(&before, "relpersistence = 'p' AND relkind = 'r'") {
            if !LINEAGE.contains(&&*table) && !rewritten.contains(&&*table) {
                let rows: String = before.value(&format!("SELECT jsonb_agg(t)::text FROM {table} t"), &[]);
                let missing = format!(
                    "SELECT ARRAY(SELECT '{table} ' || kept::text FROM jsonb_array_elements($1::text::jsonb) kept
                                  WHERE NOT EXISTS (SELECT FROM {table} t WHERE to_jsonb(t) @> kept))"
                );
                lost.extend(after.value::<Vec<String>>(&missing, &[&rows]));
            }
        }
        assert!(lost.is_empty(), "rows were lost or changed: {lost:#?}");
    }

    /// Seconds since the release's host stopped.
    fn age(&self) -> i64 {
        Timestamp::now().as_second() - text(&self.facts["madeAt"]).parse::<Timestamp>().unwrap().as_second()
    }

    /// Moves the release's times forward, as if its host had just stopped, so that nothing has expired on any date.
    fn make_recent(&self) {
        let columns = "SELECT table_name::text, column_name::text FROM information_schema.columns
                       WHERE table_schema = 'public' AND data_type = 'timestamp with time zone'";
        let (sql, age, made) = (self.pds.sql(), self.age(), text(&self.facts["madeAt"]));
        for row in self.original.sql().query(columns, &[]) {
            let (table, column): (&str, &str) = (row.get(0), row.get(1));
            // Any other time that is later than the files was written by this binary.
            let old = if column == "expires_at" { "true".to_owned() } else { format!("{column} <= '{made}'") };
            sql.execute(&format!("UPDATE {table} SET {column} = {column} + interval '{age} seconds' WHERE {old}"));
        }
    }

    /// A token of the release with its times moved likewise, and all else as it was.
    fn recent_token(&self, token: &Value) -> String {
        let token = text(token);
        let parts: Vec<_> = token.split('.').collect();
        let mut claims: Value = serde_json::from_slice(&BASE64URL_NOPAD.decode(parts[1].as_bytes()).unwrap()).unwrap();
        for name in ["iat", "exp"] {
            claims[name] = (claims[name].as_i64().unwrap() + self.age()).into();
        }
        let signed = format!("{}.{}", parts[0], BASE64URL_NOPAD.encode(claims.to_string().as_bytes()));
        let key = BASE64.decode(self.pds.variable("ATOLL_SESSION_SIGNING_KEY").as_bytes()).unwrap();
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes());
        format!("{signed}.{}", BASE64URL_NOPAD.encode(signature.as_ref()))
    }

    fn serve_and_find_everything(mut self) {
        self.make_recent();
        self.pds.restart();
        self.find_everything();
        self.wait_out_the_notice();
    }

    /// The workers that the release left off delete nothing for a week, and then what they said they would.
    fn wait_out_the_notice(mut self) {
        let (sql, gone) = (self.pds.sql(), text(&self.facts["accounts"]["gone"]["did"]));
        self.pds.wait_for_log("workers will delete");
        self.pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).set("ATOLL_METRICS_ENABLED", true);
        let aged = "events WHERE created_at < now() - interval '1 year'";
        sql.execute("UPDATE events SET created_at = created_at - interval '1 year'");
        let events = sql.count(aged);
        pass(&mut self.pds, 6);
        assert_eq!((sql.count(aged), &verdict(&self.pds)["status"]), (events, &Value::from("warning")));
        assert_eq!(tables_with(&sql, &gone), ["audit_log", "events", "invite_uses"]);

        pass(&mut self.pds, 2);
        assert_eq!((sql.count(aged), &verdict(&self.pds)["status"]), (0, &Value::from("ok")));
        assert_eq!(tables_with(&sql, &gone), ["audit_log"]);
        assert_eq!(self.pds.cli(&["repos", "verify"]).ok()["verified"], sql.count("repos"));
    }
}

fn copy_into(folder: &Path, source: &str) {
    let mut copy = Command::new("cp");
    copy.arg("-R").arg(file(source).join(".")).arg(folder);
    run(copy, "").succeeds();
}

#[test]
fn the_releases_dump_has_rows_in_every_table() {
    let database = Database::create();
    load_dump(&database);
    let sql = database.sql();
    let (empty, filled): (Vec<_>, Vec<_>) = tables(&sql, "true").into_iter().partition(|table| sql.count(table) == 0);
    assert_eq!((empty, filled.len()), (Vec::new(), 44));
}

#[test]
fn the_releases_database_migrates_with_everything_in_it() {
    let upgrade = Upgrade::new();
    load_dump(upgrade.pds.database());
    // An upgrade happens in place, so the release would know this cluster as its own.
    upgrade.pds.sql().execute("UPDATE firehose SET lineage = current_lineage()");
    copy_into(&upgrade.pds.dir, "data");
    copy_into(&upgrade.s3.object(""), "bucket/blobs");
    upgrade.pds.cli(&["migrate"]).ok();
    upgrade.assert_rows_kept(&[]);
    upgrade.serve_and_find_everything();
}

#[test]
fn the_releases_backup_verifies_and_restores_with_everything_in_it() {
    let (upgrade, backup) = (Upgrade::new(), file("backup").display().to_string());
    assert_eq!(upgrade.pds.cli(&["backup", "verify", &backup]).ok()["format"], 1);
    assert_eq!(upgrade.pds.cli(&["backup", "restore", &backup]).ok()["blobs"], 5);
    // Heads are signed again, and blobs go into one backend without those that have no owner.
    upgrade.assert_rows_kept(&["repos", "blobs", "blob_chunks", "blob_leases", "blob_cleanup"]);
    upgrade.serve_and_find_everything();
}
