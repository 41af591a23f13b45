//! The default budgets refuse nobody whom the reference PDS would serve, nor a crowd behind one address.

use std::net::Ipv4Addr;

use atoll::base::ratelimit::{Bucket, Meter};

use super::{at_once, by_default};
use crate::{
    harness::*,
    oauth::{stage::*, surfer::Surfer},
};

#[test]
fn each_default_budget_admits_all_that_the_reference_does() {
    // What one client of @atproto/pds 0.5.35 can send within the window of each budget. Its general limit is 3,000,
    // and leaves out preflights and the 6,000 of `getRepo`.
    let reference = [
        (Bucket::Xrpc, 3000 + 6000 + 9000),
        (Bucket::RecordWrite, 3000),
        (Bucket::Login, 3000),
        (Bucket::SignUp, 100),
        (Bucket::ResetRequestHourly, 15),
        (Bucket::KeyReservationDaily, 3000),
        (Bucket::Session, 3000),
        (Bucket::IdentityResolution, 3000),
        (Bucket::BlobUpload, 1000),
        (Bucket::RepoImport, 3000),
        (Bucket::TreeScan, 3000),
        (Bucket::WritePointsHourly, 5000),
        (Bucket::WritePointsDaily, 35_000),
        (Bucket::SignIn, 30),
        (Bucket::SignInDaily, 300),
        (Bucket::HandleChange, 10),
        (Bucket::HandleChangeDaily, 50),
        (Bucket::MailHourly, 15),
        (Bucket::MailDaily, 50),
    ];
    let pds = by_default().stopped();
    let meter = Meter::new(&pds.app().limiter, Ipv4Addr::LOCALHOST.into(), false);
    for (bucket, cost) in reference {
        RUNTIME.block_on(meter.charge(&[bucket], "a client", cost)).unwrap();
    }
}

#[test]
fn two_hundred_people_behind_one_address_sign_up_sign_in_and_work() {
    let pds = by_default().start();
    let people: Vec<_> = (0..200).map(|n| pds.sign_up(&format!("person{n}.test"))).collect();
    for crowd in people.chunks(50) {
        assert_eq!(at_once(crowd.iter().map(|person| pds.sign_in_request(&person.handle, PASSWORD))), [200; 50]);
    }
    for person in &people {
        let app = OauthApp::loopback(&pds, GENERIC);
        let tokens = app.grant(&mut Surfer::signed_in(&pds, person));
        app.query(&tokens, GET_SESSION).ok();
        app.create(&tokens, "com.example.note").ok();

        person.query(GET_SESSION, &[]).ok();
        person.create(post("from the office")).ok();
        person.upload("text/plain", person.did.as_str()).ok();
        pds.query("com.atproto.identity.resolveHandle", &[("handle", &person.handle)]).ok();
    }
}
