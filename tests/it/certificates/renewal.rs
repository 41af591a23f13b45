use std::time::Duration;

use data_encoding::BASE64URL_NOPAD;
use jiff::Timestamp;

use super::stage::*;
use crate::{harness::*, keys::NEW_KEY};

const DAY: Duration = Duration::from_secs(86_400);

/// As if the time for renewal had come, once the look at the new certificate is over.
fn make_due(host: &Pds) {
    let sql = "UPDATE certificates SET renew_at = now(), due_at = now() WHERE due_at > now() RETURNING name";
    eventually("the certificate to be at rest", || !host.sql().query(sql, &[]).is_empty());
}

#[test]
#[ignore = "needs pebble"]
fn an_outage_of_the_authority_delays_a_renewal_and_costs_no_connection() {
    let authority = Authority::start();
    let mut host = authority.visits(authority.host()).start();
    let old = authority.wait_for(&host, HOST);
    authority.front.answer(|_| Reply::hang_up());
    make_due(&host);
    wait_for_error(&host, HOST, "the authority is unavailable");
    assert_eq!(doctor(&host)["status"], "warning");
    host.restart();
    let other = another_node(&host).start();
    assert_eq!(authority.served(&other, HOST).unwrap(), old);

    authority.restore();
    let new = authority.wait_for_another(&host, HOST, &old);
    assert_eq!(authority.wait_for_another(&other, HOST, &old), new);
    assert_eq!((authority.orders().len(), &status(&host, HOST)["lastError"]), (2, &Value::Null));
}

#[test]
#[ignore = "needs pebble"]
fn renewal_follows_the_advice_of_the_authority_and_names_what_it_replaces() {
    let authority = Authority::start();
    let advise = |start: Timestamp| {
        let (pebble, url) = (authority.pebble.clone(), format!("{}/advice", authority.front.url));
        authority.front.answer(move |request| match request.path.as_str() {
            "/dir" => pebble.pass_and_edit(request, |directory| directory["renewalInfo"] = json!(url)),
            ORDERS => pebble.pass_and_edit(request, |order| order["replaces"] = payload(request)["replaces"].take()),
            path if path.starts_with("/advice/") => {
                let window = json!({ "start": start, "end": start + Duration::from_secs(60) });
                Reply::json(200, json!({ "suggestedWindow": window })).header("retry-after", 7200)
            }
            _ => pebble.pass(request),
        });
    };
    advise(Timestamp::now() + 20 * DAY);
    let host = authority.visits(authority.host()).start();
    let old = authority.wait_for(&host, HOST);
    eventually("the next question", || {
        host.sql().count("certificates WHERE due_at - now() BETWEEN '1h' AND '2h'") == 1
    });
    assert_eq!(hours_until(&status(&host, HOST)["renewsAt"]), 20 * 24);
    let id =
        authority.front.requests().iter().find_map(|it| Some(it.path.strip_prefix("/advice/")?.to_owned())).unwrap();
    // The issuer's key and the serial number, each as the certificate encodes it.
    for (part, tag) in id.split('.').zip([0x80, 0x02]) {
        let bytes = BASE64URL_NOPAD.decode(part.as_bytes()).unwrap();
        assert!(memchr::memmem::find(&old, &[&[tag, bytes.len() as u8], &bytes[..]].concat()).is_some(), "{id}");
    }

    // Two hours later the authority wants it replaced at once, as before it revokes one.
    advise(Timestamp::now() - DAY);
    host.sql().execute("UPDATE certificates SET due_at = now(), issued_at = issued_at - interval '2 hours'");
    authority.wait_for_another(&host, HOST, &old);
    // It says the same of the new one, which must not start a loop.
    eventually("the new advice", || hours_until(&status(&host, HOST)["renewsAt"]) == 1);
    assert_eq!(pluck(&json!(authority.payloads(ORDERS)), "replaces"), [Value::Null, json!(id)]);
}

#[test]
#[ignore = "needs pebble"]
fn a_refusal_is_shown_and_its_retry_after_is_obeyed() {
    let authority = Authority::start();
    let pebble = authority.pebble.clone();
    let problem = json!({ "type": "urn:ietf:params:acme:error:rateLimited", "detail": "too many certificates" });
    authority.front.answer(move |request| match request.path.as_str() {
        ORDERS => Reply::json(429, problem.clone()).header("retry-after", 5 * 3600),
        _ => pebble.pass(request),
    });
    let host = authority.visits(authority.host()).start();
    assert_eq!(hours_until(&wait_for_error(&host, HOST, "too many certificates (rateLimited)")["retriesAt"]), 5);
    assert_eq!((authority.served(&host, HOST), authority.orders().len()), (None, 1));
}

#[test]
#[ignore = "needs pebble"]
fn another_node_takes_over_the_order_of_one_that_died() {
    let authority = Authority::start();
    authority.front.answer(|_| Reply::never());
    let mut dying = authority.host().start();
    authority.front.next_request();
    dying.kill();
    authority.restore();
    assert_eq!(dying.sql().count("certificates WHERE leased_until - now() BETWEEN '0s' AND '30s'"), 1);
    dying.sql().execute("UPDATE certificates SET leased_until = now() + interval '1 second'");
    authority.wait_for(&authority.visits(another_node(&dying)).start(), HOST);
}

#[test]
#[ignore = "needs pebble"]
fn certificates_and_the_account_outlive_a_new_key_and_a_restore() {
    let (authority, folder) = (Authority::start(), scratch());
    let mut host = authority.visits(authority.host()).start();
    let old = authority.wait_for(&host, HOST);
    host.stop();
    let old_key = host.variable("ATOLL_KEY_ENCRYPTION_KEY").to_owned();
    host.set("ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS", old_key).set("ATOLL_KEY_ENCRYPTION_KEY", NEW_KEY);
    host.cli(&["keys", "rewrap"]).ok();
    let backup = folder.path().join("backup").display().to_string();
    host.unset("ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS").cli(&["backup", "create", &backup]).ok();

    let restored = authority.visits(authority.host()).env("ATOLL_KEY_ENCRYPTION_KEY", NEW_KEY);
    let mut restored = restored.env("ATOLL_ACME_EMAIL", "new@example.com").stopped();
    restored.cli(&["backup", "restore", &backup]).ok();
    restored.sql().execute("UPDATE certificates SET leased_until = now()");
    restored.restart();
    assert_eq!(authority.served(&restored, HOST).unwrap(), old);
    restored.cli(&["certificates", "renew", HOST]).ok();
    authority.wait_for_another(&restored, HOST, &old);
    assert_eq!(authority.payloads("/sign-me-up").len(), 1);
    assert_eq!(authority.payloads("/my-account/")[0]["contact"], json!(["mailto:new@example.com"]));
}

#[test]
#[ignore = "needs pebble"]
fn a_change_of_authority_replaces_the_certificates() {
    let (staging, real) = (Authority::start(), Authority::start());
    let mut host = staging.visits(staging.host()).start();
    staging.wait_for(&host, HOST);
    eventually("the certificate to be at rest", || host.sql().count("certificates WHERE due_at > now()") == 1);
    host.stop();
    let host = real.visits(another_node(&host)).env("ATOLL_ACME_DIRECTORY_URL", real.directory()).start();
    real.wait_for(&host, HOST);
}
