use super::{get, history, post, repo_ref, take_down};
use crate::{
    blobs::publish,
    harness::{
        Account, PASSWORD, Pds, json,
        mail::{Security, Smtp},
        pluck, text,
    },
};

#[test]
fn the_moderation_service_may_judge_but_not_change_credentials() {
    let mut pds = Pds::start();
    let (service, alice) = (pds.sign_up("ozone.test"), pds.sign_up("alice.test"));
    pds.set("ATOLL_MOD_SERVICE_PROXY", format!("{}#atproto_labeler", service.did)).restart();
    let audience = text(&pds.query("com.atproto.server.describeServer", &[]).ok()["did"]);
    let signed_by = |signer: &Account, method: &str| {
        let params = [("aud", &*audience), ("lxm", &format!("com.atproto.admin.{method}"))];
        pds.with_token(&text(&signer.query("com.atproto.server.getServiceAuth", &params).ok()["token"]))
    };
    let subject = repo_ref(&alice);
    take_down(&signed_by(&alice, "updateSubjectStatus"), &subject, true).fails(401, "UntrustedIss");
    take_down(&signed_by(&service, "getAccountInfo"), &subject, true).fails(401, "BadJwtLexiconMethod");
    for method in [
        "deleteAccount",
        "updateAccountEmail",
        "updateAccountHandle",
        "updateAccountPassword",
        "updateAccountSigningKey",
    ] {
        post(&signed_by(&service, method), method, json!({ "did": alice.did })).fails(401, "AuthenticationRequired");
    }
    for stranger in [pds.with_basic("admin", "wrong"), (*pds).clone(), (*alice).clone()] {
        for method in ["getAccountInfo", "getAccountInfos", "searchAccounts", "getSubjectStatus", "getInviteCodes"] {
            assert_eq!(get(&stranger, method, &[("did", &alice.did)]).send().status, 401, "{method}");
        }
        for method in
            ["updateSubjectStatus", "sendEmail", "disableInviteCodes", "disableAccountInvites", "enableAccountInvites"]
        {
            assert_eq!(post(&stranger, method, json!({})).send().status, 401, "{method}");
        }
    }
    take_down(&signed_by(&service, "updateSubjectStatus"), &subject, true).ok();
    assert_eq!(history(&pds, &alice, "actor"), [service.did.as_str()]);
}

#[test]
fn accounts_are_found_by_did_and_by_the_start_of_their_address() {
    let pds = Pds::start();
    let (admin, accounts) = (pds.admin(), ["anna.test", "anne.test", "bob.test"].map(|handle| pds.sign_up(handle)));
    let search = |params: &[(&str, &str)]| get(&admin, "searchAccounts", params).ok();
    let first = search(&[("limit", "2")]);
    assert_eq!(pluck(&first["accounts"], "handle"), ["anna.test", "anne.test"]);
    let rest = search(&[("limit", "2"), ("cursor", &text(&first["cursor"]))]);
    assert_eq!((pluck(&rest["accounts"], "handle"), rest.get("cursor")), (vec![json!("bob.test")], None));
    assert_eq!(pluck(&search(&[("email", " ANNE@example.com")])["accounts"], "did"), [accounts[1].did.as_str()]);
    assert_eq!(search(&[("email", "%")]), json!({ "accounts": [] }));
    get(&admin, "searchAccounts", &[("email", "\0")]).fails(400, "InvalidRequest");

    assert_eq!(get(&admin, "getAccountInfo", &[("did", &accounts[0].did)]).ok(), first["accounts"][0]);
    let infos =
        get(&admin, "getAccountInfos", &[("dids", &accounts[2].did), ("dids", "did:web:nobody.example.com")]).ok();
    assert_eq!(infos["infos"], rest["accounts"]);
}

#[test]
fn every_change_to_an_account_is_audited_without_secrets_and_outlives_it() {
    let pds = Pds::start();
    let (alice, admin) = (pds.sign_up("alice.test"), pds.admin());
    publish(&alice, "a", b"picture");
    let call = |method: &str, input| drop(post(&admin, method, input).with("did", &alice.did).bytes());

    call("updateAccountHandle", json!({ "handle": "Admin.test" }));
    call("updateAccountEmail", json!({ "account": "admin.test", "email": "Private@example.com" }));
    call("updateAccountPassword", json!({ "password": "a private passphrase" }));
    pds.sign_in_request("admin.test", PASSWORD).fails(401, "AuthenticationRequired");
    let alice_again = pds.sign_in("private@example.com", "a private passphrase");
    assert_eq!(alice_again.handle, "admin.test");

    let key =
        pds.procedure("com.atproto.server.reserveSigningKey", json!({ "did": alice.did })).ok()["signingKey"].take();
    call("updateAccountSigningKey", json!({ "signingKey": key }));
    assert_eq!(pds.plc().get(&format!("/{}/data", alice.did)).ok()["verificationMethods"]["atproto"], key);
    alice_again.export();

    call("disableAccountInvites", json!({ "account": alice.did, "note": "spam" }));
    assert_eq!(get(&admin, "getAccountInfo", &[("did", &alice.did)]).ok()["inviteNote"], "spam");
    call("enableAccountInvites", json!({ "account": alice.did }));
    call("sendEmail", json!({ "recipientDid": alice.did, "senderDid": alice.did, "content": "A private warning." }));
    pds.wait_for_log("A private warning.");
    call("deleteAccount", json!({}));
    post(&admin, "deleteAccount", json!({ "did": alice.did })).fails(400, "InvalidRequest").mentions("not found");
    assert_eq!(pds.cli(&["blobs", "collect"]).ok()["deleted"], 1);
    assert_eq!(pds.sql().count("blob_chunks"), 0);

    assert_eq!(history(&pds, &alice, "actor"), ["admin"; 8]);
    assert!(!pds.cli(&["moderation", "history"]).succeeds().to_lowercase().contains("private"));
}

#[test]
fn invite_codes_are_listed_by_use_and_can_be_disabled() {
    let pds = Pds::builder().env("ATOLL_INVITE_CODE_REQUIRED", true).start();
    let admin = pds.admin();
    let [used, unused] = [(); 2].map(|()| text(&pds.cli(&["invites", "create", "--uses", "2"]).ok()["code"]));
    pds.sign_up_request("alice.test").with("inviteCode", &used).ok();
    let listed = |sort| pluck(&get(&admin, "getInviteCodes", &[("sort", sort)]).ok()["codes"], "code");
    assert_eq!([listed("recent"), listed("usage")], [[&*unused, &*used], [&*used, &*unused]]);

    post(&admin, "disableInviteCodes", json!({ "accounts": ["admin"] })).fails(400, "InvalidRequest");
    post(&admin, "disableInviteCodes", json!({ "codes": [used] })).bytes();
    pds.sign_up_request("bob.test").with("inviteCode", &used).fails(400, "InvalidInviteCode");
    pds.sign_up_request("bob.test").with("inviteCode", &unused).ok();
}

#[test]
fn a_moderators_letter_goes_as_text_or_as_html_and_only_to_the_account() {
    let smtp = Smtp::start(Security::Plain);
    let pds = Pds::builder()
        .env("ATOLL_EMAIL_SMTP_URL", smtp.url())
        .env("ATOLL_EMAIL_FROM_ADDRESS", "pds@example.com")
        .start();
    let alice = pds.sign_up("alice.test");
    let input = json!({ "recipientDid": alice.did, "senderDid": alice.did, "subject": "Hi\r\nBcc: bob@example.com" });
    let send = |content: &str| post(&pds.admin(), "sendEmail", input.clone()).with("content", content);
    for (index, (content, kind)) in
        [("1 < 2", "text/plain"), ("<p>Rule seven.</p>\n", "text/html")].into_iter().enumerate()
    {
        assert_eq!(send(content).ok(), json!({ "sent": true }));
        let letter = smtp.delivery(index);
        assert_eq!(letter.recipients, ["alice@example.com"]);
        assert!(letter.message.contains(kind) && letter.message.contains(content.trim()), "{}", letter.message);
        assert!(!letter.message.contains("\nBcc:"));
    }
    send("Hello").with("recipientDid", "did:web:nobody.example.com").fails(400, "InvalidRequest").mentions("Recipient");
}
