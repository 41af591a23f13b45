//! The rules of the four record writes.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Follower, NOTE, assert_consistent, delete, fill, note, path, write};
use crate::harness::{CommitEvent, OTHER_CID, POST, Pds, Value, eventually, json, pluck, post, text};

const LIKE: &str = "app.bsky.feed.like";
const PROFILE: &str = "app.bsky.actor.profile";
const NOW: &str = "2025-01-01T00:00:00.000Z";

fn ops(event: &CommitEvent) -> Vec<String> {
    event.ops.iter().map(|op| format!("{} {}", op.action, op.path.rsplit('/').next().unwrap())).collect()
}

#[test]
fn each_write_streams_one_commit_and_a_write_that_changes_nothing_streams_none() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let mut follower = Follower::new(&pds, &alice);

    let made = alice.put("key", note(1)).ok();
    let changed = alice.put("key", note(2)).with("swapRecord", &made["cid"]).ok();
    // As in the reference, swaps are not checked when there is nothing to do.
    let same = alice.put("key", note(2)).with("swapCommit", OTHER_CID).ok();
    assert_eq!((&same["cid"], same.get("commit")), (&changed["cid"], None));
    assert_eq!(alice.delete(NOTE, "absent").with("swapRecord", OTHER_CID).ok(), json!({}));
    assert_eq!(alice.apply_writes([(); 0]).ok(), json!({ "results": [] }));
    let undone = alice.apply_writes([write("create", "brief", note(0)), delete("brief")]).ok();
    assert_eq!((pluck(&undone["results"], "$type").len(), undone.get("commit")), (2, None));
    let removed = alice.delete(NOTE, "key").with("swapCommit", &changed["commit"]["cid"]).ok();

    let expected = [
        (&made, "create key", &Value::Null),
        (&changed, "update key", &made["cid"]),
        (&removed, "delete key", &changed["cid"]),
    ];
    for (reply, op, prev) in expected {
        let event = follower.next();
        assert_eq!(reply["commit"], json!({ "cid": event.cid.to_string(), "rev": event.rev }));
        assert_eq!((ops(&event), &json!(event.ops[0].prev.map(|cid| cid.to_string()))), (vec![op.to_owned()], prev));
    }

    alice.apply_writes([write("create", "a", note(1)), write("create", "b", note(1))]).ok();
    let twice = [write("update", "a", note(2)), write("update", "a", note(3)), write("update", "b", note(1))];
    alice.apply_writes(twice).ok();
    alice.apply_writes([delete("a"), write("create", "a", note(4))]).ok();
    assert_eq!([(); 3].map(|()| ops(&follower.next()).join(", ")), ["create a, create b", "update a", "update a"]);
    assert_consistent(&pds);
}

#[test]
fn a_refused_write_names_its_cause_and_changes_nothing() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let head = alice.put("taken", note(0)).with("repo", "Alice.test").ok()["commit"]["cid"].clone();
    let raw = |value: &str| {
        let record = format!(r#"{{"$type":"{NOTE}","value":{value}}}"#);
        let body = format!(r#"{{"repo":"{}","collection":"{NOTE}","validate":false,"record":{record}}}"#, alice.did);
        alice.post("/xrpc/com.atproto.repo.createRecord").body("application/json", body)
    };
    let fine = || write("create", "fine", note(0));
    let blob = |mime_type: &str| json!({ "$type": "blob", "ref": { "$link": codec::Cid::of_raw(b"absent") }, "mimeType": mime_type, "size": 6 });

    for (request, why) in [
        (raw("1.5"), "Invalid record"),
        (raw("9007199254740992"), "Invalid record"),
        (raw(&("[".repeat(5000) + &"]".repeat(5000))), "Invalid"),
        (raw(&json!({ "cid": OTHER_CID, "mimeType": "image/png" }).to_string()), "Legacy blobs"),
        (alice.create(note(0)).with("record", [1]), "Invalid record"),
        (alice.create(note(0)).with("collection", POST), "$type"),
        (alice.create(note(0)).with("rkey", "a/b"), "rkey"),
        (alice.create(note(0)).with("rkey", "taken"), "already exists"),
        (alice.create(note(0)).with("swapCommit", "nonsense"), "swapCommit"),
        (alice.create(note(0)).with("validate", true), NOTE),
        (alice.create(post(&"x".repeat(301))), "graphemes"),
        (alice.apply_writes([fine(), write("create", "taken", note(1))]), "already exists"),
        (alice.apply_writes([fine(), write("update", "absent", note(1))]), "Could not find"),
        (alice.apply_writes([fine(), delete("absent")]), "Could not find"),
        (alice.apply_writes([fine(), write("upsert", "a", note(1))]), "writes[1]"),
        (alice.apply_writes([json!({ "$type": fine()["$type"], "collection": NOTE })]), "`value`"),
        (alice.apply_writes([json!({ "$type": delete("")["$type"], "collection": NOTE })]), "`rkey`"),
        (alice.apply_writes(vec![fine(); 201]), "Too many writes"),
    ] {
        request.fails(400, "InvalidRequest").mentions(why);
    }
    for request in [
        alice.create(note(1)).with("swapCommit", OTHER_CID),
        alice.apply_writes([(); 0]).with("swapCommit", OTHER_CID),
        alice.put("taken", note(1)).with("swapRecord", Value::Null),
        alice.put("absent", note(1)).with("swapRecord", OTHER_CID),
        alice.delete(NOTE, "taken").with("swapRecord", OTHER_CID),
    ] {
        request.fails(400, "InvalidSwap");
    }
    raw(&blob("image/png").to_string()).fails(400, "BlobNotFound");
    raw(&blob("image/\0").to_string()).fails(400, "InvalidMimeType");
    alice.create(note("x".repeat(1_100_000))).fails(413, "PayloadTooLarge");
    alice.create(note(0)).with("repo", "nobody.test").fails(403, "AccountNotFound");
    bob.create(note(0)).with("repo", &alice.did).fails(401, "AuthenticationRequired");
    assert_eq!((json!(alice.head()), pds.sql().count("records")), (head, 1));

    let kept = path(&raw(r#""\u0000""#).ok());
    assert_eq!(alice.export().records[&kept]["value"], "\0");
}

#[test]
fn keys_mined_to_share_a_layer_are_refused_past_the_limit() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let mined = (0..).map(|n| format!("k{n}")).filter(|rkey| mst::layer_of(&format!("{NOTE}/{rkey}")) == 0);
    let writes: Vec<_> = mined.take(mst::MAX_NODE_ENTRIES + 1).map(|rkey| write("create", rkey, note(0))).collect();
    alice.apply_writes(&writes[..200]).ok();
    alice.apply_writes(&writes[200..]).fails(400, "InvalidRequest").mentions("share a layer");
    alice.apply_writes(&writes[201..]).ok();
}

#[test]
fn a_commit_too_large_for_the_firehose_is_refused() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    // Wide nodes of long keys that share no prefix, each of which one delete draws into the proof.
    let mined = |layer, group: usize| {
        let keys = (0..).map(move |n| format!("{group:02}{layer}{n:04}{}", "x".repeat(500)));
        keys.filter(move |rkey| mst::layer_of(&format!("{NOTE}/{rkey}")) == layer)
    };
    let mut deletes = Vec::new();
    for group in 0..20 {
        let rkeys: Vec<_> = mined(0, group).take(199).chain(mined(1, group).take(1)).collect();
        alice.apply_writes(rkeys.iter().map(|rkey| write("create", rkey, note(0))).collect::<Vec<_>>()).ok();
        deletes.push(delete(&rkeys[0]));
    }
    alice.apply_writes(&deletes).fails(400, "InvalidRequest").mentions("2000000 bytes");
    alice.apply_writes(&deletes[..9]).ok();
}

#[test]
fn a_new_like_or_follow_deletes_the_older_ones_of_its_subject() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let about = |collection: &str, rkey: &str| {
        let subject = json!({ "uri": format!("at://{}/{POST}/{rkey}", bob.did), "cid": OTHER_CID });
        json!({ "$type": collection, "subject": subject, "createdAt": NOW })
    };
    let follow = json!({ "$type": "app.bsky.graph.follow", "subject": bob.did, "createdAt": NOW });
    let mut kept = vec![
        path(&alice.create(about(LIKE, "other")).ok()),
        path(&alice.create(about("app.bsky.feed.repost", "post")).ok()),
    ];
    let older = [(); 2].map(|()| path(&alice.create(about(LIKE, "post")).with("validate", false).ok()));
    let bobs = path(&bob.create(about(LIKE, "post")).ok());

    let mut follower = Follower::new(&pds, &alice);
    kept.push(path(&alice.create(about(LIKE, "post")).ok()));
    let event = follower.next();
    let mut deleted: Vec<_> = event.ops.iter().filter(|op| op.cid.is_none()).map(|op| op.path.clone()).collect();
    deleted.sort();
    assert_eq!((event.ops.len(), deleted), (3, older.to_vec()));

    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| alice.create(follow.clone()).ok()))));
    let (follows, mut others): (Vec<_>, Vec<_>) =
        alice.export().cids.into_keys().partition(|path| path.contains("follow"));
    kept.sort();
    others.sort();
    assert_eq!((follows.len(), others), (1, kept));
    assert!(bob.export().cids.contains_key(&bobs));
    assert_consistent(&pds);
}

#[test]
fn put_record_upgrades_the_legacy_images_of_an_existing_profile() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let blob = alice.upload("text/plain", "an old avatar").ok()["blob"].clone();
    let legacy = json!({ "$type": PROFILE, "avatar": { "cid": blob["ref"]["$link"], "mimeType": "text/x-old" } });
    let put = alice.put("self", legacy).with("validate", false);
    put.fails(400, "InvalidRequest");
    alice.put("self", json!({ "$type": PROFILE })).ok();
    put.ok();
    assert_eq!(alice.get_record(PROFILE, "self").ok()["value"]["avatar"], blob);
}

#[test]
fn random_writes_to_a_cold_tree_invert_and_keep_every_revision() {
    let pds = Pds::builder().env("ATOLL_REPO_CACHE_BYTES", 0).start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, 1000);
    let mut follower = Follower::new(&pds, &alice);
    let mut notes: BTreeMap<_, _> = (0..1000).map(|n| (format!("k{n}"), n.to_string())).collect();

    // Bytes that are already stored must be in the frame again, and a high key's deletion joins every layer.
    alice.put("twin", note(7)).ok();
    notes.insert("twin".into(), "7".into());
    let highest = notes.keys().max_by_key(|rkey| mst::layer_of(&format!("{NOTE}/{rkey}"))).unwrap().clone();
    alice.delete(NOTE, &highest).ok();
    notes.remove(&highest);

    let mut random = StdRng::seed_from_u64(1);
    for round in 0..20 {
        let writes = (0..[1, 3, 40][round % 3]).map(|_| {
            let (rkey, value) = (format!("k{}", random.random_range(0..1500)), format!("round {round}"));
            match notes.insert(rkey.clone(), value.clone()) {
                None => write("create", rkey, note(value)),
                Some(_) if random.random() => write("update", rkey, note(value)),
                Some(_) => delete(notes.remove_entry(&rkey).unwrap().0),
            }
        });
        alice.apply_writes(writes.collect::<Vec<_>>()).ok();
    }
    assert_eq!(follower.through(&alice.head()).len(), 22);
    assert_eq!(alice.export().texts(), notes.values().collect::<Vec<_>>());
    assert_consistent(&pds);
}

#[test]
fn chained_writes_to_one_repository_succeed_and_fail_on_their_own_merits() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let ended = pds.sign_in("alice.test", crate::harness::PASSWORD);
    pds.with_token(&ended.refresh).procedure("com.atproto.server.deleteSession", Value::Null).ok();
    let first = alice.put("contested", note("first")).ok();
    let mut follower = Follower::new(&pds, &alice);
    let absent = json!({ "$type": "blob", "ref": { "$link": codec::Cid::of_raw(b"") }, "mimeType": "a/b", "size": 1 });

    let statuses: Vec<_> = std::thread::scope(|scope| {
        let writer = |n: usize| {
            let (alice, ended, first, absent) = (&alice, &ended, &first, &absent);
            scope.spawn(move || {
                let swap = alice.put("contested", note(n)).with("swapRecord", &first["cid"]).send().status;
                for round in 0..4 {
                    alice.put("shared", note(format!("{n} {round}"))).ok();
                    alice.create(json!({ "$type": NOTE, "file": absent })).fails(400, "BlobNotFound");
                    alice.create(post("kept")).ok();
                    ended.create(post("lost")).fails(400, "ExpiredToken");
                }
                swap
            })
        };
        (0..8).map(writer).collect::<Vec<_>>().into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    assert_eq!(statuses.iter().filter(|&&status| status == 200).count(), 1, "{statuses:?}");
    assert_eq!(follower.through(&alice.head()).len(), 1 + 8 * 4 * 2);
    assert_eq!(alice.export().records.values().filter(|record| text(&record["text"]) == "kept").count(), 8 * 4);
    assert_consistent(&pds);
}

#[test]
fn several_owners_store_backlogs_side_by_side() {
    let pds = Pds::builder().env("ATOLL_THREADS", 9).start();
    let accounts: Vec<_> = (0..8).map(|n| pds.sign_up(&format!("user{n}.test"))).collect();
    // Each of these is a backlog by itself.
    let long = |n: usize| note(n.to_string().repeat(70_000));
    std::thread::scope(|scope| {
        for account in &accounts {
            scope.spawn(move || (0..5).for_each(|n| drop(account.create(long(n)).ok())));
        }
    });
    assert!(accounts.iter().all(|account| account.export().records.len() == 5));
    assert_consistent(&pds);
}

#[test]
fn events_are_stored_smaller_than_they_are_sent() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, 200);
    let mut follower = Follower::new(&pds, &alice);
    alice.apply_writes([100, 150, 199].map(|n| delete(format!("k{n}")))).ok();
    assert_eq!(follower.next().ops.len(), 3);
    let share = "SELECT pg_column_size(body)::float8 / length(body) FROM events ORDER BY seq DESC LIMIT 1";
    assert!(pds.sql().value::<f64>(share, &[]) < 0.85);
}

#[test]
fn a_small_write_passes_another_accounts_large_one() {
    let pds = Pds::builder().env("ATOLL_THREADS", 1).start();
    let (alice, bot, sql) = (pds.sign_up("alice.test"), pds.sign_up("bot.test"), pds.sql());
    sql.execute(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
         AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
         CREATE TRIGGER stall BEFORE INSERT ON records FOR EACH ROW WHEN (length(NEW.block) > 100000) EXECUTE FUNCTION stall();
         SELECT pg_advisory_lock(1)",
    );
    let stalled = || sql.count("pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'") == 1;
    std::thread::scope(|scope| {
        let large = scope.spawn(|| bot.create(note("x".repeat(200_000))).ok());
        eventually("the large write to stall", stalled);
        alice.create(post("small")).ok();
        assert!(stalled());
        sql.execute("SELECT pg_advisory_unlock(1)");
        large.join().unwrap();
    });
}
