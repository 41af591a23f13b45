//! Rotating each kind of key while the host serves.

use atoll::recovery::sealed::COLUMNS;
use data_encoding::BASE64;
use protocol::crypto::SigningKey;

use crate::{
    harness::{Account, Key, Mock, PASSWORD, Pds, Process, RUNTIME, Reply, Value, free_port, json, post, text},
    identity::stage::{Fault, Plc, data, new_key, service_token, sign_up_with_key},
};

pub const NEW_KEY: &str = "CQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQkJCQk=";

/// Every other column of bytes, by table.
const NOT_SEALED: &[(&str, &str)] = &[
    ("host", "takeover_source"),
    ("blob_chunks", "bytes"),
    ("browser_sessions", "cookie_hash"),
    ("bulk_takedowns", "request"),
    ("commits", "block"),
    ("email_codes", "digest"),
    ("events", "body"),
    ("identity_leases", "token"),
    ("identity_observations", "fingerprint"),
    ("nodes", "block last_page"),
    ("oauth_grants", "refresh_family_hash refresh_hash code_hash"),
    ("oauth_requests", "code_hash"),
    ("passkeys", "id static_state dynamic_state"),
    ("rate_buckets", "digest"),
    ("record_versions", "cid block"),
    ("records", "cid block subject"),
    ("repos", "head root commit last_page"),
    ("second_factors", "recovery_hashes"),
    ("spent_service_tokens", "digest"),
    ("spent_values", "digest"),
];

fn rotate(pds: &mut Pds, active: &str, previous: &str) {
    let old = pds.variable(active).to_owned();
    pds.set(previous, old).set(active, NEW_KEY).restart();
}

#[test]
fn no_column_of_bytes_is_left_out_of_a_rewrap_by_mistake() {
    let sql = "SELECT table_name::text, column_name::text FROM information_schema.columns
               WHERE table_schema = 'public' AND udt_name IN ('bytea', '_bytea')";
    let rows = Pds::start().sql().query(sql, &[]);
    assert!(rows.len() > COLUMNS.len());
    for (table, name) in rows.iter().map(|row| (row.get::<_, &str>(0), row.get::<_, &str>(1))) {
        let is_sealed = COLUMNS.iter().any(|column| (column.table, column.name) == (table, name));
        let is_plain =
            NOT_SEALED.iter().any(|(known, names)| *known == table && names.split(' ').any(|known| known == name));
        assert!(
            is_sealed != is_plain,
            "add {table}.{name} to `sealed::COLUMNS` if it is sealed, or else to NOT_SEALED"
        );
    }
}

#[test]
fn a_rewrap_covers_every_secret_resumes_and_frees_the_old_key() {
    let plc = Plc::start();
    let mut pds = plc.pds().env("ATOLL_EMAIL_SMTP_URL", format!("smtp://localhost:{}", free_port())).start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let app = pds.app();
    // More than a batch.
    for _ in 0..210 {
        RUNTIME.block_on(atoll::store::account::reserved_key::reserve(app.accounts, None)).unwrap();
    }
    pds.procedure("com.atproto.server.requestPasswordReset", json!({ "email": alice.email })).bytes();
    let (sql, secret) = (pds.sql(), app.vault.seal(&[7; 20], &format!("totp {}", bob.did)));
    sql.query("INSERT INTO second_factors (account_id, totp_secret) VALUES (2, $1)", &[&secret]);
    let [key, credentials] = ["certificate *.test", "acme account d"].map(|context| app.vault.seal(b"x", context));
    sql.query("INSERT INTO certificates (name, sealed_key) VALUES ('*.test', $1)", &[&key]);
    sql.query("INSERT INTO acme_accounts (directory, credentials) VALUES ('d', $1)", &[&credentials]);
    let moving =
        "INSERT INTO moves (did, old_host, tokens, stage, expires_at) VALUES ('d', '', $1, 'signed_in', 'infinity')";
    sql.query(moving, &[&app.vault.seal(b"x", "move d")]);
    plc.fail(Fault::BeforeAccepting);
    pds.cli(&["keys", "rotate-signing", &bob.did]).fails("has not confirmed");
    for column in &COLUMNS {
        assert!(sql.count(&format!("{} WHERE {} IS NOT NULL", column.table, column.name)) > 0, "{}", column.table);
    }
    let stale = pds.node().stopped();
    rotate(&mut pds, "ATOLL_KEY_ENCRYPTION_KEY", "ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS");
    alice.create(post("under the old key")).ok();
    let status = pds.cli(&["keys", "status"]).ok();
    assert_eq!((&status["sealed"], &status["unreadable"]), (&json!({ text(&status["previous"][0]): 220 }), &json!({})));

    // Killed when it comes to the last two columns.
    sql.execute("BEGIN; LOCK second_factors");
    let rewrap = Process::spawn(pds.command(&["keys", "rewrap"]));
    sql.wait_until_blocking();
    drop(rewrap);
    sql.execute("COMMIT");
    alice.create(post("half way")).ok();
    stale.refuses_to_start("is not the key that sealed");
    assert_eq!(pds.cli(&["keys", "rewrap"]).ok(), json!({ "rewrapped": 2, "remaining": 0, "unreadable": {} }));

    pds.unset("ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS").restart();
    assert_eq!(pds.cli(&["keys", "status"]).ok()["sealed"], json!({ text(&status["active"]): 220 }));
    alice.create(post("under the new key")).ok();
    assert_eq!(alice.export().records.len(), 3);
    plc.fail(Fault::None);
    pds.sign_up("carol.test");

    sql.execute("UPDATE second_factors SET totp_secret = 'x'");
    let failed = pds.cli(&["keys", "rewrap"]).fails("1 secrets are still under another key").json();
    assert_eq!(failed["unreadable"], json!({ "second_factors.totp_secret": 1 }));
}

#[test]
fn sessions_outlive_their_signing_key_while_it_is_listed() {
    let mut pds = Pds::start();
    let old = pds.sign_up("alice.test");
    rotate(&mut pds, "ATOLL_SESSION_SIGNING_KEY", "ATOLL_PREVIOUS_SESSION_SIGNING_KEYS");
    old.create(post("with the old token")).ok();
    let refreshed = pds.post("/xrpc/com.atproto.server.refreshSession").bearer(&old.refresh).ok();
    pds.unset("ATOLL_PREVIOUS_SESSION_SIGNING_KEYS").restart();
    Account::from_session(&pds, &refreshed).create(post("with the new one")).ok();
    old.create(post("too late")).fails(400, "InvalidToken");
}

#[test]
fn an_accounts_signing_key_rotates_once_however_often_the_command_is_repeated_after_a_failure() {
    let plc = Plc::start();
    let mut pds = plc.pds().start();
    let (alice, recovery) = sign_up_with_key(&pds, "alice.test");
    alice.create(post("before")).ok();
    let published = || plc.read(&alice.did, "/data")["verificationMethods"]["atproto"].clone();
    let (first, mut firehose) = (published(), pds.subscribe());

    let rotated = pds.cli(&["keys", "rotate-signing", &alice.did]).ok();
    assert_eq!(rotated, json!({ "before": first, "after": published() }));
    assert_ne!(first, published());
    let key = Key::parse(&text(&published()));
    assert_eq!(firehose.next_frame().kind, "#identity");
    firehose.next_of("#sync").blocks().commit(&key);
    alice.create(post("after")).ok();
    firehose.next_commit().verify(&key);

    // The directory has the key, and the command does not learn of it. No worker is there to finish for it.
    pds.stop();
    plc.fail(Fault::DownAfterAccepting);
    pds.cli(&["keys", "rotate-signing", &alice.did]).fails("has not confirmed");
    plc.fail(Fault::None);
    let waiting = published();
    pds.cli(&["repos", "verify", "--identity"]).fails("damaged");
    assert_eq!(pds.cli(&["keys", "rotate-signing", &alice.did]).ok()["after"], waiting);
    pds.cli(&["repos", "verify", "--identity"]).ok();
    assert_eq!(pds.sql().count("audit_log WHERE operation = 'atoll.accounts.signing_key'"), 2);

    plc.update(&alice.did, &recovery, |data| data.services.clear());
    pds.cli(&["keys", "rotate-signing", &alice.did]).fails("Incorrect atproto_pds");
    assert_eq!(published(), waiting);
}

#[test]
fn a_did_web_rotates_once_its_owner_has_published_the_key() {
    let (pds, site, key) = (Pds::start(), Mock::start(|_| Reply::status(404)), new_key());
    let did = format!("did:web:localhost%3A{}", site.port);
    let mut data = data(&key, "alice.test");
    let publish = |document: Value| site.answer(move |_| Reply::json(200, document.clone()));
    publish(data.to_document(&did.parse().unwrap()));
    let audience = pds.query("com.atproto.server.describeServer", &[]).ok()["did"].clone();
    let expiry = atoll::base::runtime::unix_seconds() + 60;
    let claims =
        json!({ "iss": did, "aud": audience, "lxm": "com.atproto.server.createAccount", "exp": expiry, "jti": "1" });
    pds.sign_up_request("alice.test").with("did", &did).bearer(&service_token(&key, &claims)).ok();

    let refusal = pds.cli(&["keys", "rotate-signing", &did]).fails("add the key to the DID document").stderr.clone();
    let next = refusal.split(['(', ')']).find(|part| part.starts_with("did:key:")).unwrap();
    data.verification_methods.insert("atproto".into(), next.into());
    publish(data.to_document(&did.parse().unwrap()));
    assert_eq!(pds.cli(&["keys", "rotate-signing", &did]).ok()["after"], next);
    pds.cli(&["repos", "verify"]).ok();
    assert_eq!(pds.cli(&["keys", "rotate-plc", "--keep-key"]).ok()["unchanged"], 1);
}

#[test]
fn the_plc_rotation_key_is_replaced_in_place_and_only_by_one_that_the_operator_holds() {
    let plc = Plc::start();
    let mut pds = plc.pds().start();
    let ((alice, recovery), bob) = (sign_up_with_key(&pds, "alice.test"), pds.sign_up("bob.test"));
    let listed = |account: &Account| plc.read(&account.did, "/data")["rotationKeys"].clone();
    let assert_lists =
        |key: &Value| assert_eq!([listed(&alice), listed(&bob)], [json!([recovery.public(), key]), json!([key])]);
    let first = listed(&bob)[0].clone();

    // A key made now would be in no backup.
    pds.cli(&["keys", "rotate-plc"]).fails("ATOLL_PLC_ROTATION_KEY");
    assert_eq!(pds.cli(&["keys", "rotate-plc", "--keep-key"]).ok()["unchanged"], 2);
    assert_lists(&first);

    let (own, next, secret) = (new_key(), new_key(), |key: &SigningKey| BASE64.encode(&*key.secret()));
    pds.set("ATOLL_PLC_ROTATION_KEY", secret(&own)).restart();
    plc.fail(Fault::DownAfterAccepting);
    pds.cli(&["keys", "rotate-plc"]).fails("2 DIDs could not be updated");
    plc.fail(Fault::None);
    assert_eq!(pds.cli(&["keys", "rotate-plc"]).ok()["updated"], 1);
    assert_lists(&json!(own.public()));

    // The settings alone keep control of the DIDs.
    pds.sql().execute("DELETE FROM plc_rotation_keys");
    pds.sign_in("bob.test", PASSWORD)
        .procedure("com.atproto.identity.updateHandle", json!({ "handle": "bobby.test" }))
        .bytes();
    pds.set("ATOLL_PLC_ROTATION_KEY", secret(&next)).set("ATOLL_PREVIOUS_PLC_ROTATION_KEYS", secret(&own));
    assert_eq!(pds.cli(&["keys", "rotate-plc"]).ok()["updated"], 2);
    assert_lists(&json!(next.public()));
}

/// A stopped host with two accounts, whose DIDs list `ATOLL_PREVIOUS_PLC_ROTATION_KEYS`.
fn ready_to_rotate() -> (Plc, Pds, [Account; 2]) {
    let plc = Plc::start();
    let [old, new] = [(); 2].map(|()| BASE64.encode(&*new_key().secret()));
    let mut pds = plc.pds().env("ATOLL_PLC_ROTATION_KEY", &old).start();
    let accounts = ["alice.test", "bob.test"].map(|handle| pds.sign_up(handle));
    pds.set("ATOLL_PLC_ROTATION_KEY", new).set("ATOLL_PREVIOUS_PLC_ROTATION_KEYS", old).stop();
    (plc, pds, accounts)
}

#[test]
fn only_a_did_that_is_really_gone_counts_as_manual() {
    let (plc, mut pds, [alice, _]) = ready_to_rotate();
    let rotate = |pds: &Pds| pds.cli(&["keys", "rotate-plc"]);
    pds.sql().execute("INSERT INTO public_urls VALUES ('https://old.example.com')");
    // The last is what another directory would say.
    for status in [400, 401, 403, 404] {
        plc.mock.answer(move |_| Reply::json(status, json!({ "message": "no" })));
        rotate(&pds).fails("2 DIDs could not be updated");
        pds.cli(&["identity", "repoint"]).fails("2 DIDs could not be updated");
    }

    let answer_for_alice = |reply: fn() -> Reply| {
        let (answer, did) = (plc.answerer(), alice.did.clone());
        plc.mock.answer(move |request| if request.path.contains(&did) { reply() } else { answer(request) });
    };
    answer_for_alice(|| Reply::bytes(404, "text/plain", "404 page not found"));
    rotate(&pds).fails("1 DIDs could not be updated");
    answer_for_alice(|| Reply::json(404, json!({ "message": "DID not registered" })));
    assert_eq!(rotate(&pds).ok()["manual"], 1);
    answer_for_alice(|| Reply::json(410, json!({ "message": "DID not available" })));
    assert_eq!(rotate(&pds).ok()["manual"], 1);

    plc.fail(Fault::None);
    rotate(pds.unset("ATOLL_PREVIOUS_PLC_ROTATION_KEYS")).fails("add it to ATOLL_PREVIOUS_PLC_ROTATION_KEYS");
}

#[test]
fn a_rotation_waits_as_long_as_the_directory_asks() {
    let (plc, pds, _) = ready_to_rotate();
    let before = plc.mock.requests().len();
    let tomorrow = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24);
    let date = tomorrow.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    plc.mock.answer(move |_| Reply::status(503).header("retry-after", &date));
    pds.cli(&["keys", "rotate-plc"]).fails("2 DIDs could not be updated");
    assert_eq!(plc.mock.requests().len(), before + 1);

    // The first read and the first submission are put off, and whatever comes too soon is refused.
    let answer = plc.answerer();
    let put_off = parking_lot::Mutex::new(std::collections::HashMap::<String, std::time::Instant>::new());
    plc.mock.answer(move |request| {
        let mut put_off = put_off.lock();
        if put_off.values().any(|since| since.elapsed().as_secs() < 1) {
            return Reply::status(403);
        }
        if put_off.contains_key(&request.method) {
            return answer(request);
        }
        put_off.insert(request.method.clone(), std::time::Instant::now());
        Reply::status(429).header("retry-after", 1)
    });
    assert_eq!(pds.cli(&["keys", "rotate-plc"]).ok()["updated"], 2);
    assert_eq!(plc.mock.requests().len(), before + 1 + 6);
}

#[test]
fn the_worker_waits_as_long_as_the_directory_asks() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    plc.mock.answer(|_| Reply::status(429).header("retry-after", 600));
    pds.sign_up_request("alice.test").fails(502, "UpstreamFailure");
    assert_eq!(pds.sql().count("plc_operations WHERE due_at > now() + '9 minutes'"), 1);
    assert_eq!(plc.mock.requests().len(), 1);
}
