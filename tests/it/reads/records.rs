use super::*;
use crate::harness::{OTHER_CID, POST, Pds, post, text};

fn rkeys(records: &[Value]) -> Vec<String> {
    records.iter().map(|record| text(&record["uri"]).rsplit('/').next().unwrap().to_owned()).collect()
}

#[test]
fn a_record_is_read_as_it_was_written_and_a_missing_one_as_clients_expect() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let value = json!({
        "$type": NOTE, "text": "a\u{0}\"\\\n🌊", "link": { "$link": OTHER_CID }, "bytes": { "$bytes": "AAE" },
        "nested": [{}, [], null, true, -9_007_199_254_740_991_i64],
    });
    let written = alice.put("key", value.clone()).ok();
    let expected = json!({ "uri": written["uri"], "cid": written["cid"], "value": value });

    for repo in [&alice.did, "alice.test", "Alice.TEST"] {
        assert_eq!(get_record(&pds, repo, "key").ok(), expected);
        assert_eq!(list_records(&pds, repo).ok(), json!({ "records": [expected], "cursor": "key" }));
    }
    assert_eq!(
        get_record(&pds.with_token("stale"), &alice.did, "key").param("cid", text(&written["cid"])).ok(),
        expected
    );
    get_record(&pds, &alice.did, "key").param("cid", OTHER_CID).fails(400, "RecordNotFound");
    let message = get_record(&pds, "alice.test", "gone").fails(400, "RecordNotFound").json()["message"].clone();
    assert_eq!(message, format!("Could not locate record: at://{}/{NOTE}/gone", alice.did));
    get_record(&pds, NOBODY, "key").fails(400, "InvalidRequest").mentions("Could not locate record");
    list_records(&pds, NOBODY).fails(400, "InvalidRequest").mentions("Could not find repo");

    for (request, cause) in [
        (get_record(&pds, "alice\0.test", "key"), "repo"),
        (get_record(&pds, &alice.did, "a/b"), "rkey"),
        (get_record(&pds, &alice.did, "key").param("cid", "bafy"), "cid"),
        (list_records(&pds, &alice.did).param("limit", 101), "limit"),
        (list_records(&pds, &alice.did).param("reverse", "maybe"), "reverse"),
    ] {
        request.fails(400, "InvalidRequest").mentions(cause);
    }
}

#[test]
fn a_listing_pages_through_one_collection_in_byte_order() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    assert_eq!(list_records(&pds, &alice.did).param("cursor", "").ok(), json!({ "records": [] }));
    let mut all: Vec<_> = keys(55).chain(["Z", "_", "-", "~", "k1.", "k1:"].map(String::from)).collect();
    fill(&alice, all.clone(), 0);
    for neighbour in ["com.example.note0", "com.example.note.sub", "com.example.not"] {
        alice.put("k1", json!({ "$type": neighbour })).ok();
    }

    all.sort();
    let listing = list_records(&pds, &alice.did);
    assert_eq!(rkeys(&pages(&listing.clone().param("reverse", true).param("limit", 7), "records").concat()), all);
    all.reverse();
    let by_default = pages(&listing, "records");
    assert_eq!(by_default[0].len(), 50);
    assert_eq!(rkeys(&by_default.concat()), all);
}

#[test]
fn a_page_of_large_records_ends_early_and_loses_none() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, keys(20), 900_000);
    fill(&alice, ["a".to_owned(), "z".to_owned()], 0);

    for reverse in [false, true] {
        let pages = pages(&list_records(&pds, &alice.did).param("reverse", reverse), "records");
        assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [20, 2]);
        let records = pages.concat();
        assert!(rkeys(&records).is_sorted_by(|left, right| (left < right) == reverse));
        assert_eq!(records.iter().filter(|record| text(&record["value"]["text"]).len() > 900_000).count(), 20);
    }
}

#[test]
fn a_record_of_any_size_is_the_same_by_every_way_to_read_it() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let key = alice.key();
    for size in [10, 9000, 40_000, 600_000] {
        let value = note(&"x".repeat(size));
        let written = alice.put("key", value.clone()).ok();
        let (cid, expected) =
            (text(&written["cid"]), json!({ "uri": written["uri"], "cid": written["cid"], "value": value }));
        assert!(get_record(&pds, &alice.did, "key").ok() == expected);
        assert!(list_records(&pds, &alice.did).ok() == json!({ "records": [expected], "cursor": "key" }));
        assert!(car(proof(&pds, &alice.did, "key")).prove(&key, &format!("{NOTE}/key")) == Some(value.clone()));
        let blocks = car(get_blocks(&pds, &alice.did, [&cid, &alice.head()]));
        assert!(blocks.order.len() == 2 && blocks.json(cid.parse().unwrap()) == value);

        alice.delete(NOTE, "key").ok();
        assert!(get_record(&alice, &alice.did, "key").param("cid", &cid).ok() == expected);
        get_blocks(&pds, &alice.did, [&cid]).fails(400, "InvalidRequest");
    }
}

#[test]
fn reads_that_share_a_statement_each_get_their_own_answer() {
    let pds = Pds::builder().env("ATOLL_THREADS", 1).start();
    let accounts = [pds.sign_up("alice.test"), pds.sign_up("bob.test")];
    accounts.iter().for_each(|account| fill(account, keys(8), 0));

    std::thread::scope(|scope| {
        for (reader, rkey) in keys(16).enumerate() {
            let account = &accounts[reader % 2];
            scope.spawn(move || {
                for _ in 0..5 {
                    let record = get_record(account, &account.did, &rkey).send().json();
                    let uri = (reader < 8).then(|| format!("at://{}/{NOTE}/{rkey}", account.did));
                    assert_eq!(record["uri"], json!(uri));
                    let page = list_records(account, &account.did).param("limit", reader + 1).ok();
                    assert_eq!(page["records"].as_array().unwrap().len(), 8.min(reader + 1));
                    assert_eq!(page["records"][0]["uri"], format!("at://{}/{NOTE}/k7", account.did));
                }
            });
        }
    });
}

#[test]
fn a_description_lists_the_collections_that_hold_records() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let describe = |repo: &str| pds.query("com.atproto.repo.describeRepo", &[("repo", repo)]);
    assert_eq!(describe(&alice.did).ok()["collections"], json!([]));

    alice.create(post("hello")).ok();
    for collection in [NOTE, "com.example.note.sub", "com.example.note0", "com.example.gone"] {
        alice.put("a", json!({ "$type": collection })).ok();
    }
    alice.put("b", note("second")).ok();
    alice.delete("com.example.gone", "a").ok();

    let description = describe("alice.test").ok();
    assert_eq!(description["collections"], json!([POST, NOTE, "com.example.note.sub", "com.example.note0"]));
    assert_eq!([&description["did"], &description["didDoc"]["id"]], [&alice.did; 2]);
    assert_eq!((&description["handle"], &description["handleIsCorrect"]), (&json!("alice.test"), &json!(true)));
    describe("nobody.test").fails(400, "RepoNotFound");
}
