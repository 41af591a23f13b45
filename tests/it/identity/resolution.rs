//! Resolving the identities of others.

use std::{
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use tokio::net::{TcpListener, TcpStream};

use super::{
    resolve_handle,
    stage::{Fault, NameServer, Plc},
};
use crate::harness::{Client, Mock, Pds, RUNTIME, Reply, Request, eventually, json};

fn resolve_did(client: &Client, did: &str) -> Request {
    client.query("com.atproto.identity.resolveDid", &[("did", did)])
}

fn resolve_identity(client: &Client, identifier: &str) -> Request {
    client.query("com.atproto.identity.resolveIdentity", &[("identifier", identifier)])
}

#[test]
fn an_identity_is_valid_when_handle_and_did_point_to_each_other() {
    let (plc, dns) = (Plc::start(), NameServer::start());
    let builder = plc.pds().env("ATOLL_DNS_SERVERS", dns.address).env("ATOLL_AVAILABLE_USER_DOMAINS", ".pds.test");
    let pds = builder.start();
    let (alice, key) = plc.stranger("alice.test");
    assert_eq!(resolve_identity(&pds, &alice).ok()["handle"], "handle.invalid");
    resolve_identity(&pds, "alice.test").fails(400, "HandleNotFound");

    dns.set_txt("_atproto.alice.test", &["v=spf1 -all", "did=", &format!("did={alice}"), &format!("did={alice}")]);
    let identity = json!({"did": alice, "handle": "alice.test", "didDoc": plc.read(&alice, "")});
    assert_eq!(resolve_identity(&pds, "Alice.test").ok(), identity);
    assert_eq!(resolve_identity(&pds, &alice).ok(), identity);

    let (impostor, _) = plc.stranger("alice.test");
    assert_eq!(resolve_identity(&pds, &impostor).ok()["handle"], "handle.invalid");
    dns.set_txt("_atproto.torn.test", &[&format!("did={alice}"), &format!("did={impostor}")]);
    resolve_handle(&pds, "torn.test").fails(400, "InvalidRequest");
    dns.set_handle("secret.internal", &alice);
    resolve_handle(&pds, "secret.internal").fails(400, "InvalidRequest");

    // The caches hide a change until somebody who is signed in asks for a refresh.
    plc.update(&alice, &key, |data| data.set_handle("alicia.test"));
    dns.set_handle("alicia.test", &alice);
    assert_eq!(resolve_identity(&pds, &alice).ok(), identity);
    let refresh =
        |client: &Client| client.procedure("com.atproto.identity.refreshIdentity", json!({"identifier": alice}));
    refresh(&pds).fails(401, "AuthMissing");
    assert_eq!(refresh(&pds.sign_up("bob.pds.test")).ok()["handle"], "alicia.test");
    assert_eq!(resolve_identity(&pds, &alice).ok()["handle"], "alicia.test");
}

#[test]
fn a_did_web_must_be_a_host_that_serves_its_own_document() {
    let dns = NameServer::start();
    dns.set_addresses("site.test", &["127.0.0.1"]);
    let pds = Pds::builder().env("ATOLL_DNS_SERVERS", dns.address).env("ATOLL_DID_CACHE_TTL_SECONDS", 0).start();
    let site = Mock::tls_as(&["site.test"], |_| Reply::status(404));
    let did = format!("did:web:site.test%3A{}", site.port);
    resolve_did(&pds, &did).fails(400, "DidNotFound");
    assert_eq!(site.next_request().path, "/.well-known/did.json");

    let document = json!({"id": did, "extra": 1.5, "service": [{"id": "#x", "type": ["A"], "serviceEndpoint": {}}, 7]});
    let saved = format!("\u{feff}{document:#}\r\n");
    site.answer(move |_| Reply::bytes(200, "text/plain", saved.clone()));
    assert_eq!(resolve_did(&pds, &did).ok()["didDoc"], document);
    let asked = site.requests().len();
    for did in
        [format!("{did}:user:alice"), format!("{did}%2Fpath"), format!("did:web:user%40site.test%3A{}", site.port)]
    {
        resolve_did(&pds, &did).fails(400, "DidNotFound");
    }
    assert_eq!(site.requests().len(), asked);

    let huge = json!({"id": did, "padding": "x".repeat(300_000)}).to_string();
    for body in [json!({"id": "did:web:other.test"}).to_string(), "<html>".into(), "[".repeat(100_000), huge] {
        site.answer(move |_| Reply::bytes(200, "application/json", body.clone()));
        resolve_did(&pds, &did).fails(400, "DidNotFound");
    }
    site.answer(|_| Reply::status(302).header("location", "/elsewhere"));
    resolve_did(&pds, &did).fails(400, "DidNotFound");
    site.answer(|_| Reply::status(410));
    resolve_did(&pds, &did).fails(400, "DidDeactivated");
    site.answer(|_| Reply::status(503));
    resolve_did(&pds, &did).fails(502, "UpstreamFailure");

    for did in [
        "did:key:zQ3shokFTS3brHcDQrn82RUDfCZESWL1ZdCEJwekUDPQiYBme",
        "did:plc:short",
        "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa",
    ] {
        resolve_did(&pds, did).fails(400, "DidNotFound");
    }
    resolve_did(&pds, "not a did").fails(400, "InvalidRequest");
}

#[test]
fn without_loopback_a_did_web_cannot_reach_this_machine() {
    let pds = Pds::builder().env("ATOLL_OUTBOUND_LOOPBACK", false).start();
    let site = Mock::start(|_| Reply::status(404));
    resolve_did(&pds, &format!("did:web:localhost%3A{}", site.port)).fails(400, "DidNotFound").mentions("refused");
    assert!(site.requests().is_empty());
    // The operator's own directory is on loopback too.
    resolve_did(&pds, &pds.sign_up("alice.test").did).ok();
}

#[test]
fn concurrent_look_ups_share_one_request() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let (did, _) = plc.stranger("alice.test");
    let (answer, gate) = (plc.answerer(), Arc::new(Mutex::new(())));
    let (closed, waiting) = (gate.lock().unwrap(), gate.clone());
    plc.mock.answer(move |request| (drop(waiting.lock()), answer(request)).1);
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| assert_eq!(resolve_did(&pds, &did).ok()["didDoc"]["id"], did));
        }
        plc.mock.next_request();
        pds.get("/xrpc/_health").ok();
        drop(closed);
    });
    assert_eq!(plc.lookups(&did), 1);
}

#[test]
fn a_document_expires_but_stands_in_while_the_directory_is_down() {
    let plc = Plc::start();
    let pds = plc.pds().env("ATOLL_DID_CACHE_TTL_SECONDS", 1).start();
    let (did, key) = plc.stranger("alice.test");
    let name = || resolve_did(&pds, &did).ok()["didDoc"]["alsoKnownAs"][0].clone();
    name();
    plc.fail(Fault::Down);
    plc.update(&did, &key, |data| data.set_handle("alicia.test"));
    eventually("the document to expire", || {
        assert_eq!(name(), "at://alice.test");
        plc.lookups(&did) > 1
    });
    resolve_did(&pds, &plc.stranger("bob.test").0).fails(502, "UpstreamFailure");
    plc.fail(Fault::None);
    eventually("the new document", || name() == "at://alicia.test");
}

#[test]
#[ignore = "needs the right to listen on port 443"]
fn a_handle_without_a_dns_record_resolves_over_https() {
    const ALICE: &str = "did:web:alice.test";
    let names = ["alice.test", "both.test", "moved.test", "page.test"];
    let site = Mock::tls_as(&names, |request| match (request.header("host").unwrap(), request.path.as_str()) {
        ("moved.test", _) => Reply::status(301).header("location", "https://alice.test/.well-known/atproto-did"),
        ("page.test", _) => Reply::bytes(200, "text/html", format!("<p>{ALICE}</p>")),
        (_, "/.well-known/atproto-did") => Reply::bytes(200, "text/plain", format!("\u{feff}{ALICE}\r\n")),
        _ => Reply::status(404),
    });
    let address = Ipv4Addr::new(127, rand::random_range(1..255), rand::random(), 1);
    let listener = RUNTIME.block_on(TcpListener::bind((address, 443))).expect("this test must listen on port 443");
    let port = site.port;
    let forwarder = RUNTIME.spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    let dns = NameServer::start();
    names.iter().for_each(|name| dns.set_addresses(name, &[&address.to_string()]));
    dns.set_handle("both.test", "did:web:dns.test");
    let pds = Pds::builder().env("ATOLL_DNS_SERVERS", dns.address).env("ATOLL_AVAILABLE_USER_DOMAINS", "").start();

    for (handle, did) in [("alice.test", ALICE), ("moved.test", ALICE), ("both.test", "did:web:dns.test")] {
        assert_eq!(resolve_handle(&pds, handle).ok()["did"], did);
    }
    resolve_handle(&pds, "page.test").fails(400, "InvalidRequest");
    forwarder.abort();
}

#[test]
fn the_appview_is_asked_while_it_works_and_never_about_a_hosted_handle() {
    let (plc, dns) = (Plc::start(), NameServer::start());
    let appview = Mock::start(|_| Reply::json(200, json!({"did": "did:web:known.test"})));
    let (did, key) = plc.stranger("appview.test");
    let service = protocol::document::Service { kind: "BskyAppView".into(), endpoint: appview.url.clone() };
    plc.update(&did, &key, |data| drop(data.services.insert("bsky_appview".into(), service)));
    let builder = plc.pds().env("ATOLL_DNS_SERVERS", dns.address).env("ATOLL_AVAILABLE_USER_DOMAINS", ".pds.test");
    let pds = builder.env("ATOLL_APPVIEW_PROXY", format!("{did}#bsky_appview")).start();
    dns.set_handle("dns.test", &did);

    resolve_handle(&pds, "nobody.pds.test").fails(400, "HandleNotFound");
    assert!(appview.requests().is_empty());
    assert_eq!(resolve_handle(&pds, "dns.test").ok()["did"], "did:web:known.test");
    appview.answer(|_| Reply::status(500));
    assert_eq!(resolve_handle(&pds, "dns.test").ok()["did"], did);
    resolve_handle(&pds, "silent.test").fails(400, "InvalidRequest");
}
