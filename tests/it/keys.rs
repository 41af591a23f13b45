//! Rotating each kind of key while the host serves.

use atoll::{crypto::SigningKey, sealed::COLUMNS};
use data_encoding::BASE64;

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
        RUNTIME.block_on(atoll::account::reserved_key::reserve(app, None)).unwrap();
    }
    pds.procedure("com.atproto.server.requestPasswordReset", json!({ "email": alice.email })).bytes();
    let (sql, secret) = (pds.sql(), app.vault.seal(&[7; 20], &format!("totp {}", bob.did)));
    sql.query("INSERT INTO second_factors (account_id, totp_secret) VALUES (2, $1)", &[&secret]);
    plc.fail(Fault::BeforeAccepting);
    pds.cli(&["keys", "rotate-signing", &bob.did]).fails("has not confirmed");
    for column in &COLUMNS {
        assert!(sql.count(&format!("{} WHERE {} IS NOT NULL", column.table, column.name)) > 0, "{}", column.table);
    }
    let stale = pds.node().stopped();
    rotate(&mut pds, "ATOLL_KEY_ENCRYPTION_KEY", "ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS");
    alice.create(post("under the old key")).ok();
    let status = pds.cli(&["keys", "status"]).ok();
    assert_eq!((&status["sealed"], &status["unreadable"]), (&json!({ text(&status["previous"][0]): 217 }), &json!({})));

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
    assert_eq!(pds.cli(&["keys", "status"]).ok()["sealed"], json!({ text(&status["active"]): 217 }));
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
    let expiry = atoll::runtime::unix_seconds() + 60;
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
