//! How settings are read and refused.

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
        ("ATOLL_READ_ONLY", "TRUE"),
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

    std::fs::write(&file, "A=1\nSECRET_KEY_BASE=two words\n").unwrap();
    assert!(!pds.cli(&["migrate", "--env-file", path]).fails("line 2").stderr.contains("two words"));
    for value in ["pa$word", "\"pa${word}\"", "password$"] {
        std::fs::write(&file, format!("SECRET_KEY_BASE={value}\n")).unwrap();
        pds.cli(&["migrate", "--env-file", path]).fails("SECRET_KEY_BASE holds `$`");
    }
    pds.cli(&["migrate", "--env-file", "/no/such/file"]).fails("/no/such/file");
}

#[test]
fn shells_get_completions() {
    let mut command = atoll();
    command.args(["completions", "bash"]);
    assert!(run(command, "").succeeds().contains("--retention-seconds"));
}
