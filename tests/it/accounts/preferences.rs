use super::{app_session, ask};
use crate::harness::{Account, Pds, Request, Value, json, text};

fn preference(name: &str, mut fields: Value) -> Value {
    fields["$type"] = format!("app.bsky.actor.defs#{name}").into();
    fields
}

fn put(account: &Account, preferences: Value) -> Request {
    account.procedure("app.bsky.actor.putPreferences", json!({ "preferences": preferences }))
}

#[track_caller]
fn get(account: &Account) -> Value {
    account.query("app.bsky.actor.getPreferences", &[]).ok()["preferences"].take()
}

#[test]
fn preferences_are_private_kept_as_written_and_replaced_whole() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let words = preference("mutedWordsPref", json!({ "items": [{ "value": "nul\0 \"quoted\" {}", "weight": 0.5 }] }));
    let adult = preference("adultContentPref", json!({ "enabled": true }));
    for list in [json!([words, adult]), json!([adult])] {
        put(&alice, list.clone()).ok();
        assert_eq!(get(&alice), list);
    }
    for bad in [json!({ "$type": "app.bskyish.pref" }), json!({ "enabled": true }), json!(["app.bsky.x"]), json!(1)] {
        put(&alice, json!([words, bad])).fails(400, "InvalidRequest");
    }
    put(&alice, json!([preference("big", json!({ "text": "x".repeat(256 * 1024) }))])).fails(413, "PayloadTooLarge");
    assert_eq!((get(&alice), get(&bob)), (json!([adult]), json!([])));
}

#[test]
fn an_app_password_learns_the_age_group_and_never_the_birth_date() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let app = app_session(&alice, "app", true);
    let born = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(17 * 365 * 24);
    let details = preference("personalDetailsPref", json!({ "birthDate": born }));
    let age = preference("declaredAgePref", json!({ "isOverAge13": true, "isOverAge16": true, "isOverAge18": false }));

    put(&alice, json!([details])).ok();
    assert_eq!(get(&app), json!([age]));
    put(&app, json!([details])).fails(400, "InvalidRequest");
    put(&app, json!([preference("declaredAgePref", json!({ "isOverAge18": true }))])).ok();
    assert_eq!(get(&alice), json!([details, age]));

    let adult = preference("adultContentPref", json!({ "enabled": true }));
    put(&alice, json!([adult, details])).ok();
    assert_eq!((get(&alice), get(&app)), (json!([adult, details, age]), json!([adult, age])));
    put(&alice, json!([])).ok();
    put(&app, json!([adult])).ok();
    assert_eq!(get(&alice), json!([adult]));
}

#[test]
fn the_moderation_service_and_no_other_reads_anyones_preferences() {
    const METHOD: &str = "app.bsky.actor.getPreferences";
    let mut pds = Pds::start();
    let (alice, moderator) = (pds.sign_up("alice.test"), pds.sign_up("ozone1.test"));
    pds.set("ATOLL_MOD_SERVICE_PROXY", format!("{}#atproto_labeler", moderator.did)).restart();
    let details = preference("personalDetailsPref", json!({}));
    put(&alice, json!([details])).ok();

    let audience = text(&ask(&pds, "describeServer").ok()["did"]);
    let [trusted, untrusted] = [&moderator, &alice].map(|issuer| {
        let token = ask(issuer, "getServiceAuth").param("aud", &audience).param("lxm", METHOD).ok();
        pds.query(METHOD, &[("did", &alice.did)]).bearer(&text(&token["token"]))
    });
    assert_eq!(trusted.ok()["preferences"], json!([details]));
    untrusted.fails(401, "UntrustedIss");
    assert_eq!(moderator.query(METHOD, &[("did", &alice.did)]).ok()["preferences"], json!([]));
}
