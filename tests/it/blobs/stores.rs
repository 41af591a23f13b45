//! What holds on every backend, and moving between them.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    thread,
};

use codec::Cid;

use super::{BINARY, Host, NOTE, assert_hidden, cid, content, fetch, note, publish, s3::S3, upload};
use crate::harness::{Account, Pds, TIMEOUT, Value, eventually, json};

const MIB: usize = 1 << 20;

macro_rules! on_every_backend {
    ($($test:ident),+) => {$(
        mod $test {
            use super::*;

            #[test]
            fn postgres() {
                $test(Host::on("postgres"));
            }

            #[test]
            fn disk() {
                $test(Host::on("disk"));
            }

            #[test]
            fn s3() {
                $test(Host::on("s3"));
            }

            #[test]
            #[ignore = "needs SeaweedFS"]
            fn seaweed() {
                $test(on_seaweed());
            }
        }
    )+};
}

on_every_backend!(bytes_come_back_whole_or_in_part_until_collected, a_large_transfer_takes_little_memory);

fn on_seaweed() -> Host {
    Host::with(S3::seaweed(), Pds::builder().env("ATOLL_BLOB_STORAGE", "s3"))
}

fn bytes_come_back_whole_or_in_part_until_collected(mut host: Host) {
    let alice = host.pds.sign_up("alice.test");
    let contents = [0, 1, 256 * 1024, MIB + 1, 9 * MIB].map(|size| content(1, size));
    let blobs = contents.each_ref().map(|bytes| upload(&alice, bytes));
    alice.put("all", note(&blobs.each_ref())).ok();
    host.pds.kill();
    host.pds.restart();
    for (blob, bytes) in blobs.iter().zip(&contents) {
        assert_eq!((cid(blob), &blob["size"]), (Cid::of_raw(bytes).to_string(), &json!(bytes.len())));
        assert!(fetch(&host.pds, &alice, blob).bytes() == *bytes, "{} bytes came back changed", bytes.len());
    }
    for (first, last) in [(0, 0), (5, 300_000), (MIB - 1, MIB), (MIB, 2 * MIB - 1), (8 * MIB - 7, 9 * MIB - 1)] {
        let part =
            fetch(&host.pds, &alice, &blobs[4]).header("range", format!("bytes={first}-{last}")).send().expect(206);
        assert!(part.body == contents[4][first..=last], "bytes {first} to {last} came back changed");
    }
    assert_eq!(upload(&alice, &contents[3]), blobs[3]);

    alice.delete(NOTE, "all").ok();
    assert_eq!(host.collect()["deleted"], 4, "all but the one that was uploaded anew");
    assert!(host.copies(&blobs[4]).is_empty());
    alice.put("again", note(&[&blobs[3]])).ok();
    assert!(fetch(&host.pds, &alice, &blobs[3]).bytes() == contents[3]);
}

fn a_large_transfer_takes_little_memory(mut host: Host) {
    // With huge pages, touching one byte can count as 2 MiB.
    host.pds.set("MIMALLOC_ALLOW_THP", 0).restart();
    let alice = host.pds.sign_up("alice.test");
    let process = format!("/proc/{}", host.pds.process().id());
    let kib = |field: &str| -> usize {
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
    };
    let round_trip = |bytes: &[u8]| assert!(fetch(&host.pds, &alice, &publish(&alice, "a", bytes)).bytes() == bytes);
    // Loads the code and starts the threads, which a transfer of any size would.
    (0..2).for_each(|seed| round_trip(&content(seed, 9 * MIB)));
    fs::write(format!("{process}/clear_refs"), "5").unwrap();
    let before = kib("VmRSS:");
    round_trip(&content(2, 100 * MIB));
    let growth = kib("VmHWM:").saturating_sub(before);
    assert!(growth < 8 * 1024, "the server grew by {growth} KiB");
}

/// Starts a download, and reads no more than its status.
fn start_download(pds: &Pds, owner: &Account, blob: &Value) -> TcpStream {
    let mut socket = TcpStream::connect(("127.0.0.1", pds.port)).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    let target = format!("/xrpc/com.atproto.sync.getBlob?did={}&cid={}", owner.did, cid(blob));
    write!(socket, "GET {target} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    socket
}

/// Sends the start of an upload, and no more.
fn start_upload(pds: &Pds, account: &Account, start: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(("127.0.0.1", pds.port)).unwrap();
    let head =
        format!("Authorization: Bearer {}\r\nContent-Type: {BINARY}\r\nTransfer-Encoding: chunked", account.access);
    write!(socket, "POST /xrpc/com.atproto.repo.uploadBlob HTTP/1.1\r\nHost: localhost\r\n{head}\r\n\r\n").unwrap();
    socket.write_all(&[format!("{:x}\r\n", start.len()).as_bytes(), start, b"\r\n"].concat()).unwrap();
    socket
}

#[test]
fn one_accounts_unfinished_uploads_leave_room_for_the_others() {
    let pds = Pds::builder().env("ATOLL_BLOB_MAX_BYTES", 1000).env("ATOLL_SPOOL_MAX_BYTES", 1500);
    let pds = pds.env("ATOLL_BLOB_STORAGE", "disk").env("ATOLL_CLIENT_TIMEOUT_SECONDS", 600).start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let mut stalled = start_upload(&pds, &alice, &content(1, 600));
    let sizes = || {
        fs::read_dir(pds.dir.join("blobs/incoming"))
            .into_iter()
            .flatten()
            .map(|file| file.unwrap().metadata().unwrap().len())
    };
    eventually("the start to be written", || sizes().eq([600]));
    alice.upload(BINARY, content(2, 600)).fails(429, "RateLimitExceeded").mentions("share). Try again in 1s");
    upload(&bob, &content(2, 400));

    // Without a Content-Length, the size limit is met on the way.
    stalled.write_all(&[b"258\r\n", &*content(1, 600)].concat()).unwrap();
    let mut status = [0; 12];
    stalled.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    eventually("the room to be given back", || alice.upload(BINARY, content(2, 1000)).send().status == 200);
}

#[test]
fn uploads_that_are_given_up_together_do_not_get_a_thread_each() {
    let pds = Pds::builder().env("ATOLL_BLOB_STORAGE", "disk").env("ATOLL_CLIENT_TIMEOUT_SECONDS", 600).start();
    let alice = pds.sign_up("alice.test");
    let files = || fs::read_dir(pds.dir.join("blobs/incoming")).into_iter().flatten().count();
    let mut uploads = Vec::new();
    while uploads.len() < 400 {
        // A few at a time, so that receiving them starts few threads.
        uploads.extend((0..8).map(|_| start_upload(&pds, &alice, &content(1, 5000))));
        eventually("the starts to be written", || files() == uploads.len());
    }
    let threads = pds.process().threads();
    drop(uploads);
    eventually("the files to go", || files() == 0);
    assert!(pds.process().threads() <= threads + 16, "{} threads after {threads}", pds.process().threads());
}

fn a_broken_connection_to_s3_is_survived(host: Host) {
    let (alice, bytes) = (host.pds.sign_up("alice.test"), content(1, 64 * MIB));
    host.s3.link.lose_reply_to("partNumber=2");
    let blob = publish(&alice, "a", &bytes);
    assert!(host.s3.link.has_lost_reply());

    let (mut download, mut received) = (start_download(&host.pds, &alice, &blob), Vec::new());
    host.s3.link.cut();
    drop(download.read_to_end(&mut received));
    assert!(received.len() < bytes.len(), "the download must end short of its Content-Length");
    fetch(&host.pds, &alice, &blob).fails(503, "ServiceUnavailable");
    assert!(alice.upload(BINARY, "other").fails(503, "ServiceUnavailable").header("retry-after").is_some());
    assert_eq!(host.pds.sql().count("blobs"), 1);

    host.s3.link.restore();
    assert!(fetch(&host.pds, &alice, &blob).bytes() == bytes);
}

#[test]
fn a_broken_connection_to_s3s_is_survived() {
    a_broken_connection_to_s3_is_survived(Host::on("s3"));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_broken_connection_to_seaweed_is_survived() {
    a_broken_connection_to_s3_is_survived(on_seaweed());
}

#[test]
fn a_store_that_fails_midway_leaves_no_blob_and_a_slow_one_holds_up_no_write() {
    let host = Host::on("s3");
    let (alice, bytes, sql) = (host.pds.sign_up("alice.test"), content(1, 9 * MIB), host.pds.sql());
    host.s3.fail(Some("partNumber=2"));
    alice.upload(BINARY, &*bytes).fails(503, "ServiceUnavailable");
    assert_eq!(host.s3.seen("AbortMultipartUpload"), 1);
    assert_eq!([sql.count("blobs"), sql.count("blob_leases"), sql.count("blob_cleanup")], [0, 0, 1]);

    host.s3.fail(None);
    host.s3.delay(Some("PutObject"));
    thread::scope(|scope| {
        let slow = scope.spawn(|| upload(&alice, b"slow"));
        host.s3.wait_for("PutObject", 1);
        alice.put("meanwhile", note(&[])).ok();
        assert!(!slow.is_finished());
        host.s3.delay(None);
    });
}

#[test]
fn a_disk_upload_leaves_nothing_behind_and_mends_a_damaged_file() {
    let host = Host::on("disk");
    let (alice, bytes) = (host.pds.sign_up("alice.test"), content(1, 5000));
    let blob = publish(&alice, "a", &bytes);
    fs::write(host.file(&blob), &bytes[..100]).unwrap();
    fetch(&host.pds, &alice, &blob).fails(500, "InternalServerError");
    upload(&alice, &bytes);
    // Out of the page cache, so that it is read off the core.
    rustix::fs::fadvise(fs::File::open(host.file(&blob)).unwrap(), 0, None, rustix::fs::Advice::DontNeed).unwrap();
    assert!(fetch(&host.pds, &alice, &blob).bytes() == bytes);

    let incoming = host.pds.dir.join("blobs/incoming");
    let waiting = || fs::read_dir(&incoming).unwrap().count();
    let socket = start_upload(&host.pds, &alice, b"abcdefgh");
    eventually("the upload to start", || waiting() == 1);
    fs::File::create(incoming.join("crashed")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    host.collect();
    assert_eq!((waiting(), incoming.join("crashed").exists()), (1, false));
    drop(socket);
    eventually("the broken upload to go", || waiting() == 0);
    assert_eq!(host.pds.sql().count("blobs"), 1);
}

#[test]
fn blobs_move_through_every_backend_while_they_are_served() {
    let host = Host::on("postgres");
    let (alice, bob) = (host.pds.sign_up("alice.test"), host.pds.sign_up("bob.test"));
    let bytes = content(1, MIB + 5);
    let (shared, _) = (publish(&alice, "a", &bytes), publish(&bob, "b", &bytes));
    let private: Vec<_> = (0..40).map(|seed| upload(&alice, &content(seed, 50))).collect();

    for backend in ["s3", "disk", "postgres"] {
        thread::scope(|scope| {
            let mover = scope.spawn(|| host.pds.cli(&["blobs", "move", "--to", backend]).ok());
            while !mover.is_finished() {
                assert!(fetch(&host.pds, &bob, &shared).bytes() == bytes);
            }
            let moved = json!({ "moved": 41, "bytes": bytes.len() + 2000, "failed": 0, "remaining": 0 });
            assert_eq!(mover.join().unwrap(), moved);
        });
        assert_eq!(host.collect()["deleted"], 41);
        assert_eq!([host.copies(&shared), host.copies(&private[7])], [[backend]; 2]);
        assert!(fetch(&host.pds, &alice, &shared).bytes() == bytes);
    }
    assert_hidden(&host.pds, &alice, &private[7]);
    host.pds.cli(&["blobs", "move", "--to", "tape"]).fails("postgres, s3, disk");
}

#[test]
fn a_move_goes_on_after_a_failure_and_never_copies_damaged_bytes() {
    let host = Host::on("disk");
    let alice = host.pds.sign_up("alice.test");
    let [small, _, damaged] = [10, 9 * MIB, 20].map(|size| publish(&alice, &size.to_string(), &content(1, size)));
    fs::write(host.file(&damaged), content(2, 20)).unwrap();
    let move_to_s3 = || host.pds.cli(&["blobs", "move", "--to", "s3"]);

    host.s3.fail(Some("partNumber=2"));
    move_to_s3().fails("S3 answered 500");
    assert_eq!(host.copies(&small), ["s3", "disk"]);
    host.s3.fail(None);
    let report = move_to_s3().fails(&cid(&damaged)).json();
    assert_eq!(report, json!({ "moved": 1, "bytes": 9 * MIB, "failed": 1, "remaining": 1 }));
    host.collect();
    assert_eq!([host.copies(&small), host.copies(&damaged)], [["s3"], ["disk"]]);
}

#[test]
fn a_backend_without_its_settings_stops_the_start() {
    let pds = Pds::builder().env("ATOLL_BLOB_STORAGE", "s3").env("ATOLL_S3_ENDPOINT", "ftp://localhost").stopped();
    assert!(pds.refuses_to_start("ATOLL_S3_BUCKET is needed").contains("ATOLL_S3_ENDPOINT must be"));
}

#[test]
fn what_root_writes_to_disk_goes_to_the_folders_owner() {
    use std::os::unix::fs::{MetadataExt, chown};
    let (mut pds, home) = (Pds::start(), crate::harness::scratch());
    let blob = publish(&pds.sign_up("alice.test"), "a", b"moved");
    // Only root can give the folder away. For anyone else it stays their own.
    drop(chown(&home, Some(12345), None));
    let store = home.path().join("blobs");
    pds.set("ATOLL_BLOB_DIRECTORY", store.display()).cli(&["blobs", "move", "--to", "disk"]).ok();

    let cid: Cid = cid(&blob).parse().unwrap();
    let folder = store.join(format!("{:02x}", cid.digest()[0]));
    for path in [folder.join(cid.to_string()), folder, store.join("incoming"), store.join("owner.json"), store] {
        assert_eq!(path.metadata().unwrap().uid(), home.path().metadata().unwrap().uid(), "{path:?}");
    }
}
