//! Taking a handle, and what the server says about it to the web.

use super::{
    announced_handles, handle_of, resolve_handle,
    stage::{NameServer, Plc, new_key, sign_up_with_key},
    update_handle,
};
use crate::harness::{Pds, json};

#[test]
fn a_handle_change_reaches_the_directory_and_keeps_other_names() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let (alice, recovery) = sign_up_with_key(&pds, "alice.test");
    plc.update(&alice.did, &recovery, |data| data.also_known_as.push("https://alice.example.com".into()));
    let document = || pds.query("com.atproto.identity.resolveDid", &[("did", &alice.did)]).ok()["didDoc"].clone();
    document();

    let mut firehose = pds.subscribe();
    update_handle(&alice, " Alicia.TEST ").bytes();
    assert_eq!(document()["alsoKnownAs"], json!(["at://alicia.test", "https://alice.example.com"]));
    assert_eq!(resolve_handle(&pds, "ALICIA.test").ok()["did"], alice.did);
    resolve_handle(&pds, "alice.test").fails(400, "HandleNotFound");

    let submissions = plc.submissions().len();
    update_handle(&alice, "alicia.test").bytes();
    assert_eq!(plc.submissions().len(), submissions);
    assert_eq!(announced_handles(&mut firehose, &alice), ["alicia.test", "alicia.test"]);

    plc.update(&alice.did, &recovery, |data| data.rotation_keys = vec![new_key().public().to_string()]);
    update_handle(&alice, "gone.test").fails(400, "InvalidRequest").mentions("rotation keys");
}

#[test]
fn hosted_handles_follow_the_rules_of_their_domain() {
    let builder = Pds::builder().env("ATOLL_AVAILABLE_USER_DOMAINS", " .Test , users.site.test");
    let pds = builder.env("ATOLL_RESERVED_HANDLES", "Chief, boss").start();
    let (alice, _bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    for (handle, error) in [
        ("ab.test", "InvalidHandle"),
        ("nineteen-characters.test", "InvalidHandle"),
        ("two.labels.test", "InvalidHandle"),
        ("alice.onion", "InvalidHandle"),
        ("no spaces.test", "InvalidRequest"),
        ("nul\0.test", "InvalidRequest"),
        ("chief.test", "HandleNotAvailable"),
        ("BOB.test", "HandleNotAvailable"),
    ] {
        update_handle(&alice, handle).fails(400, error);
    }
    assert_eq!(handle_of(&alice), "alice.test");
    for handle in ["admin.test", "eighteen-character.test", "abc.users.site.test"] {
        update_handle(&alice, handle).bytes();
    }
    pds.procedure("com.atproto.identity.updateHandle", json!({"handle": "any.test"})).fails(401, "AuthMissing");
}

#[test]
fn of_accounts_that_race_for_a_handle_one_gets_it() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let accounts = ["one", "two", "three", "four"].map(|name| pds.sign_up(&format!("{name}.test")));
    let statuses = std::thread::scope(|scope| {
        let races =
            accounts.each_ref().map(|account| scope.spawn(move || update_handle(account, "prize.test").send().status));
        races.map(|race| race.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1, "{statuses:?}");
    for (account, status) in accounts.iter().zip(statuses) {
        let handle = if status == 200 { "prize.test" } else { &account.handle };
        assert!([200, 400].contains(&status));
        assert_eq!(handle_of(account), handle);
        assert_eq!(plc.read(&account.did, "")["alsoKnownAs"], json!([format!("at://{handle}")]));
    }
}

#[test]
fn an_own_domain_must_point_to_the_account() {
    let dns = NameServer::start();
    let pds =
        Pds::builder().env("ATOLL_DNS_SERVERS", dns.address).env("ATOLL_AVAILABLE_USER_DOMAINS", ".pds.test").start();
    let (alice, bob) = (pds.sign_up("alice.pds.test"), pds.sign_up("bob.pds.test"));
    pds.sign_up_request("carol.test").fails(400, "UnsupportedDomain");

    // The second is the bare domain of the hosted handles.
    for handle in ["alice.test", "pds.test"] {
        update_handle(&alice, handle).fails(400, "InvalidRequest").mentions("did not resolve");
        dns.set_handle(handle, &alice.did);
        update_handle(&bob, handle).fails(400, "InvalidRequest").mentions("did not resolve");
        update_handle(&alice, handle).bytes();
        assert_eq!(
            pds.query("com.atproto.identity.resolveIdentity", &[("identifier", &alice.did)]).ok()["handle"],
            handle
        );
    }
    assert_eq!(pds.get("/.well-known/atproto-did").header("host", "pds.test").bytes(), alice.did.as_bytes());
    assert!(!dns.asked().iter().any(|name| name.contains("bob.pds.test")));
}

#[test]
fn a_handles_host_serves_its_did_and_nothing_else() {
    let builder = Pds::builder()
        .env("ATOLL_PUBLIC_URL", "http://host.site.test")
        .env("ATOLL_AVAILABLE_USER_DOMAINS", ".site.test");
    let plc = Plc::start();
    let pds = builder.env("ATOLL_PLC_DIRECTORY_URL", &plc.mock.url).start();
    let alice = pds.sign_up("alice.site.test");
    pds.sign_up_request("host.site.test").fails(400, "HandleNotAvailable");
    let at = |host: &str, path: &str| pds.get(path).header("host", host).send();
    let tls_check = |domain: &str| pds.get("/tls-check").param("domain", domain).send().status;

    let reply = at("Alice.Site.test:443", "/.well-known/atproto-did").expect(200);
    assert!(reply.text() == alice.did && reply.header("content-type").unwrap().starts_with("text/plain"));
    for path in
        ["/.well-known/oauth-authorization-server", "/.well-known/did.json", "/xrpc/com.atproto.server.describeServer"]
    {
        at("ALICE.site.test", path).expect(404).mentions("is a handle");
    }
    at("host.site.test", "/.well-known/did.json").expect(200);
    for host in ["nobody.site.test", "host.site.test", "[::1]"] {
        at(host, "/.well-known/atproto-did").expect(404);
    }
    let domains = ["host.site.test", "ALICE.site.test", "nobody.site.test", "foreign.test", ""];
    assert_eq!(domains.map(tls_check), [200, 200, 404, 400, 400]);
    pds.get("/tls-check").send().expect(400);

    alice.procedure("com.atproto.server.deactivateAccount", json!({})).bytes();
    at("alice.site.test", "/.well-known/atproto-did").expect(404);
    assert_eq!(tls_check("alice.site.test"), 404);
}

#[test]
fn the_servers_did_web_resolves_to_itself() {
    let key = new_key();
    let pds = Pds::builder().env("ATOLL_PDS_SIGNING_KEY", data_encoding::BASE64.encode(&*key.secret())).start();
    let did = format!("did:web:localhost%3A{}", pds.port);
    let document = pds.get("/.well-known/did.json").ok();
    assert_eq!(
        document["service"][0],
        json!({"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": pds.url})
    );
    assert_eq!(document["verificationMethod"][0]["publicKeyMultibase"], key.public().to_multibase());
    assert_eq!(pds.query("com.atproto.identity.resolveDid", &[("did", &did)]).ok()["didDoc"], document);
}

#[test]
fn a_changed_public_url_is_noticed_and_repointed() {
    let plc = Plc::start();
    let mut pds = plc.pds().start();
    let [(alice, _), (moved, moved_key), (locked, locked_key)] =
        ["alice.test", "moved.test", "locked.test"].map(|handle| sign_up_with_key(&pds, handle));
    plc.update(&moved.did, &moved_key, |data| {
        data.services.get_mut("atproto_pds").unwrap().endpoint = "https://away.test".into()
    });
    plc.update(&locked.did, &locked_key, |data| data.rotation_keys.truncate(1));
    assert!(!pds.log().contains("public URL has changed"));

    pds.set("ATOLL_PUBLIC_URL", "https://new.example.com")
        .set("ATOLL_PDS_DID", format!("did:web:localhost%3A{}", alice.url.rsplit(':').next().unwrap()))
        .restart();
    assert!(pds.wait_for_log("public URL has changed").contains("atoll identity repoint"));
    let mut firehose = pds.subscribe();
    plc.fail(super::stage::Fault::Down);
    pds.cli(&["identity", "repoint"]).fails("run it again");
    plc.fail(super::stage::Fault::None);
    let report = pds.cli(&["identity", "repoint"]).json();
    assert_eq!(report, json!({"updated": 1, "unchanged": 1, "manual": 1, "failed": 0}));

    let endpoint = |did: &str| plc.read(did, "")["service"][0]["serviceEndpoint"].clone();
    assert_eq!([endpoint(&alice.did), endpoint(&moved.did)], ["https://new.example.com", "https://away.test"]);
    assert_eq!(firehose.next_of("#identity").body["did"], alice.did);
    pds.restart();
    assert_eq!(pds.log().matches("public URL has changed").count(), 1);
}

#[test]
fn handle_changes_are_limited_for_each_account() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_HANDLE_CHANGE_RATE_LIMIT", 1).start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    update_handle(&alice, "first.test").bytes();
    update_handle(&alice, "second.test").fails(429, "RateLimitExceeded");
    update_handle(&bob, "second.test").bytes();
}
