use x509_cert::{Certificate, der::Decode, spki::ObjectIdentifier};

use super::stage::*;
use crate::harness::*;

const ALICE: &str = "alice.pds.example.com";
const BOB: &str = "bob.pds.example.com";
const CAROL: &str = "carol.pds.example.com";

#[test]
#[ignore = "needs pebble"]
fn only_existing_handles_get_certificates_within_the_limit_and_lose_them_when_they_go() {
    let (authority, plc) = (Authority::start(), Pds::start());
    let host = authority.visits(authority.host()).env("ATOLL_PLC_DIRECTORY_URL", plc.plc_url());
    let host = host.env("ATOLL_SIGNUP_ENABLED", true).env("ATOLL_ACME_HANDLES_PER_WEEK", 2).start();
    let [alice, bob, _] = [ALICE, BOB, CAROL].map(|handle| host.sign_up(handle));
    authority.dns.set_addresses(ALICE, &["127.0.0.1"]);
    authority.wait_for(&host, HOST);
    for name in ["nobody.pds.example.com", "x.alice.pds.example.com", "alice.example.org"] {
        assert_eq!(authority.served(&host, name), None);
    }
    assert_eq!((authority.orders(), host.sql().count("certificates")), (vec![HOST.to_owned()], 1));

    let served = authority.served(&host, ALICE).expect("the first visitor waits for the order");
    let key = Certificate::from_der(&served).unwrap().tbs_certificate.subject_public_key_info;
    let curve: ObjectIdentifier = key.algorithm.parameters.unwrap().decode_as().unwrap();
    assert_eq!(curve.to_string(), "1.2.840.10045.3.1.7", "the key is on P-256");
    // An order that fails uses up nothing, and more visitors cause no more orders.
    assert_eq!([(); 3].map(|()| authority.served(&host, BOB)), [None, None, None]);
    let record = "*.pds.example.com. IN A <this host's address>";
    assert_eq!(wait_for_error(&host, BOB, "the authority refused")["missingRecord"], record);
    assert_eq!(authority.orders(), [ALICE, BOB, HOST]);
    authority.dns.set_addresses(BOB, &["127.0.0.1"]);
    host.cli(&["certificates", "renew", BOB]).ok();
    authority.wait_for(&host, BOB);

    alice.procedure("com.atproto.identity.updateHandle", json!({ "handle": "alicia.pds.example.com" })).bytes();
    host.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": bob.did })).bytes();
    eventually("both to go", || [ALICE, BOB].iter().all(|name| authority.served(&host, name).is_none()));
    assert_eq!(host.sql().count("certificates"), 1);
    // The authority still counts them.
    assert_eq!(authority.served(&host, CAROL), None);
    wait_for_error(&host, CAROL, "ATOLL_ACME_HANDLES_PER_WEEK");
    assert_eq!(authority.orders(), [ALICE, BOB, BOB, HOST]);
}

#[test]
fn orders_are_limited_by_account_and_by_the_hour_and_renewals_only_by_the_hour() {
    use atoll::{base::db::AccountId, store::certificate::orders};
    let pds = Pds::start();
    let _accounts = ["alice.test", "bob.test"].map(|handle| pds.sign_up(handle));
    let db = pds.app().db;
    let refusal = |id, is_new| RUNTIME.block_on(orders::admit(db, AccountId(id), is_new, 40)).unwrap().err();
    assert!((0..5).all(|_| refusal(1, true).is_none()));
    assert!(matches!(refusal(1, true), Some(orders::Limit::Account)));
    assert!(refusal(2, true).is_none() && refusal(1, false).is_none());
    pds.sql().execute("INSERT INTO acme_orders (is_new) SELECT false FROM generate_series(1, 243)");
    assert!(matches!(refusal(1, false), Some(orders::Limit::Recent)));
    pds.sql().execute("UPDATE acme_orders SET placed_at = now() - interval '8 days'");
    assert!(refusal(1, true).is_none());
    assert_eq!(pds.sql().count("acme_orders"), 1);
}

#[test]
fn development_has_no_authority_and_bad_settings_are_named() {
    let mut pds = Pds::builder().stopped();
    let variables = [("DATABASE_URL", pds.variable("DATABASE_URL"))];
    let secrets =
        ["ATOLL_KEY_ENCRYPTION_KEY", "ATOLL_SESSION_SIGNING_KEY", "ATOLL_OAUTH_NONCE_SECRET", "SECRET_KEY_BASE"];
    let variables = variables.into_iter().chain(secrets.map(|name| (name, pds.variable(name))));
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let config = atoll::base::config::Config::load(atoll::base::config::Mode::Dev, variables).unwrap();
    assert_eq!(config.acme.directory, None);

    pds.set("ATOLL_HTTPS_PORT", free_port()).refuses_to_start("ATOLL_ACME_DIRECTORY_URL");
    pds.set("ATOLL_ACME_DIRECTORY_URL", format!("http://localhost:{}", free_port())).refuses_to_start("an https URL");
    pds.set("ATOLL_ACME_DNS_LISTEN", format!("127.0.0.1:{}", free_port())).set("ATOLL_ACME_DNS_HOOK", "hook");
    pds.refuses_to_start("cannot be set together");
}

#[test]
fn a_directory_cannot_lead_the_server_past_the_guard() {
    let inside = Mock::tls(|_| Reply::status(200));
    let directory = json!({ "newNonce": inside.url, "newAccount": inside.url, "newOrder": inside.url });
    let authority = Mock::tls(move |_| Reply::json(200, directory.clone()));
    let dns = crate::identity::stage::NameServer::start();
    let host = Pds::builder().production().env("ATOLL_HTTPS_PORT", free_port()).env("ATOLL_OUTBOUND_LOOPBACK", false);
    let host = host.env("ATOLL_ACME_DIRECTORY_URL", &authority.url).env("ATOLL_DNS_SERVERS", dns.address).start();
    let entry = wait_for_error(&host, HOST, "refused to connect");
    assert!(inside.requests().is_empty());
    assert_eq!(entry["missingRecord"], "pds.example.com. IN A <this host's address>");
}
