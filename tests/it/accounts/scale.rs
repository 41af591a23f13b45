//! What people and operators do must not cost more on a larger host.

use super::{app_session, ask, call, refresh, take_down};
use crate::{
    harness::{PASSWORD, Pds, Value, json, pluck},
    oauth::stage::{GENERIC, OauthApp, Tokens, alice},
};

/// Rows for 5,000 other accounts, all admitted by one code.
const OTHERS: &str = "
    SET session_replication_role = replica;
    CREATE TEMPORARY VIEW others AS
        SELECT n, 'did:web:' || n || '.test' AS did, int8send(n) AS digest, now() + interval '1 day' AS later
        FROM generate_series(1001, 6000) n;
    INSERT INTO accounts (id, did, handle, email, password_hash, signing_key, invite_code) OVERRIDING SYSTEM VALUE
        SELECT n, did, 'other' || n || '.test', n || '@example.com', '', '', 'crowd' FROM others;
    INSERT INTO invite_codes (code, available, for_account, created_by) VALUES ('crowd', 10000, 'admin', 'admin');
    INSERT INTO invite_codes (code, available, for_account, created_by) SELECT n, 1, did, did FROM others;
    INSERT INTO invite_uses SELECT 'crowd', did, now() - n * interval '1 second' FROM others;
    INSERT INTO invite_uses SELECT n, 'did:web:gone.test' FROM others;
    INSERT INTO app_passwords OVERRIDING SYSTEM VALUE SELECT n, n, '', '', false FROM others;
    INSERT INTO sessions (id, account_id, kind, app_password_id, expires_at) SELECT n, n, 'oauth', n, later FROM others;
    INSERT INTO refresh_tokens SELECT n, n, NULL, later FROM others;
    INSERT INTO browser_sessions SELECT n, digest, '' FROM others;
    INSERT INTO oauth_requests (id, parameters, expires_at, approved_in, code_hash)
        SELECT n, '{}', later, n, digest FROM others;
    INSERT INTO oauth_grants SELECT n, n, '', NULL, '', '', '', n, digest, digest, digest FROM others;
    INSERT INTO spent_values SELECT digest, later FROM others;
    INSERT INTO spent_service_tokens SELECT digest, later FROM others;
    INSERT INTO email_codes SELECT n, 'sign_in', digest, later FROM others;
    INSERT INTO second_factors SELECT n FROM others;
    INSERT INTO passkeys SELECT digest, n, '', 0, '', '' FROM others;
    INSERT INTO preferences SELECT n FROM others;
    INSERT INTO identity_observations SELECT n FROM others;
    INSERT INTO identity_leases SELECT n, NULL, later FROM others;
    INSERT INTO plc_operations (account_id, operation, effect, handle, due_at)
        SELECT n, '', 'signup', n, later FROM others;
    INSERT INTO audit_log (actor, operation, did, details) SELECT '', '', did, '{}' FROM others;
    ANALYZE";

#[test]
fn nothing_in_an_accounts_life_reads_the_rows_of_all_others() {
    let mut pds = Pds::builder().env("ATOLL_ACCOUNT_CLEANUP_ENABLED", true).start();
    pds.sql().execute(OTHERS);
    pds.set("ATOLL_SIGNUP_RETRY_ENABLED", true).set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();

    let (alice, mut surfer) = alice(&pds);
    let second = pds.sign_in(&alice.email, PASSWORD);
    refresh(&pds, &second).ok();
    call(&pds, "deleteSession", Value::Null).bearer(&second.refresh).ok();
    app_session(&alice, "bot", false);
    call(&alice, "revokeAppPassword", json!({ "name": "bot" })).ok();
    call(&alice, "requestEmailConfirmation", Value::Null).ok();
    call(&alice, "updateEmail", json!({ "email": "alicia@example.com" })).ok();
    ask(&alice, "getAccountInviteCodes").ok();
    alice.procedure("app.bsky.actor.putPreferences", json!({ "preferences": [] })).ok();
    alice.procedure("com.atproto.identity.updateHandle", json!({ "handle": "alicia.test" })).bytes();
    pds.query("com.atproto.identity.resolveHandle", &[("handle", "alicia.test")]).ok();

    let app = OauthApp::loopback(&pds, GENERIC);
    let tokens = Tokens::from(app.refresh(&app.grant(&mut surfer)));
    for path in ["/account/apps", "/account/security"] {
        surfer.open(path).is_at(path);
    }
    app.post("/oauth/revoke", json!({ "token": tokens.refresh })).ok();

    let admin = |method: &str, params| pds.admin().query(&format!("com.atproto.admin.{method}"), params).ok();
    let found = admin("searchAccounts", &[("email", "100"), ("limit", "5")]);
    let uses = pluck(&found["accounts"][4]["invitedBy"]["uses"], "usedBy");
    assert_eq!((uses.len(), &uses[0], &uses[99]), (100, &json!("did:web:1001.test"), &json!("did:web:1100.test")));
    admin("getInviteCodes", &[("sort", "recent")]);
    admin("getInviteCodes", &[("sort", "usage")]);
    let input = json!({ "codes": ["1001"], "accounts": [alice.did] });
    pds.admin().procedure("com.atproto.admin.disableInviteCodes", input).ok();
    take_down(&pds, &alice, true);
    pds.cli(&["moderation", "history", "--did", &alice.did]).ok();
    pds.cli(&["accounts", "delete", &alice.did, "--yes"]).ok();
    assert_eq!(pds.stop_and_list_scans(), [""; 0]);
}
