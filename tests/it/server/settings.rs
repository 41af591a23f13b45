//! How settings are read and refused.

use atoll::base::config::{Config, Mode, blobs::Backend, env_file, secrets};

use crate::harness::*;

#[test]
fn serve_names_every_missing_and_invalid_setting_at_once() {
    let invalid = [
        ("ATOLL_METRICS_ENABLED", "yes"),
        ("ATOLL_XRPC_RATE_LIMIT", "100001"),
        ("ATOLL_EVENT_RETENTION_SECONDS", "3599"),
        ("ATOLL_RELAY_CRAWL_INTERVAL_SECONDS", "299"),
        ("ATOLL_REPO_MAX_ACCOUNT_BYTES", "-1"),
        ("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", "1e6"),
        ("ATOLL_ACCOUNT_CLEANUP_ENABLED", "1"),
        ("ATOLL_READ_ONLY", "TRUTH"),
        ("ATOLL_BLOB_GRACE_SECONDS", "59m"),
        ("ATOLL_FIREHOSE_REPLAY_SECONDS", "1M"),
        ("ATOLL_CLIENT_TIMEOUT_SECONDS", "1500ms"),
        ("ATOLL_IDLE_TIMEOUT_SECONDS", "1KB"),
        ("ATOLL_SIGNUP_CLEANUP_AGE_DAYS", "36h"),
        ("ATOLL_BLOB_MAX_BYTES", "17GiB"),
        ("ATOLL_SPOOL_MAX_BYTES", "1,5GB"),
        ("ATOLL_IMPORT_MAX_BYTES", "100.000"),
        ("ATOLL_MAX_CONNECTIONS", "5k"),
        ("ATOLL_MEDIA_VALIDATION", "video"),
        ("ATOLL_RATE_LIMIT_BACKEND", "etcd"),
        ("ATOLL_TRUSTED_PROXY_CIDRS", "10.0.0.0/8, ::ffff:10.0.0.0/95"),
        ("ATOLL_SESSION_SIGNING_KEY", "hunter2"),
    ];
    let mut command = atoll();
    command.arg("serve").envs(invalid);
    let refusal = run(command, "");
    let missing = ["DATABASE_URL", "SECRET_KEY_BASE", "ATOLL_PUBLIC_URL", "ATOLL_PDS_DID", "ATOLL_KEY_ENCRYPTION_KEY"];
    for name in missing.into_iter().chain(invalid.map(|(name, _)| name)) {
        refusal.fails(name);
    }
    assert!(!refusal.stderr.contains("hunter2"));
}

#[test]
fn rules_that_span_settings_are_checked() {
    let many: Vec<_> = (0..129).map(|n| format!("10.0.0.{n}")).collect();
    for (name, value, reason) in [
        ("ATOLL_RATE_LIMIT_BACKEND", "redis", "ATOLL_REDIS_URL is needed"),
        ("ATOLL_REDIS_NAMESPACE", "a b", "1 to 64 letters"),
        ("ATOLL_TRUSTED_PROXY_CIDRS", &many.join(","), "at most 128"),
        ("ATOLL_ADMIN_PASSWORD", "short", "32 to 1024"),
        ("ATOLL_PUBLIC_URL", "https://pds.example.com/path", "must be an origin"),
    ] {
        Pds::private()
            .production()
            .env("DATABASE_URL", "postgres://localhost/none")
            .env(name, value)
            .stopped()
            .refuses_to_start(reason);
    }
}

#[test]
fn an_environment_file_is_read_as_people_save_it() {
    let mut pds = Pds::builder().production().unset("ATOLL_PUBLIC_URL").unset("ATOLL_PDS_DID").stopped();
    let file = pds.dir.join("atoll.env");
    let path = file.to_str().unwrap();
    let text = "\u{feff}# settings\r\n\r\nexport PHX_HOST=\"Pds.Example.com\"\r\nATOLL_PDS_DID='did:web:pds.example.com' # ours\r\n\
                ATOLL_THREADS=many\r\nATOLL_METRIC_ENABLED=true\r\n";
    std::fs::write(&file, text).unwrap();
    let migrated = pds.cli(&["--env-file", path, "migrate"]);
    migrated.succeeds();
    assert!(migrated.stderr.contains("ATOLL_METRIC_ENABLED is not a setting; did you mean ATOLL_METRICS_ENABLED?"));
    pds.unset("ATOLL_THREADS").cli(&["migrate", "--env-file", path]).fails("ATOLL_THREADS must be a whole number");

    std::fs::write(&file, "A=1\nSECRET_KEY_BASE='two' words\n").unwrap();
    assert!(!pds.cli(&["migrate", "--env-file", path]).fails("line 2").stderr.contains("words"));
    for value in ["pa$word", "\"pa${word}\"", "password$", "two $words"] {
        std::fs::write(&file, format!("SECRET_KEY_BASE={value}\n")).unwrap();
        pds.cli(&["migrate", "--env-file", path]).fails("SECRET_KEY_BASE holds `$`");
    }
    pds.cli(&["migrate", "--env-file", "/no/such/file"]).fails("/no/such/file");
}

fn load(saved: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = scratch();
    let [required, typed] = ["required.env", "typed.env"].map(|name| folder.path().join(name));
    std::fs::write(&required, secrets::generate() + "DATABASE_URL=postgres://localhost/none").unwrap();
    std::fs::write(&typed, saved).unwrap();
    let mut variables = env_file::read(&required).unwrap();
    variables.extend(env_file::read(&typed).map_err(|error| error.to_string())?);
    Config::load(Mode::Dev, variables).map_err(|problems| problems.to_string())
}

#[test]
fn words_take_any_case_and_numbers_take_units() {
    let config = load("ATOLL_READ_ONLY=TRUE\nATOLL_SIGNUP_ENABLED=False\nATOLL_BLOB_STORAGE=Postgres").unwrap();
    assert!(config.operations.read_only && !config.accounts.signup_enabled);
    assert_eq!(config.blobs.storage, Backend::Postgres);
    for (size, bytes) in [("1234", 1234), ("10GB", 10_000_000_000), ("2 MiB", 2 << 20), ("1.5kb", 1500)] {
        assert_eq!(load(format!("ATOLL_BLOB_MAX_BYTES={size}")).unwrap().blobs.max_bytes, bytes);
    }
    for (time, seconds) in [("90", 90), ("7d", 604_800), ("1h 30m", 5400), ("2 Weeks", 1_209_600), ("1.5H", 5400)] {
        assert_eq!(load(format!("ATOLL_FIREHOSE_REPLAY_SECONDS={time}")).unwrap().firehose.replay.as_secs(), seconds);
    }
    for (time, days) in [("3", 3), ("2w", 14), ("48h", 2)] {
        let config = load(format!("ATOLL_SIGNUP_CLEANUP_AGE_DAYS={time}")).unwrap();
        assert_eq!(config.identity.signup_cleanup_age_days, days);
    }

    let pds = Pds::start();
    pds.cli(&["events", "prune", "--retention-seconds", "7d"]).succeeds();
    pds.cli(&["events", "prune", "--retention-seconds", "59m"]).fails("from 3600 to 31536000");
}

#[test]
fn an_unquoted_value_may_hold_spaces_or_start_with_a_hash() {
    let name = |saved: &[u8]| load(saved).map(|config| config.oauth.brand_name.unwrap_or_default());
    for (written, value) in [
        ("My  Own PDS ", "My  Own PDS"),
        ("Ann's PDS # isn't Bob's", "Ann's PDS"),
        ("Ann's\nA=Bob's", "Ann's"),
        ("#1 PDS", "#1 PDS"),
        ("C#", "C#"),
        (" # none yet", ""),
        ("$old\nATOLL_BRAND_NAME=new", "new"),
    ] {
        assert_eq!(name(format!("ATOLL_BRAND_NAME={written}\n").as_bytes()).unwrap(), value);
    }
    let text = "\u{feff}; ours\r\nATOLL_BRAND_NAME=Café\r\n";
    assert_eq!(name(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap(), "Café");
    assert_eq!(name(text.replace('\n', "").as_bytes()).unwrap(), "Café");

    assert!(name(b"ATOLL_BRAND_NAME=Caf\xe9").unwrap_err().contains("save it as UTF-8"));
    assert!(name(b"\nA='open\nB=1").unwrap_err().contains("line 2: the value of A lacks its closing quote"));
    assert!(name(br"A=pa\ss").unwrap_err().contains("single quotes"));
}

#[test]
fn a_name_without_effect_gets_a_warning_with_its_line() {
    let pds = Pds::builder().production().env("atoll_read_only", true).stopped();
    let file = pds.dir.join("atoll.env");
    let text = "ATOLL_MEDIA_VALIDATION=video\n\nATOLL_MEDIA_VALIDATION=off\natoll_threads=1\npool_size=3\n\
                PDS_HOSTNAME=a.test\nATOLL_PORT=1\nATOLL_SMTP_URL=\nBRAND_NAME=a\nPOSTGRES_USER=a\n";
    std::fs::write(&file, text).unwrap();
    let migrated = pds.cli(&["--env-file", file.to_str().unwrap(), "migrate"]);
    migrated.succeeds();
    let expected = [
        "atoll.env, line 3: ATOLL_MEDIA_VALIDATION is set twice, and this replaces line 1",
        "line 4: atoll_threads is not a setting; did you mean ATOLL_THREADS?",
        "line 5: pool_size is not a setting; did you mean POOL_SIZE?",
        "line 6: PDS_HOSTNAME is a setting of the reference PDS, which Atoll does not read",
        "line 7: ATOLL_PORT is not a setting; did you mean PORT?",
        "line 8: ATOLL_SMTP_URL is not a setting; did you mean ATOLL_EMAIL_SMTP_URL?",
        "line 9: BRAND_NAME is not a setting; did you mean ATOLL_BRAND_NAME?",
        "warning: atoll_read_only is not a setting; did you mean ATOLL_READ_ONLY?",
    ];
    let warnings: Vec<_> = migrated.stderr.lines().filter(|line| line.starts_with("atoll: warning")).collect();
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    warnings.iter().zip(expected).for_each(|(warning, end)| assert!(warning.ends_with(end), "{warning}"));
}

#[test]
fn shells_get_completions() {
    let mut command = atoll();
    command.args(["completions", "bash"]);
    assert!(run(command, "").succeeds().contains("--retention-seconds"));
}
