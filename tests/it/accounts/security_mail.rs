//! Security mail from the endpoints and commands. `oauth::chromium` has that of the pages.

use super::call;
use crate::harness::{
    mail::{Security, Smtp, code_in},
    *,
};

#[test]
fn each_interface_tells_the_owner_of_a_change_once_and_only_if_it_is_made() {
    let smtp = Smtp::start(Security::Plain);
    let pds = Pds::builder().mailing_to(&smtp).start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let mut seen = 0;
    let mut expect = |wanted: &[(&str, &str)]| {
        eventually("an empty outbox", || pds.sql().count("mail_outbox") == 0);
        let new = smtp.deliveries().split_off(seen);
        seen += new.len();
        let mut found: Vec<_> = new.iter().map(|mail| (mail.recipients[0].as_str(), mail.subject())).collect();
        found.sort();
        assert_eq!(found, wanted);
        new.into_iter().map(|mail| mail.message).collect::<String>()
    };

    let create = |name: &str| call(&alice, "createAppPassword", json!({ "name": name }));
    let secret = text(&create("Visit spam.example").ok()["password"]);
    create("Visit spam.example").fails(400, "InvalidRequest");
    (0..11).for_each(|n| drop(create(&n.to_string()).ok()));
    call(&alice, "updateEmail", json!({ "email": alice.email })).ok();
    call(&alice, "updateEmail", json!({ "email": bob.email })).fails(400, "InvalidRequest");
    let said = expect(&[(alice.email.as_str(), "An app password was created"); 10]);
    assert!(said.contains("@alice.test") && !said.contains(&secret) && !said.contains("spam.example"), "{said}");
    assert_eq!(said.matches("often today").count(), 1);

    call(&alice, "updateEmail", json!({ "email": "new@example.com" })).ok();
    let said = expect(&[
        (alice.email.as_str(), "Your email address was changed"),
        ("new@example.com", "This is now your account's email address"),
    ]);
    assert!(said.contains("goes to new@example.com"), "{said}");

    alice.procedure("com.atproto.identity.requestPlcOperationSignature", Value::Null).ok();
    let token = code_in(&expect(&[("new@example.com", "Approve a change to your identity")]));
    let keys = [crate::identity::stage::new_key().public()];
    alice.procedure("com.atproto.identity.signPlcOperation", json!({ "token": token, "rotationKeys": keys })).ok();
    pds.cli(&["accounts", "reset-password", "alice.test"]).ok();
    pds.sql().execute("UPDATE accounts SET email_confirmed_at = now() WHERE handle = 'alice.test'");
    for handle in ["alice.test", "bob.test"] {
        pds.cli(&["accounts", "delete", handle, "--yes"]).ok();
    }
    let subjects = [
        "A change to the keys of your identity was requested",
        "Your account was deleted",
        "Your password was changed",
    ];
    expect(&subjects.map(|subject| ("new@example.com", subject)));
}
