//! The operator's reset of a password, after a break-in.

use crate::{
    harness::{PASSWORD, Pds, json, post, text},
    oauth::surfer::Surfer,
};

const NEW_PASSWORD: &str = "known only to the owner";

#[test]
fn an_operators_reset_revokes_what_signs_in_without_the_password() {
    let pds = Pds::start();
    for handle in ["command.test", "endpoint.test"] {
        let victim = pds.sign_up(handle);
        let made = victim.procedure("com.atproto.server.createAppPassword", json!({ "name": "way back" })).ok();
        let intruder = pds.sign_in(handle, &text(&made["password"]));
        pds.sql().execute(&format!(
            "INSERT INTO second_factors (account_id, recovery_hashes)
                 SELECT id, '{{code}}' FROM accounts WHERE handle = '{handle}';
             INSERT INTO passkeys (id, account_id, name, transports, static_state, dynamic_state)
                 SELECT 'id', id, 'way back', 0, '', '' FROM accounts WHERE handle = '{handle}'"
        ));

        let password = if handle == "command.test" {
            let report = pds.cli(&["accounts", "reset-password", handle]).ok();
            assert_eq!(report["revoked"], json!({ "appPasswords": 1, "passkeys": 1 }));
            assert_eq!(report["email"], victim.email);
            text(&report["password"])
        } else {
            let change = json!({ "did": victim.did, "password": NEW_PASSWORD });
            pds.admin().procedure("com.atproto.admin.updateAccountPassword", change).ok();
            NEW_PASSWORD.to_owned()
        };
        pds.sign_in_request(handle, &text(&made["password"])).fails(401, "AuthenticationRequired");
        intruder.create(post("back again")).fails(400, "ExpiredToken");
        pds.sign_in(handle, &password);
        assert_eq!(pds.sql().count("passkeys") + pds.sql().count("second_factors WHERE recovery_hashes <> '{}'"), 0);
    }
}

#[test]
fn a_request_that_waits_behind_a_reset_adds_no_way_in() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let (mut surfer, change) = (Surfer::signed_in(&pds, &bob), [("current", PASSWORD), ("password", NEW_PASSWORD)]);
    surfer.open("/account/security");
    let behind_reset = |did: &str, request: Box<dyn FnOnce() + Send + '_>| {
        let (sql, id) = (pds.sql(), format!("(SELECT id FROM accounts WHERE did = '{did}')"));
        sql.execute(&format!("BEGIN; SELECT FROM repos WHERE id = {id} FOR UPDATE"));
        std::thread::scope(|threads| {
            threads.spawn(request);
            sql.wait_until_blocking();
            sql.execute(&format!("DELETE FROM sessions WHERE account_id = {id}; COMMIT"));
        });
    };
    let create = alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "way back" }));
    behind_reset(&alice.did, Box::new(|| drop(create.fails(400, "ExpiredToken"))));
    behind_reset(&bob.did, Box::new(|| _ = surfer.submit("/account/password", &change)));
    pds.sign_in_request("bob.test", NEW_PASSWORD).fails(401, "AuthenticationRequired");
}
