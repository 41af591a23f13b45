//! `pds.env`, and which targets are taken. These need no Node: the installation has no accounts.

use std::fs;

use rusqlite::Connection;
use tempfile::TempDir;

use super::{parse, snapshot};
use crate::harness::*;

/// As the reference's installer writes it, with mail added.
const PDS_ENV: &str = "\
PDS_HOSTNAME=pds.example.com
PDS_JWT_SECRET=0f1e2d3c4b5a69788796a5b4c3d2e1f0
PDS_ADMIN_PASSWORD=00112233445566778899aabbccddeeff
PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX=5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a
PDS_DATA_DIRECTORY=/pds
PDS_BLOBSTORE_DISK_LOCATION=/pds/blocks
PDS_BLOB_UPLOAD_LIMIT=104857600
PDS_BSKY_APP_VIEW_URL=https://appview.example.com
PDS_BSKY_APP_VIEW_DID=did:web:appview.example.com
PDS_CRAWLERS=https://relay.example.com
PDS_EMAIL_SMTP_URL=smtps://user:secret@mail.example.com:465/
PDS_EMAIL_FROM_ADDRESS=pds@example.com
LOG_ENABLED=true
";

fn installation() -> TempDir {
    let folder = scratch();
    let create = |file: &str, tables: &str| {
        let database = Connection::open(folder.path().join(file)).unwrap();
        database.execute_batch(&format!("PRAGMA journal_mode = WAL; {tables}")).unwrap();
    };
    create(
        "account.sqlite",
        "CREATE TABLE kysely_migration AS SELECT '007' AS name, '2026-01-01T00:00:00.000Z' AS timestamp;
          CREATE TABLE actor (did); CREATE TABLE invite_code (code);
         CREATE TABLE account (did, email, passwordScrypt); CREATE TABLE app_password (passwordScrypt);
         CREATE TABLE refresh_token (id); CREATE TABLE token (tokenId)",
    );
    // Each body is {"did": "did:web:a.test"}.
    create(
        "sequencer.sqlite",
        "CREATE TABLE repo_seq (seq INTEGER PRIMARY KEY AUTOINCREMENT, did, eventType, event, invalidated, sequencedAt);
         INSERT INTO repo_seq SELECT column1, 'did:web:a.test', column2, x'a1636469646e6469643a7765623a612e74657374',
             column3, strftime('%Y-%m-%dT%H:%M:%fZ', 'now', column4)
         FROM (VALUES (3, 'identity', 0, '-30 days'), (4, 'identity', 1, '-1 hour'), (5, 'handle', 0, '-1 hour'),
             (6, 'identity', 0, '-1 hour'))",
    );
    fs::write(folder.path().join("pds.env"), PDS_ENV).unwrap();
    folder
}

fn dry_run(folder: &TempDir, pds_env: &str) -> Output {
    fs::write(folder.path().join("pds.env"), pds_env).unwrap();
    let mut command = atoll();
    command.args(["import", "reference", "--dry-run", "--from"]).arg(folder.path());
    run(command, "")
}

fn import(pds: &Pds, folder: &TempDir) -> Output {
    pds.cli(&["import", "reference", "--from", folder.path().to_str().unwrap()])
}

#[test]
fn pds_env_is_read_as_people_save_it() {
    let folder = installation();
    let clean = dry_run(&folder, PDS_ENV).succeeds().to_owned();
    for line in [
        "ATOLL_PUBLIC_URL=https://pds.example.com",
        "ATOLL_PDS_DID=did:web:pds.example.com",
        "ATOLL_AVAILABLE_USER_DOMAINS=.pds.example.com",
        "ATOLL_REFERENCE_JWT_SECRET=0f1e2d3c4b5a69788796a5b4c3d2e1f0",
        "ATOLL_PLC_ROTATION_KEY=WlpaWlpaWlpaWlpaWlpaWlpaWlpaWlpaWlpaWlpaWlo=",
        "ATOLL_INVITE_CODE_REQUIRED=true",
        "ATOLL_APPVIEW_PROXY=did:web:appview.example.com#bsky_appview",
        "ATOLL_RELAY_URLS=https://relay.example.com",
        "ATOLL_EMAIL_SMTP_URL=smtps://user:secret@mail.example.com:465/",
    ] {
        assert!(clean.lines().any(|printed| printed == line), "{line} is not in\n{clean}");
    }
    let rewritten =
        |line: fn((&str, &str)) -> String| PDS_ENV.lines().filter_map(|l| l.split_once('=')).map(line).collect();
    let saved: [String; 4] = [
        format!("\u{feff}# It's ours\r\n\r\n{}", PDS_ENV.replace('\n', "\r\n")),
        rewritten(|(name, value)| format!("export {name}=\"{value}\" # note\n")),
        rewritten(|(name, value)| format!("  {name} = '{value}'  \r\n")),
        PDS_ENV.trim_end().to_owned() + " ",
    ];
    for pds_env in saved {
        assert_eq!(dry_run(&folder, &pds_env).succeeds(), clean, "{pds_env}");
    }
}

#[test]
fn printed_values_read_back_and_unusable_ones_are_named() {
    let folder = installation();
    let more =
        "PDS_SERVICE_NAME=\"Ann's \\\\ \\$5 #1\"\nPDS_ADMIN_PASSWORD=hunter2\nPDS_REPO_BACKFILL_LIMIT_MS=7200000\n";
    let output = dry_run(&folder, &format!("{PDS_ENV}{more}"));
    let settings = parse(output.succeeds());
    assert_eq!(settings["ATOLL_BRAND_NAME"], r"Ann's \ $5 #1");
    assert_eq!(settings["ATOLL_FIREHOSE_REPLAY_SECONDS"], "7200");
    assert!(!settings.contains_key("ATOLL_ADMIN_PASSWORD") && !output.stderr.contains("hunter2"));
    assert!(output.stderr.contains("PDS_ADMIN_PASSWORD is left out"), "{}", output.stderr);

    let shouted = dry_run(&folder, &format!("{PDS_ENV}PDS_INVITE_REQUIRED=FALSE"));
    assert_eq!(parse(shouted.succeeds())["ATOLL_INVITE_CODE_REQUIRED"], "true");
    assert!(shouted.stderr.contains("neither true nor false"));

    let quoted = dry_run(&folder, &format!("{PDS_ENV}PDS_SERVICE_NAME='a$b' # costs $5\n"));
    assert_eq!(parse(quoted.succeeds())["ATOLL_BRAND_NAME"], "a$b");
    dry_run(&folder, &PDS_ENV.replace("=0f1e", "=0f$1e")).fails("PDS_JWT_SECRET holds `$`");
    dry_run(&folder, &PDS_ENV.replace("PDS_JWT", "#")).fails("has no PDS_JWT_SECRET");
    dry_run(&folder, &PDS_ENV.replace("=5a", "=")).fails("64 hexadecimal digits");
    dry_run(&folder, &format!("{PDS_ENV}PDS_ENTRYWAY_URL=https://example.com")).fails("entryway");
    dry_run(&scratch(), PDS_ENV).fails("account.sqlite");
}

#[test]
fn the_result_routes_as_the_reference_did_whatever_init_wrote() {
    let (folder, ozone) = (installation(), Mock::start(|_| Reply::json(200, json!({ "id": 7 }))));
    let file = folder.path().join("atoll.env");
    let mut init = atoll();
    init.args(["init", "--hostname", "pds.example.com", "--env-file"]).arg(&file);
    run(init, "").succeeds();
    let written = fs::read_to_string(&file).unwrap().replace("#ATOLL_RELAY", "ATOLL_RELAY");
    let taken_over = |pds_env: &str| {
        fs::write(&file, written.clone() + dry_run(&folder, pds_env).succeeds()).unwrap();
        atoll::base::config::env_file::read(&file).unwrap()
    };
    let lone = PDS_ENV.replace("PDS_BSKY_APP_VIEW", "#").replace("PDS_CRAWLERS", "#");
    let moderated = format!("{lone}PDS_MOD_SERVICE_URL={}/\nPDS_MOD_SERVICE_DID=did:web:ozone.test\n", ozone.url);

    let settings = taken_over(&moderated);
    for name in ["ATOLL_APPVIEW_PROXY", "ATOLL_REPORT_SERVICE_PROXY", "ATOLL_RELAY_URLS"] {
        assert_eq!(settings[name], "", "{name}");
    }
    let routes =
        settings.iter().filter(|(name, _)| ["_SERVICE_", "_APPVIEW_", "_RELAY_"].iter().any(|it| name.contains(it)));
    let pds = routes.fold(Pds::builder(), |pds, (name, value)| pds.env(name, value)).start();
    let alice = pds.sign_up("alice.test");
    let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": alice.did });
    let report = json!({ "reasonType": "com.atproto.moderation.defs#reasonSpam", "subject": subject });
    assert_eq!(alice.procedure("com.atproto.moderation.createReport", report).ok()["id"], 7);
    assert_eq!(ozone.next_request().path, "/xrpc/com.atproto.moderation.createReport");
    alice.query("app.bsky.graph.getMutes", &[]).fails(501, "MethodNotImplemented");

    // Without its URL the reference did not know the service, which so must not become a moderator.
    assert_eq!(taken_over(&moderated.replace("PDS_MOD_SERVICE_URL", "#"))["ATOLL_MOD_SERVICE_PROXY"], "");
    dry_run(&folder, &moderated.replace("did:web:ozone", "ozone")).fails("PDS_MOD_SERVICE_DID");
    let crawled = taken_over(&format!("{lone}PDS_CRAWLERS=http://10.0.0.1:2470, https://relay.example.com/\n"));
    assert_eq!(crawled["ATOLL_RELAY_URLS"], "https://relay.example.com");
    assert_eq!(crawled["ATOLL_RELAY_CRAWL_ENABLED"], "true");
}

#[test]
fn the_settings_file_is_rewritten_with_each_name_once_and_no_variable_is_dropped_unsaid() {
    let folder = installation();
    let file = folder.path().join("atoll.env");
    let command = |args: &[&str]| {
        let mut command = atoll();
        command.args(args).arg("--env-file").arg(&file);
        run(command, "")
    };
    command(&["init", "--hostname", "pds.example.com", "--https"]).succeeds();
    let first_key = atoll::base::config::env_file::read(&file).unwrap()["ATOLL_PLC_ROTATION_KEY"].clone();
    let more = "PDS_ACCEPTING_REPO_IMPORTS=false\nPDS_LOGO_URL=https://example.com/logo.png\nPDS_INVITE_EPOCH=5
        PDS_PRIMARY_COLOR=#336699\nPDS_FUTURE=1\nPDS_BLOBSTORE_S3_BUCKET=media\nPDS_BLOBSTORE_S3_REGION=eu-west-1
        PDS_EMAIL_SMTP_URL=smtp://u:p?w@mail.example.com:25/?ignoreTLS=true&tls.rejectUnauthorized=false&pool=true\n";
    fs::write(folder.path().join("pds.env"), format!("{PDS_ENV}{more}")).unwrap();
    let import = ["import", "reference", "--from", folder.path().to_str().unwrap()];
    let output = command(&[&import[..], &["--write-settings"]].concat());
    assert_eq!(output.succeeds(), "");
    let named: Vec<_> = output.stderr.lines().filter_map(|line| line.strip_prefix("atoll: warning: ")).collect();
    assert_eq!(named.len(), 4, "{named:?}");
    for words in ["\"pool\"", "LOG_ENABLED", "PDS_FUTURE", "PDS_INVITE_EPOCH has no match in Atoll: accounts earn"] {
        assert!(named.iter().any(|warning| warning.contains(words)), "{words} in {named:?}");
    }
    let (written, entries) =
        (fs::read_to_string(&file).unwrap(), atoll::base::config::env_file::entries(&file).unwrap());
    for (name, value) in [
        ("ATOLL_PLC_ROTATION_KEY", "WlpaWlpaWlpaWlpaWlpaWlpaWlpaWlpaWlpaWlpaWlo="),
        ("ATOLL_IMPORT_ENABLED", "false"),
        ("ATOLL_BRAND_LOGO", "https://example.com/logo.png"),
        ("ATOLL_BRAND_COLOR", "#336699"),
        ("ATOLL_EMAIL_SMTP_URL", "smtp://u:p?w@mail.example.com:25/"),
        ("ATOLL_EMAIL_SMTP_TLS", "none"),
        ("ATOLL_EMAIL_SMTP_VERIFY", "false"),
        ("ATOLL_BLOB_STORAGE", "s3"),
        ("ATOLL_S3_ENDPOINT", "https://s3.eu-west-1.amazonaws.com"),
    ] {
        let values = entries.iter().filter(|entry| entry.name == name).map(|entry| &entry.value);
        assert_eq!(Vec::from_iter(values), [value], "{name}");
    }
    assert!(written.contains(&first_key) && !written.contains("MAX_ACCOUNT"));
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&file.metadata().unwrap().permissions()) & 0o777, 0o600);
    command(&[&import[..], &["--write-settings"]].concat()).succeeds();
    assert_eq!(fs::read_to_string(&file).unwrap(), written);
    let again = command(&["backup", "list", "/nowhere"]);
    assert!(!again.stderr.contains("warning"), "{}", again.stderr);
    let variables = atoll::base::config::env_file::read(&file).unwrap();
    atoll::base::config::Config::load(atoll::base::config::Mode::Production, variables).map(drop).unwrap();

    let closed = Pds::builder().env("ATOLL_IMPORT_ENABLED", false).start();
    let alice = closed.sign_up("alice.test");
    let own = alice.query("com.atproto.sync.getRepo", &[("did", &alice.did)]).bytes();
    crate::repos::import::import(&alice, own).fails(400, "InvalidRequest").mentions("not accepting");
}

#[test]
fn events_that_the_reference_would_replay_are_copied() {
    let (folder, pds) = (installation(), Pds::builder().env("ATOLL_EVENT_RETENTION_ENABLED", true).stopped());
    let forty_days = 40 * 86_400_000_u64;
    fs::write(folder.path().join("pds.env"), format!("{PDS_ENV}PDS_REPO_BACKFILL_LIMIT_MS={forty_days}")).unwrap();
    import(&pds, &folder).succeeds();
    assert_eq!(pds.sql().count("events WHERE seq = 3"), 1);
}

#[test]
fn only_an_empty_database_is_taken_and_only_from_one_source() {
    let (folder, mut used) = (installation(), Pds::start());
    used.sign_up("alice.test");
    used.stop();
    import(&used, &folder).fails("already holds accounts");
    used.restart();

    let (mut pds, before) =
        (Pds::builder().env("ATOLL_EVENT_RETENTION_ENABLED", true).stopped(), snapshot(folder.path()));
    import(&pds, &folder).succeeds();
    assert_eq!(snapshot(folder.path()), before);
    pds.restart();
    assert_eq!(pds.sql().count("events"), 1);
    assert_eq!(pds.subscribe_from(1).kinds(2), ["#info", "#identity"]);
    assert_eq!(pds.subscribe_from(3).next_frame().body["seq"], 6);
    pds.stop();

    Connection::open(folder.path().join("sequencer.sqlite"))
        .unwrap()
        .execute("UPDATE sqlite_sequence SET seq = 7", [])
        .unwrap();
    import(&pds, &folder).fails("has been used since a takeover");
}

#[test]
fn a_takeover_does_not_finish_if_the_reference_comes_back_meanwhile() {
    let (folder, pds) = (installation(), Pds::builder().production().stopped());
    pds.cli(&["migrate"]).succeeds();
    let gate = pds.sql();
    gate.execute("BEGIN; LOCK TABLE events IN SHARE MODE");
    std::thread::scope(|threads| {
        let takeover = threads.spawn(|| import(&pds, &folder));
        gate.wait_until_blocking();
        let reference = Connection::open(folder.path().join("account.sqlite")).unwrap();
        reference.execute_batch("SELECT count(*) FROM actor").unwrap();
        gate.execute("COMMIT");
        takeover.join().unwrap().fails("started again");
    });
}

#[test]
fn hashes_of_the_reference_verify_and_are_upgraded() {
    use atoll::store::account::password_hash::{is_outdated, upgrade, verify};
    // From Node's `crypto.scryptSync`.
    let stored = "00112233445566778899aabbccddeeff:d6c241164089338730108b40142cc6557f2310084395568259b1bf817215a2a0\
        d2e92120df55c7dbcceeefc3d44e6304eb52f4bd898f2115f54df1b93532328d";
    assert!(is_outdated(stored) && verify("pässword", Some(stored)) && !verify("password", Some(stored)));
    let upgraded = upgrade("pässword", stored);
    assert!(!is_outdated(&upgraded) && verify("pässword", Some(&upgraded)));
}
