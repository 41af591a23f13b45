use protocol::crypto::jwt::Token;

use super::{app_session, ask, claims};
use crate::harness::{Account, Pds, Request, text};

const SERVICE: &str = "did:web:service.example.org";
const METHOD: &str = "com.example.method";

fn token(account: &Account, method: &str) -> Request {
    ask(account, "getServiceAuth").param("aud", SERVICE).param("lxm", method)
}

#[test]
fn a_service_token_says_what_was_asked_and_lasts_an_hour_at_most() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let now = || jiff::Timestamp::now().as_second();

    let any_method = ask(&alice, "getServiceAuth").param("aud", format!("{SERVICE}#part"));
    let issued = text(&any_method.ok()["token"]);
    let credentials = alice.query("com.atproto.identity.getRecommendedDidCredentials", &[]).ok();
    Token::parse(&issued)
        .unwrap()
        .verify(&text(&credentials["verificationMethods"]["atproto"]).parse().unwrap())
        .unwrap();
    let said = claims(&issued);
    assert_eq!((text(&said["iss"]), text(&said["aud"])), (alice.did.clone(), format!("{SERVICE}#part")));
    assert_eq!((said.get("lxm"), said["exp"].as_i64()), (None, said["iat"].as_i64().map(|iat| iat + 60)));

    let later = now() + 1800;
    assert_eq!(claims(&text(&token(&alice, METHOD).param("exp", format!("{later}.75")).ok()["token"]))["exp"], later);
    any_method.param("exp", later).fails(400, "BadExpiration");
    for exp in [(now() - 10).to_string(), (now() + 7200).to_string(), "-1".into(), "1e300".into(), "NaN".into()] {
        token(&alice, METHOD).param("exp", exp).fails(400, "BadExpiration");
    }
    ask(&alice, "getServiceAuth").param("aud", "service.example.org").fails(400, "InvalidRequest");
    token(&alice, "*").fails(400, "InvalidRequest");
}

#[test]
fn no_token_manages_the_account_and_chat_takes_a_privileged_password() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    for method in ["com.atproto.identity.signPlcOperation", "com.atproto.server.CREATEAppPassword"] {
        token(&alice, method).fails(400, "InvalidRequest").mentions("protected");
    }
    let (plain, privileged) = (app_session(&alice, "plain", false), app_session(&alice, "privileged", true));
    token(&plain, METHOD).ok();
    token(&plain, "chat.bsky.moderation.getActorMetadata").ok();
    for method in [
        "chat.bsky.convo.sendMessage",
        "chat.bsky.convo.addReaction",
        "chat.bsky.group.addMembers",
        "chat.bsky.convo.SENDMessage",
        "com.atproto.server.createAccount",
    ] {
        token(&plain, method).fails(400, "InvalidRequest");
        token(&privileged, method).ok();
    }
}
