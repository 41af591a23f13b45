use crate::harness::mail::{Security, Smtp};
use crate::harness::{Mock, Pds, Reply, Value, free_port, json};
use crate::identity::stage::NameServer;

struct Report(Value);

impl Report {
    fn of(pds: &Pds) -> Self {
        let output = pds.cli(&["doctor"]);
        assert_eq!(output.json()["healthy"], output.status.success());
        Self(output.json())
    }

    /// Checks a verdict, and that it says `words`. Whatever is wrong must come with a fix.
    #[track_caller]
    fn has(&self, check: &str, status: &str, words: &str) -> &Self {
        let entry = self.0["checks"].as_array().unwrap().iter().find(|entry| entry["check"] == check).unwrap();
        assert!(entry["status"] == status && entry.to_string().contains(words), "{entry:#}");
        assert_eq!(entry["fix"].is_string(), matches!(status, "warning" | "failed"));
        self
    }
}

#[test]
fn the_doctor_names_each_fault_with_its_fix() {
    let (dns, smtp) = (NameServer::start(), Smtp::start(Security::Implicit));
    let front = Mock::tls(|_| Reply::json(200, json!({ "did": "did:web:other.example.com" })));
    let pds = Pds::builder().production().env("ATOLL_PUBLIC_URL", &front.url).env("ATOLL_DNS_SERVERS", dns.address);
    let mut pds = pds.stopped();
    let report = Report::of(&pds);
    report.has("settings", "warning", "ATOLL_TRUSTED_PROXY_CIDRS").has("mail", "warning", "ATOLL_EMAIL_SMTP_URL");
    report.has("database", "failed", "atoll migrate").has("keys", "skipped", "needs the database");
    report.has("dns", "failed", "*.pds.example.com").has("public_url", "failed", "some other server");

    pds.cli(&["migrate"]).ok();
    dns.set_addresses("atoll-doctor-wildcard-check.pds.example.com", &["127.0.0.1"]);
    front.answer(|_| Reply::json(200, json!({ "did": "did:web:pds.example.com" })));
    pds.set("ATOLL_EMAIL_SMTP_URL", format!("smtps://me:mail-secret@localhost:{}", smtp.port));
    let report = Report::of(pds.set("ATOLL_EMAIL_FROM_ADDRESS", "pds@example.com"));
    for check in ["database", "connections", "keys", "blobs", "spool", "rate_limits", "mail", "dns", "public_url"] {
        report.has(check, "ok", "detail");
    }
    // The tests' shared cluster runs without it.
    report.has("durability", "failed", "fsync").has("relays", "warning", "ATOLL_RELAY_URLS");

    let file = pds.dir.join("file");
    std::fs::write(&file, "").unwrap();
    smtp.refuse("AUTH", "535 bad credentials");
    front.answer(|_| Reply::status(502));
    pds.sql().execute(&format!("ALTER DATABASE {} CONNECTION LIMIT 12", pds.database().name));
    pds.set("ATOLL_KEY_ENCRYPTION_KEY", "CQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQk=");
    pds.set("ATOLL_BLOB_STORAGE", "disk").set("ATOLL_DATA_DIRECTORY", file.display());
    pds.set("ATOLL_RATE_LIMIT_BACKEND", "redis").set("ATOLL_REDIS_URL", format!("redis://127.0.0.1:{}", free_port()));
    let report = Report::of(&pds);
    report
        .has("connections", "failed", "allows 12")
        .has("keys", "failed", "ATOLL_KEY_ENCRYPTION_KEY")
        .has("blobs", "failed", "ATOLL_BLOB_STORAGE")
        .has("spool", "failed", "ATOLL_DATA_DIRECTORY")
        .has("rate_limits", "failed", "ATOLL_REDIS_URL")
        .has("mail", "failed", "user name and password")
        .has("public_url", "warning", "502");
    assert!(!report.0.to_string().contains("mail-secret"));

    pds.set("DATABASE_URL", format!("postgres://atoll@127.0.0.1:{}/atoll", free_port()));
    Report::of(&pds).has("database", "failed", "DATABASE_URL");
    Report::of(pds.unset("SECRET_KEY_BASE").set("PORT", "none"))
        .has("settings", "failed", "SECRET_KEY_BASE")
        .has("settings", "failed", "PORT");
}

#[test]
fn the_doctor_asks_the_relays() {
    let relay = Mock::start(|_| Reply::json(400, json!({ "error": "HostNotFound" })));
    let pds =
        Pds::builder().env("ATOLL_PUBLIC_URL", "https://pds.atoll.test").env("ATOLL_RELAY_URLS", &relay.url).start();
    Report::of(&pds).has("relays", "warning", "atoll relays request-crawl");
    relay.answer(|_| Reply::json(200, json!({ "status": "active", "seq": 0 })));
    Report::of(&pds).has("relays", "ok", "follows this host");
}

#[test]
fn the_doctor_questions_a_quota_of_zero() {
    let mut pds = Pds::start();
    Report::of(&pds).has("quotas", "ok", "room");
    for quota in
        ["REPO_MAX_ACCOUNT_BYTES", "REPO_MAX_ACCOUNT_BLOCKS", "BLOB_MAX_ACCOUNT_BYTES", "BLOB_MAX_ACCOUNT_COUNT"]
    {
        let name = format!("ATOLL_{quota}");
        Report::of(pds.set(&name, 0)).has("quotas", "warning", &name);
    }
}
