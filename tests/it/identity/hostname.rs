//! `atoll identity move`, from `localhost` to `127.0.0.1`.

use super::stage::{Fault, Plc};
use crate::{
    harness::*,
    oauth::stage::{GENERIC, GET_SESSION, OauthApp, Tokens, alice},
};

#[test]
fn a_host_moves_to_another_name_with_everyone_signed_in() {
    let plc = Plc::start();
    let mut pds = plc.pds().env("ATOLL_AVAILABLE_USER_DOMAINS", ".test,.new.test").start();
    let (alice, mut surfer) = alice(&pds);
    let bob = pds.sign_up("bob.test");
    pds.sign_up_request("bob.new.test").with("email", "other@example.com").ok();
    let mut app = OauthApp::loopback(&pds, GENERIC);
    let tokens = app.grant(&mut surfer);
    let (old, new) = (pds.url.clone(), pds.url.replace("localhost", "127.0.0.1"));
    let command = ["identity", "move", &new, "--handles", "test=.new.test"];
    pds.cli(&["identity", "move", &old]).fails("already");
    for (name, value) in dotenvy::from_read_iter(pds.cli(&command).succeeds().as_bytes()).map(Result::unwrap) {
        pds.set(&name, value);
    }
    assert_eq!(pds.variable("ATOLL_AVAILABLE_USER_DOMAINS"), ".new.test,.test");
    pds.cli(&command).fails("no node has started");
    pds.restart();
    pds.stop();
    pds.cli(&command).fails("cannot be reached");
    pds.restart();
    assert!(pds.cli(&["doctor"]).stdout.contains(&format!("atoll identity move {new}")));
    plc.fail(Fault::Down);
    pds.cli(&command).fails("run it again");
    plc.fail(Fault::None);
    assert_eq!(
        pds.cli(&command).ok(),
        json!({ "updated": 3, "unchanged": 0, "manual": 0, "failed": 0, "oldHandles": 1 })
    );
    assert!(pds.cli(&["doctor"]).stdout.contains("1 handles end in .test"));

    for (account, handle) in [(&alice, "alice.new.test"), (&bob, "bob.test")] {
        let document = plc.read(&account.did, "");
        assert_eq!(
            [&document["service"][0]["serviceEndpoint"], &document["alsoKnownAs"][0]],
            [&new, &format!("at://{handle}")]
        );
        assert_eq!(account.query(GET_SESSION, &[]).ok()["handle"], handle);
    }
    let there = Client::new(&new);
    alice.at(&there).create(post("with the old token")).ok();
    there.post("/xrpc/com.atproto.server.refreshSession").bearer(&alice.refresh).ok();

    // An app checks at each refresh that the DID still leads to its issuer.
    for (name, url) in [(&*pds, &old), (&there, &new)] {
        let resource = name.get("/.well-known/oauth-protected-resource").ok();
        assert_eq!([&resource["resource"], &resource["authorization_servers"][0]], [url, &old]);
        let did = format!("did:web:{}", url.trim_start_matches("http://").replace(':', "%3A"));
        assert_eq!(name.get("/.well-known/did.json").ok()["id"], did);
    }
    assert_eq!(pds.get("/.well-known/oauth-authorization-server").ok()["issuer"], old);
    app.query(&tokens, GET_SESSION).ok();
    let fresh: Tokens = app.refresh(&tokens).into();
    (app.server, app.issuer) = (there, new.clone());
    app.create(&fresh, "com.example.note").ok();
    assert_eq!(
        pds.get("/account/login?next=x").send().header("location"),
        Some(&*format!("{new}/account/login?next=x"))
    );
}
