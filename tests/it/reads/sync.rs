use std::collections::BTreeSet;

use super::*;
use crate::harness::{OTHER_CID, POST, Pds, pluck, post, text};

#[test]
fn a_proof_shows_that_a_record_is_there_or_is_not() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let key = alice.key();
    let prove = |rkey: &str| {
        let car = car(proof(&pds, &alice.did, rkey));
        assert!(car.order.len() < 12 && car.order.len() == car.blocks.len());
        car.prove(&key, &format!("{NOTE}/{rkey}"))
    };
    assert_eq!(prove("k0"), None);

    fill(&alice, keys(60), 0);
    for rkey in keys(60) {
        assert_eq!(prove(&rkey), Some(note(&rkey)));
        assert_eq!(prove(&format!("{rkey}-")), None);
    }
    assert_eq!(prove("-"), None);
}

#[test]
fn every_block_of_a_repository_and_no_other_can_be_fetched() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    fill(&alice, keys(50), 0);
    let all = alice.export().car;

    let fetched = car(get_blocks(&pds, &alice.did, all.order.iter().chain(&all.order[..5])));
    assert_eq!((fetched.roots.len(), fetched.order.len()), (0, all.order.len()));
    assert!(fetched.blocks == all.blocks);

    let foreign = text(&bob.put("key", note("Bob's")).ok()["cid"]);
    for cid in [&foreign, &bob.head(), OTHER_CID] {
        get_blocks(&pds, &alice.did, [&alice.head(), cid]).fails(400, "InvalidRequest").mentions(cid);
    }
    get_blocks(&pds, &alice.did, [OTHER_CID; 101]).fails(400, "InvalidRequest").mentions("at most 100");
    get_blocks(&pds, &alice.did, ["nonsense"]).fails(400, "InvalidRequest").mentions("cids");
    sync(&pds, "getBlocks", &alice.did).fails(400, "InvalidRequest").mentions("cids");
}

#[test]
fn only_a_search_of_the_tree_is_charged_to_its_budget() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_TREE_SCAN_RATE_LIMIT", 1).start();
    let alice = pds.sign_up("alice.test");
    alice.put("key", note("indexed")).ok();
    let indexed = alice.export().car.order;

    get_blocks(&pds, &alice.did, [OTHER_CID]).fails(400, "InvalidRequest");
    get_blocks(&pds, &alice.did, [OTHER_CID]).fails(429, "RateLimitExceeded");
    assert_eq!(car(get_blocks(&pds, &alice.did, indexed)).order.len(), 3);
}

#[test]
fn heads_and_lists_follow_the_writes() {
    let pds = Pds::start();
    let accounts = ["alice.test", "bob.test", "carol.test"].map(|handle| pds.sign_up(handle));
    let [alice, bob, carol] = &accounts;
    carol.create(post("not a note")).ok();
    bob.put("key", note("Bob's")).ok();
    let commit = alice.put("key", note("Alice's")).ok()["commit"].clone();

    assert_eq!(sync(&pds, "getLatestCommit", &alice.did).ok(), commit);
    assert_eq!(sync(&pds, "getHead", &alice.did).ok(), json!({ "root": commit["cid"] }));
    assert_eq!(
        sync(&pds, "getRepoStatus", &alice.did).ok(),
        json!({ "did": alice.did, "active": true, "rev": commit["rev"] })
    );

    let list = pds.query("com.atproto.sync.listRepos", &[("limit", "2")]);
    let repos = pages(&list, "repos").concat();
    assert_eq!(repos[0], json!({ "did": alice.did, "head": commit["cid"], "rev": commit["rev"], "active": true }));
    assert_eq!(pluck(&repos.into(), "did"), accounts.each_ref().map(|account| account.did.as_str()));
    list.param("cursor", "later").fails(400, "InvalidRequest").mentions("cursor");

    let holders = |collection: &str| {
        let list = pds.query("com.atproto.sync.listReposByCollection", &[("collection", collection), ("limit", "1")]);
        pages(&list, "repos").concat().iter().map(|repo| text(&repo["did"])).collect::<BTreeSet<_>>()
    };
    assert_eq!(holders(NOTE), [alice.did.clone(), bob.did.clone()].into());
    assert_eq!(holders(POST), [carol.did.clone()].into());
    alice.delete(NOTE, "key").ok();
    bob.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    assert_eq!(holders(NOTE), BTreeSet::new());
}
