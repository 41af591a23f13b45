//! The commands with which an operator helps one account.

use super::history;
use crate::harness::{
    mail::{Security, Smtp, code_in},
    *,
};

#[test]
fn a_stolen_account_is_locked_and_given_back_by_mail() {
    let smtp = Smtp::start(Security::Plain);
    let mut pds = Pds::builder()
        .env("ATOLL_EMAIL_SMTP_URL", smtp.url())
        .env("ATOLL_EMAIL_FROM_ADDRESS", "pds@example.com")
        .start();
    let (ozone, alice, bob) = (pds.sign_up("ozone.test"), pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    pds.set("ATOLL_MOD_SERVICE_PROXY", format!("{}#atproto_labeler", ozone.did)).restart();
    let accounts = |args: &[&str]| pds.cli(&[&["accounts"], args].concat());
    let resend = |index| {
        accounts(&["resend-mail", &alice.did, "reset-password"]).ok();
        smtp.code(index)
    };
    let reset =
        |code: &str| pds.procedure("com.atproto.server.resetPassword", json!({ "token": code, "password": PASSWORD }));
    let made = alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "way back" })).ok();
    let intruder = pds.sign_in("alice.test", &text(&made["password"]));
    let stolen_code = resend(0);

    let shown = accounts(&["show", "alice.test"]).ok();
    assert_eq!(pluck(&shown["sessions"], "app"), [json!("way back"), Value::Null]);
    assert_eq!(pluck(&shown["appPasswords"], "name"), ["way back"]);
    assert!(!shown.to_string().contains(&stolen_code));

    assert_eq!(accounts(&["lock", "alice.test"]).ok()["revoked"], json!({ "appPasswords": 1, "passkeys": 0 }));
    for session in [&alice, &intruder] {
        session.create(post("refused")).fails(400, "ExpiredToken");
    }
    for password in [PASSWORD, &text(&made["password"]), "void"] {
        pds.sign_in_request("alice.test", password).fails(401, "AuthenticationRequired");
    }
    reset(&stolen_code).fails(400, "InvalidToken");

    accounts(&["set-email", "alice.test", "bob@example.com"]).fails("already in use");
    assert_eq!(accounts(&["set-email", "alice.test", "Own@example.com"]).ok()["email"], "own@example.com");
    assert_eq!(accounts(&["set-handle", "own@example.com", "@Alicia.test"]).ok()["handle"], "alicia.test");
    reset(&resend(1)).ok();
    assert_eq!(
        smtp.deliveries().iter().rfind(|mail| code_in(&mail.message).is_some()).unwrap().recipients,
        ["own@example.com"]
    );
    pds.sign_in("alicia.test", PASSWORD);

    smtp.refuse("RCPT", "550 No such mailbox");
    accounts(&["resend-mail", "alicia.test", "confirm-email"]).ok();
    eventually("the outbox to empty", || pds.sql().count("mail_outbox") == 0);
    let mail = accounts(&["show", "alicia.test"]).ok()["mail"].take();
    assert_eq!(pluck(&mail, "kind"), ["confirm_email", "reset_password", "reset_password"]);
    assert_eq!(pluck(&mail, "outcome"), ["refused", "sent", "sent"]);

    let (method, input) = ("com.atproto.temp.revokeAccountCredentials", json!({ "account": "bob.test" }));
    let audience = text(&pds.query("com.atproto.server.describeServer", &[]).ok()["did"]);
    let token = ozone.query("com.atproto.server.getServiceAuth", &[("aud", &audience), ("lxm", method)]).ok();
    assert_eq!(ozone.procedure(method, input.clone()).send().status, 401);
    pds.with_token(&text(&token["token"])).procedure(method, input).ok();
    bob.create(post("refused")).fails(400, "ExpiredToken");
    assert_eq!(history(&pds, &bob, "actor"), [ozone.did.as_str()]);
}

#[test]
fn invites_and_records_are_managed_and_any_name_will_do_for_an_account() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let invites = |args: &[&str]| pds.cli(&[&["invites"], args].concat());
    let codes = invites(&["create", "--count", "2"]).ok()["codes"].take();
    invites(&["create", "--count", "3", "--for-account", "@alice.test"]).ok();
    invites(&["disable", &text(&codes[1]), "mistyped"]).fails("mistyped");
    assert_eq!(invites(&["disable", &text(&codes[0]).to_uppercase()]).ok()["disabled"], 1);
    assert_eq!(invites(&["disable", "--for-account", &alice.email]).ok()["disabled"], 3);
    assert_eq!(pluck(&invites(&["list"]).ok()["codes"], "disabled"), [true, true, true, false, true]);
    assert_eq!(pluck(&invites(&["list", "--for-account", "alice.test"]).ok()["codes"], "code").len(), 3);

    alice.put("3jzfcijpj2z2a", post("rude")).ok();
    let uri = format!("at://alice.test/{POST}/3jzfcijpj2z2a");
    assert_eq!(pds.cli(&["moderation", "takedown-record", &uri, "--ref", "case"]).ok()["takedown"]["ref"], "case");
    alice.get_record(POST, "3jzfcijpj2z2a").fails(400, "RecordNotFound");
    pds.cli(&["moderation", "restore-record", &uri]).ok();
    alice.get_record(POST, "3jzfcijpj2z2a").ok();

    for command in ["repos verify", "repos history", "repos announce", "revisions prune", "keys rotate-signing"] {
        let line = |name| Vec::from_iter(command.split(' ').chain([name]));
        pds.cli(&line(" Alice@example.com")).ok();
        pds.cli(&line("nobody.test")).fails("nobody.test");
    }
}
