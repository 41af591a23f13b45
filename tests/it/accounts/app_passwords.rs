use super::{app_session, ask, call, claims, refresh};
use crate::harness::{Account, Pds, json, pluck, post, text};

#[test]
fn an_app_password_can_post_but_not_manage_the_account() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    for (privileged, scope) in [(false, "com.atproto.appPass"), (true, "com.atproto.appPassPrivileged")] {
        let app = Account::from_session(&pds, &refresh(&pds, &app_session(&alice, scope, privileged)).ok());
        assert_eq!(claims(&app.access)["scope"], scope);
        app.create(post("hello")).ok();
        for method in [
            "createAppPassword",
            "requestEmailUpdate",
            "updateEmail",
            "deactivateAccount",
            "activateAccount",
            "requestAccountDelete",
        ] {
            call(&app, method, json!({})).fails(400, "InvalidToken");
        }
        ask(&app, "getAccountInviteCodes").fails(400, "InvalidToken");
    }
}

#[test]
fn app_passwords_are_named_bounded_and_revoked_with_their_sessions() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let create = |name: &str| call(&alice, "createAppPassword", json!({ "name": name }));
    let password = text(&create("phone").ok()["password"]);
    let (phone, kept) = (pds.sign_in("alice.test", &password), app_session(&alice, "kept", false));
    pds.sign_in_request("bob.test", &password).fails(401, "AuthenticationRequired");
    assert_eq!(pds.sql().count(&format!("app_passwords p WHERE p::text LIKE '%{password}%'")), 0);
    for name in ["phone", " ", "nul\0", &"x".repeat(257)] {
        create(name).fails(400, "InvalidRequest");
    }
    assert_eq!(pluck(&ask(&kept, "listAppPasswords").ok()["passwords"], "name"), ["kept", "phone"]);

    call(&bob, "revokeAppPassword", json!({ "name": "kept" })).ok();
    call(&alice, "revokeAppPassword", json!({ "name": "phone" })).ok();
    phone.create(post("revoked")).fails(400, "ExpiredToken");
    refresh(&pds, &phone).fails(400, "ExpiredToken");
    pds.sign_in_request("alice.test", &password).fails(401, "AuthenticationRequired");
    kept.create(post("kept")).ok();

    for n in 1..100 {
        create(&n.to_string()).ok();
    }
    create("one too many").fails(400, "InvalidRequest").mentions("revoke one");
}
