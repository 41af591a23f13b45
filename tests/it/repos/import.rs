//! `importRepo`.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpStream,
    thread,
};

use codec::{Cid, Tid, car, cbor::Writer, json::to_cbor};

use super::{Follower, NOTE, assert_consistent, delete, fill, note, write};
use crate::harness::{Account, Car, OTHER_CID, POST, Pds, Request, Value, eventually, json, pluck, text};

/// A repository from elsewhere: the blocks of its records, by path.
type Records = BTreeMap<String, Vec<u8>>;

fn block(record: &Value) -> Vec<u8> {
    to_cbor(&record.to_string()).unwrap()
}

pub fn notes(count: usize) -> Records {
    (0..count).map(|n| (format!("{NOTE}/k{n:07}"), block(&note(n)))).collect()
}

/// The records, then the nodes from the leaves up, then a commit whose signature is nobody's.
fn blocks_at(records: &Records, rev: Tid) -> Vec<Vec<u8>> {
    let mut blocks: Vec<_> = records.values().cloned().collect();
    let mut builder = mst::Builder::new(|_, _, node| blocks.push(node.to_vec()));
    for (path, record) in records {
        builder.push(path, Cid::of_cbor(record)).unwrap();
    }
    let (root, mut commit) = (builder.finish().unwrap().root(), Vec::new());
    let mut writer = Writer::new(&mut commit);
    writer.map(6).text("did").text("did:web:retired.example.com").text("rev").text(&rev.text());
    writer.text("sig").bytes(&[7; 64]).text("data").link(&root).text("prev").null().text("version").int(3);
    blocks.push(commit);
    blocks
}

pub fn blocks(records: &Records) -> Vec<Vec<u8>> {
    blocks_at(records, Tid::from(1 << 60))
}

/// A CAR file whose root is its last block.
pub fn archive(blocks: &[Vec<u8>]) -> Vec<u8> {
    let mut file = Vec::new();
    car::write_header(&mut file, blocks.last().map(|root| Cid::of_cbor(root)).as_ref());
    blocks.iter().for_each(|block| car::write_block(&mut file, &Cid::of_cbor(block), block));
    file
}

pub fn import(account: &Account, archive: Vec<u8>) -> Request {
    account.post("/xrpc/com.atproto.repo.importRepo").body("application/vnd.ipld.car", archive)
}

fn status(account: &Account) -> Value {
    account.query("com.atproto.server.checkAccountStatus", &[]).ok()
}

#[test]
fn a_whole_archive_its_repeat_and_a_difference_all_import() {
    let pds = Pds::start();
    let (source, alice) = (pds.sign_up("source.test"), pds.sign_up("alice.test"));
    let export =
        |since: &[(&str, &str)]| source.query("com.atproto.sync.getRepo", since).param("did", &source.did).bytes();
    fill(&source, 400);
    alice
        .apply_writes([
            write("create", "k1", note("replaced")),
            write("create", "x", json!({ "$type": "com.example.gone" })),
        ])
        .ok();
    let mut firehose = pds.subscribe_from(pds.sql().value("SELECT max(seq) FROM events", &[]));

    import(&alice, export(&[])).ok();
    let (theirs, ours) = (source.export(), alice.export());
    assert_eq!((ours.commit.data, &ours.records), (theirs.commit.data, &theirs.records));
    assert_eq!(firehose.next_frame().blocks().commit(&alice.key()), ours.commit);
    import(&alice, export(&[])).ok();
    assert_eq!(alice.head(), ours.commit.cid.to_string());

    source
        .apply_writes([write("create", "new", note("new")), write("update", "k7", note("changed")), delete("k8")])
        .ok();
    let difference = export(&[("since", &theirs.commit.rev)]);
    assert!(Car::parse(&difference).blocks.len() < 40);
    import(&alice, difference).ok();
    assert_eq!(alice.export().records, source.export().records);

    // The tree that the owner had cached is out of date.
    let mut follower = Follower::new(&pds, &alice);
    alice.delete(NOTE, "k9").ok();
    follower.next();
    assert_eq!(status(&alice)["indexedRecords"], 399);
    assert_consistent(&pds);
}

#[test]
fn an_archive_of_many_batches_replaces_a_repository_and_may_leave_out_moved_records() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let bulky = |n: usize| block(&note(format!("{n}{}", "x".repeat(1000))));
    let first: Records = (0..5000).map(|n| (format!("{NOTE}/k{n:05}"), bulky(n))).collect();
    import(&alice, archive(&blocks(&first))).ok();

    // By the time that the last key wants it, the block of the first has been replaced and flushed.
    let mut second: Records = (0..7500).step_by(2).map(|n| (format!("{NOTE}/k{n:05}"), bulky(n + 10_000))).collect();
    second.extend([(format!("{NOTE}/a"), bulky(4999)), (format!("{NOTE}/z"), bulky(0))]);
    let mut difference = blocks(&second);
    difference.retain(|block| ![bulky(0), bulky(4999)].contains(block));
    import(&alice, archive(&difference)).ok();
    assert_eq!(status(&alice)["indexedRecords"], second.len());
    assert_eq!(text(&alice.get_record(NOTE, "z").ok()["cid"]), Cid::of_cbor(&bulky(0)).to_string());
    assert_consistent(&pds);
}

#[test]
fn an_import_keeps_odd_records_as_they_are_and_waits_for_their_blobs() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    let [new, old] = ["new", "old"].map(|bytes| Cid::of_raw(bytes.as_bytes()));
    let files = json!({ "a": { "$type": "blob", "ref": { "$link": new }, "mimeType": "text/plain", "size": 3 }, "b": { "cid": old, "mimeType": "text/plain" } });
    let follow = json!({ "$type": "app.bsky.graph.follow", "subject": alice.did, "createdAt": "2025-01-01T00:00:00Z" });
    let float = b"\xa2\x61z\xfb\x3f\xf8\0\0\0\0\0\0\x61a\x18\x01".to_vec();
    let mut records = notes(3);
    records.extend([
        (format!("{POST}/unfit"), block(&json!({ "$type": POST, "text": 7 }))),
        (format!("{NOTE}/float"), float.clone()),
        (format!("{NOTE}/files"), block(&files)),
        ("app.bsky.graph.follow/old".to_owned(), block(&follow)),
    ]);
    let ahead = Tid::new(atoll::store::repo::next_tid().unix_micros() + 200_000_000, 0);
    let events = pds.sql().count("events");
    import(&alice, archive(&blocks_at(&records, ahead))).ok();

    let before = status(&alice);
    assert_eq!([&before["indexedRecords"], &before["expectedBlobs"], &before["importedBlobs"]], [7, 2, 0]);
    assert!(text(&before["repoRev"]) > ahead.to_string());
    assert_eq!(pds.sql().count("events"), events);
    alice.upload("text/plain", "old").ok();
    assert_eq!(pluck(&alice.query("com.atproto.repo.listMissingBlobs", &[]).ok()["blobs"], "cid"), [json!(new)]);
    alice.procedure("com.atproto.server.activateAccount", Value::Null).ok();
    let get_blob = pds.query("com.atproto.sync.getBlob", &[("did", &alice.did)]).param("cid", old);
    assert_eq!(get_blob.bytes(), b"old");
    assert_eq!(alice.get_record(POST, "unfit").ok()["value"]["text"], 7);
    let car = Car::parse(&pds.query("com.atproto.sync.getRepo", &[("did", &alice.did)]).bytes());
    assert!(car.blocks.values().any(|block| *block == float));

    let mut page =
        pds.query("com.atproto.repo.listRecords", &[("repo", &alice.did), ("collection", NOTE), ("limit", "1")]);
    let first = page.clone();
    for rkey in ["k0000002", "k0000001", "k0000000", "float", "files"] {
        let listed = page.ok();
        assert_eq!(pluck(&listed["records"], "uri"), [json!(format!("at://{}/{NOTE}/{rkey}", alice.did))]);
        page = first.clone().param("cursor", listed["cursor"].as_str().unwrap_or_default());
    }
    alice.create(follow).ok();
    alice.get_record("app.bsky.graph.follow", "old").fails(400, "RecordNotFound");

    // A revision that no relay would take is not followed, and blobs go with their records.
    import(&alice, archive(&blocks_at(&notes(3), Tid::from(u64::MAX)))).ok();
    assert!(text(&status(&alice)["repoRev"]).parse::<Tid>().unwrap().unix_micros() < ahead.unix_micros() + 200_000_000);
    assert_eq!((get_blob.send().status, &status(&alice)["expectedBlobs"]), (400, &json!(0)));
    assert_consistent(&pds);
}

#[test]
fn a_faulty_archive_is_refused_with_its_fault_and_changes_nothing() {
    let pds = Pds::builder().env("ATOLL_IMPORT_MAX_BYTES", 20_000).start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, 5);
    let before = status(&alice);
    let good = blocks(&notes(30));
    let whole = archive(&good);
    let without = |index: usize| archive(&[&good[..index], &good[index + 1..]].concat());
    let with = |path: &str, record: &[u8]| {
        archive(&blocks(&notes(30).into_iter().chain([(path.to_owned(), record.to_vec())]).collect()))
    };
    let (mut corrupt, mut rootless, mut commitless) = (whole.clone(), Vec::new(), Vec::new());
    corrupt[whole.len() - 20] ^= 1;
    car::write_header(&mut rootless, None);
    car::write_header(&mut commitless, Some(&OTHER_CID.parse().unwrap()));
    let not_a_tree = block(&json!({ "version": 3, "data": { "$link": Cid::of_cbor(&good[0]) } }));

    for (archive, why) in [
        (Vec::new(), "ends early"),
        (b"\x04nope".to_vec(), "header"),
        (whole[..whole.len() - 1].to_vec(), "ends early"),
        (corrupt, "does not match its CID"),
        (rootless, "one root"),
        (commitless, "root block"),
        (archive(&good[..good.len() - 1]), "not a commit"),
        (archive(&[good[0].clone(), not_a_tree]), "is malformed"),
        (without(29), "k0000029 is missing"),
        (without(30), "tree node"),
        (with("zzz", &good[0]), "not the path of a record"),
        (with("com.example.zzz/a\0b", &good[0]), "not the path of a record"),
        (with("com.example.zzz/list", b"\x80"), "not a DAG-CBOR map"),
        (with("com.example.zzz/short", b"\xa1\x61a"), "malformed"),
    ] {
        import(&alice, archive).fails(400, "InvalidRequest").mentions(why);
    }
    import(&alice, archive(&blocks(&notes(300)))).fails(413, "PayloadTooLarge");
    assert_eq!((status(&alice), alice.export().records.len()), (before, 5));
    import(&alice, whole).ok();
    assert_consistent(&pds);
}

#[test]
fn an_import_under_way_is_unseen_holds_up_no_one_else_and_yields_to_a_takedown() {
    let pds = Pds::start();
    let (alice, bob, sql) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"), pds.sql());
    let kept = alice.put("kept", note("kept")).ok();
    let file = archive(&blocks(&notes(50)));
    // The import must delete this record, so it stops halfway.
    let block_import = format!("BEGIN; SELECT FROM records WHERE path = '{NOTE}/kept' FOR UPDATE");
    let takedown = |applied: bool| {
        let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": alice.did });
        let input = json!({ "subject": subject, "takedown": { "applied": applied } });
        pds.admin().procedure("com.atproto.admin.updateSubjectStatus", input).ok()
    };

    sql.execute(&block_import);
    thread::scope(|scope| {
        let importing = scope.spawn(|| import(&alice, file.clone()).send());
        sql.wait_until_blocking();
        takedown(true);
        sql.execute("COMMIT");
        assert_ne!(importing.join().unwrap().status, 200);
    });
    takedown(false);
    let alice = pds.sign_in("alice.test", crate::harness::PASSWORD);
    assert_eq!(json!(alice.head()), kept["commit"]["cid"]);

    sql.execute(&block_import);
    thread::scope(|scope| {
        let importing = scope.spawn(|| import(&alice, file.clone()).send());
        sql.wait_until_blocking();
        assert_eq!(alice.export().texts(), ["kept"]);
        import(&alice, file.clone()).fails(503, "ServiceUnavailable");
        bob.create(note(0)).ok();
        scope.spawn(|| alice.put("after", note("after")).ok());
        sql.execute("COMMIT");
        importing.join().unwrap().ok();
    });
    assert_eq!(alice.export().records.len(), 51);
    assert_consistent(&pds);
}

#[test]
fn a_blob_that_arrives_while_its_references_are_stored_need_not_wait_and_is_cited() {
    let pds = Pds::start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let cid = Cid::of_raw(b"late");
    let record = json!({ "file": { "cid": cid, "mimeType": "text/plain" } });
    let file = archive(&blocks(&[(format!("{NOTE}/file"), block(&record))].into()));
    sql.execute("BEGIN; LOCK blob_refs IN SHARE MODE");
    thread::scope(|scope| {
        scope.spawn(|| import(&alice, file).ok());
        sql.wait_until_blocking();
        alice.upload("text/plain", "late").ok();
        sql.execute("COMMIT");
    });
    assert_eq!(pds.query("com.atproto.sync.getBlob", &[("did", &alice.did)]).param("cid", cid).bytes(), b"late");
    assert_consistent(&pds);
}

#[test]
fn a_new_email_address_gives_way_to_an_import_that_is_ending() {
    let pds = Pds::start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let input = json!({ "account": alice.did, "email": "new@example.com" });
    let change = pds.admin().procedure("com.atproto.admin.updateAccountEmail", input);
    let record = json!({ "file": { "cid": Cid::of_raw(b"absent"), "mimeType": "text/plain" } });
    let file = archive(&blocks(&[(format!("{NOTE}/file"), block(&record))].into()));
    // The import is held while it stores its references, which refer to the account's row.
    sql.execute("BEGIN; LOCK blob_refs IN SHARE MODE");
    thread::scope(|scope| {
        scope.spawn(|| import(&alice, file).ok());
        sql.wait_until_blocking();
        change.fails(503, "ServiceUnavailable").mentions("import");
        sql.execute("COMMIT");
    });
    change.bytes();
}

#[test]
fn the_blobs_that_an_import_leaves_uncited_are_released_together() {
    let pds = Pds::start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    for name in ["first", "second", "third"] {
        crate::blobs::publish(&alice, name, name.as_bytes());
    }
    let before: i64 = sql.value("SELECT generation::int8 FROM blob_usage", &[]);
    import(&alice, archive(&blocks(&notes(3)))).ok();
    assert_eq!(sql.count(&format!("blob_usage WHERE count = 0 AND bytes = 0 AND generation = {before} + 1")), 1);
    assert_eq!((sql.count("blobs"), sql.count("blob_cleanup")), (0, 3));
}

#[test]
fn an_account_spools_one_import_at_a_time() {
    let pds = Pds::builder().env("ATOLL_CLIENT_TIMEOUT_SECONDS", 600).start();
    let (alice, bob, file) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"), archive(&blocks(&notes(3))));
    let mut stalled = TcpStream::connect(("127.0.0.1", pds.port)).unwrap();
    let head = format!("Authorization: Bearer {}\r\nContent-Length: 1000\r\nExpect: 100-continue", alice.access);
    write!(stalled, "POST /xrpc/com.atproto.repo.importRepo HTTP/1.1\r\nHost: localhost\r\n{head}\r\n\r\n").unwrap();
    let mut status = [0; 12];
    stalled.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 100");

    import(&alice, file.clone()).fails(503, "ServiceUnavailable").mentions("under way");
    import(&bob, file.clone()).ok();
    drop(stalled);
    eventually("the stalled import to end", || import(&alice, file.clone()).send().status == 200);
}

#[test]
#[ignore = "slow"]
fn a_large_archive_imports_in_less_memory_than_its_size() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let record = |n: usize| block(&note(format!("{n}{}", "x".repeat(n % 2000))));
    let records: Records = (0..150_000).map(|n| (format!("{NOTE}/3m{n:011}"), record(n))).collect();
    let file = archive(&blocks(&records));
    import(&alice, file.clone()).ok();
    import(&alice, file.clone()).ok();
    assert_eq!(status(&alice)["indexedRecords"], 150_000);
    alice.create(note("and one")).ok();

    let memory = std::fs::read_to_string(format!("/proc/{}/status", pds.process().id())).unwrap();
    let peak_kilobytes: usize =
        memory.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap().parse().unwrap();
    assert!(peak_kilobytes * 1024 < file.len(), "{peak_kilobytes} kB");
}
