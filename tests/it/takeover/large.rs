//! A reference PDS whose files are seeded in bulk, and which is copied while clients use it.
//! `ATOLL_TEST_ACCOUNTS` sets its size, and `--nocapture` shows the times.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use codec::{Cid, json::to_cbor};
use protocol::{
    commit::Signed,
    crypto::{Curve, SigningKey, sha256},
};
use rusqlite::{Connection, params};

use super::{
    apply,
    reference::{Reference, attach, get_blob},
};
use crate::{blobs::content, harness::*};

const RECORDS: usize = 100;
const BLOBS: usize = 4;
const BLOB_BYTES: usize = 50_000;
const CLIENTS: usize = 20;
const NOW: &str = "2026-01-01T00:00:00.000Z";

fn add_block(store: &Connection, block: &[u8]) -> Cid {
    let (cid, sql) = (Cid::of_cbor(block), "INSERT OR IGNORE INTO repo_block VALUES (?, '', ?, ?)");
    store.execute(sql, params![cid.to_string(), block.len() as i64, block]).unwrap();
    cid
}

/// Makes a new commit of `tree` the store's root.
pub fn sign(store: &Connection, did: &str, tree: &mst::Tree, key: &SigningKey) -> Cid {
    let Signed { head, block } = Signed::new(&did.parse().unwrap(), atoll::store::repo::next_tid(), tree, key);
    let values = params![did, add_block(store, &block).to_string(), head.rev.to_string()];
    store.execute("UPDATE repo_root SET did = ?, cid = ?, rev = ?", values).unwrap();
    head.cid
}

/// An account like `model`, with records and blobs of its own.
fn seed(reference: &Reference, accounts: &Connection, model: &Account, empty_store: &[u8], n: usize) -> String {
    let secret = sha256(&n.to_be_bytes());
    let did = format!("did:plc:{}", data_encoding::BASE32_NOPAD.encode(&secret[..15]).to_lowercase());
    let sql = "INSERT INTO actor (did, handle, createdAt) VALUES (?, ?, ?)";
    accounts.execute(sql, [&did, &format!("user{n}.test"), NOW]).unwrap();
    let sql = "INSERT INTO account (did, email, passwordScrypt) SELECT ?, ?, passwordScrypt FROM account WHERE did = ?";
    accounts.execute(sql, [&did, &format!("user{n}@example.com"), &model.did]).unwrap();
    let folder = reference.data().join(format!("actors/{:02x}/{did}", sha256(did.as_bytes())[0]));
    let blobs = reference.data().join("blocks").join(&did);
    [&folder, &blobs].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    fs::write(folder.join("key"), secret).unwrap();
    fs::write(folder.join("store.sqlite"), empty_store).unwrap();

    let store = reference.store(&did);
    store.execute_batch("PRAGMA synchronous = off; BEGIN").unwrap();
    let mut tree = mst::Builder::new(|_, _, node| _ = add_block(&store, node));
    for index in 0..RECORDS {
        let (rkey, mut record) = (format!("k{index:04}"), post(&format!("{n} {index} {}", "word ".repeat(index % 40))));
        let uri = format!("at://{did}/{POST}/{rkey}");
        if index < BLOBS {
            let mut bytes = content(index as u32, 64).repeat(BLOB_BYTES / 64);
            bytes.extend(secret);
            let cid = Cid::of_raw(&bytes).to_string();
            record["file"] =
                json!({ "$type": "blob", "ref": { "$link": cid }, "mimeType": "image/png", "size": bytes.len() });
            let sql = "INSERT INTO blob (cid, mimeType, size, createdAt) VALUES (?, 'image/png', ?, ?)";
            store.execute(sql, params![cid, bytes.len() as i64, NOW]).unwrap();
            store.execute("INSERT INTO record_blob VALUES (?, ?)", [&cid, &uri]).unwrap();
            fs::write(blobs.join(cid), bytes).unwrap();
        }
        let cid = add_block(&store, &to_cbor(&record.to_string()).unwrap());
        let sql = "INSERT INTO record (uri, cid, collection, rkey, repoRev, indexedAt) VALUES (?, ?, ?, ?, '', ?)";
        store.execute(sql, [&uri, &cid.to_string(), POST, &rkey, NOW]).unwrap();
        tree.push(&format!("{POST}/{rkey}"), cid).unwrap();
    }
    sign(&store, &did, &tree.finish().unwrap(), &SigningKey::from_secret(Curve::K256, &secret).unwrap());
    store.execute_batch("COMMIT").unwrap();
    did
}

#[test]
#[ignore = "needs Node and the reference PDS"]
fn a_host_in_use_is_copied_and_nothing_is_lost() {
    let count = std::env::var("ATOLL_TEST_ACCOUNTS").map_or(100, |count| count.parse().unwrap());
    // The times that this prints are published, so its database must really flush.
    let disk = scratch();
    let (_cluster, url) = start_postgres(disk.path(), &["fsync=on", "shared_buffers=256MB"]);
    let sql = Sql::connect(&url);
    assert_eq!(sql.value::<String>("SHOW fsync", &[]), "on");
    let (directory, mut pds) = (Pds::start(), Pds::on(&url).stopped());
    let mut reference = Reference::start(&pds, &directory, &[]);
    let model = pds.sign_up("pattern.test");
    reference.stop();
    let empty_store = {
        let store = reference.store(&model.did);
        store.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        fs::read(store.path().unwrap()).unwrap()
    };
    let accounts = reference.sqlite("account.sqlite");
    accounts.execute_batch("BEGIN").unwrap();
    let dids = Vec::from_iter((0..count).map(|n| seed(&reference, &accounts, &model, &empty_store, n)));
    accounts.execute_batch("COMMIT").unwrap();
    drop(accounts);
    reference.resume();
    let clients = Vec::from_iter(dids.iter().step_by(count / CLIENTS).map(|did| pds.sign_in(did, PASSWORD)));

    let import = |reference: &Reference, pds: &Pds, flags: &[&str]| {
        let output = reference.import(pds, flags).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{said}");
        said.lines().filter(|line| !line.contains("no match")).for_each(|line| println!("{line}"));
        String::from_utf8(output.stdout).unwrap()
    };
    let done = AtomicBool::new(false);
    let uploads = thread::scope(|threads| {
        let users = threads.spawn(|| {
            let busy = clients.iter().cycle().zip(0..).take_while(|_| !done.load(SeqCst));
            let uploads = busy.map(|(client, n)| {
                thread::sleep(Duration::from_millis(30));
                (client, attach(client, &content(n, 1000)), n)
            });
            Vec::from_iter(uploads)
        });
        let runs = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            [&["--dry-run"], &["--live"], &["--live"]].map(|flags| import(&reference, &pds, flags))
        }));
        done.store(true, SeqCst);
        runs.unwrap();
        users.join().unwrap()
    });

    let stopped = Instant::now();
    reference.stop();
    let settings = import(&reference, &pds, &[]);
    apply(&mut pds, &settings);
    pds.restart();
    clients[0].get_record(POST, "k0000").ok();
    let size: i64 = sql.value("SELECT pg_database_size(current_database()) / 1000000", &[]);
    println!(
        "down for {:.1?}, after {} uploads and writes; the database has {size} MB",
        stopped.elapsed(),
        uploads.len()
    );

    let mut records = 0;
    for did in &dids {
        let store = reference.store(did);
        let sql = "SELECT cid, (SELECT count(*) FROM record) FROM repo_root";
        let (head, held): (String, i64) = store.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
        assert_eq!(pds.query("com.atproto.sync.getLatestCommit", &[("did", did)]).ok()["cid"], head);
        records += held;
    }
    let report: Value = serde_json::from_slice(&pds.command(&["repos", "verify"]).output().unwrap().stdout).unwrap();
    let expected = [count + 1, records as usize, count * BLOBS + uploads.len(), 0];
    assert_eq!(["verified", "records", "blobs", "missingBlobs"].map(|name| report[name].clone()), expected);
    for (client, cid, n) in uploads {
        assert_eq!(get_blob(client, &cid).bytes(), content(n, 1000));
    }
    let events: i64 =
        reference.sqlite("sequencer.sqlite").query_row("SELECT count(*) FROM repo_seq", [], |row| row.get(0)).unwrap();
    assert_eq!(sql.count("events"), events);
}
