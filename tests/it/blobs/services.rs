//! How S3 services differ: in their keys, checksums, refusals, versions and speed.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::Duration,
};

use data_encoding::BASE64;
use protocol::crypto::sha256;

use super::{BINARY, Host, NOTE, cid, content, publish, s3::S3, upload};
use crate::harness::{Builder, Mock, Pds, Received, Reply, eventually, json};

fn refusal(status: u16, code: &str) -> Reply {
    let xml = format!("<Error><Code>{code}</Code><Message>private words</Message></Error>");
    Reply::bytes(status, "application/xml", xml)
}

/// Takes every object, and has none.
fn empty_bucket(request: &Received) -> Reply {
    match &*request.method {
        "GET" if request.param("list-type").is_some() => Reply::bytes(200, "application/xml", "<ListBucketResult/>"),
        "GET" => refusal(404, "NoSuchKey"),
        "POST" if request.param("uploadId").is_some() => {
            Reply::bytes(200, "application/xml", "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")
        }
        "POST" => Reply::bytes(
            200,
            "application/xml",
            "<InitiateMultipartUploadResult><UploadId>one</UploadId></InitiateMultipartUploadResult>",
        ),
        _ => Reply::status(200),
    }
}

fn without_keys(endpoint: &str) -> Builder {
    Pds::builder().env("ATOLL_BLOB_STORAGE", "s3").env("ATOLL_S3_ENDPOINT", endpoint).env("ATOLL_S3_BUCKET", "bucket")
}

fn with_keys(endpoint: &str) -> Builder {
    without_keys(endpoint).env("ATOLL_S3_ACCESS_KEY_ID", "explicit").env("ATOLL_S3_SECRET_ACCESS_KEY", "secret")
}

fn is_blob_upload(request: &Received) -> bool {
    request.method == "PUT" && request.path.contains("blobs/baf")
}

#[test]
fn keys_come_from_the_settings_or_else_the_chain_which_renews_them() {
    let (bucket, issued) = (Mock::start(empty_bucket), AtomicU32::new(0));
    let metadata = Mock::start(move |request| match request.path.rsplit('/').next().unwrap() {
        "token" => Reply::bytes(200, "text/plain", "token").header("x-aws-ec2-metadata-token-ttl-seconds", 21600),
        "" => Reply::bytes(200, "text/plain", "role"),
        _ => {
            let (count, soon) = (issued.fetch_add(1, Relaxed), jiff::Timestamp::now() + Duration::from_secs(2));
            let keys = json!({
                "Code": "Success", "AccessKeyId": format!("role{count}"), "SecretAccessKey": "secret",
                "Token": format!("token{count}"), "Expiration": soon,
            });
            Reply::json(200, keys)
        }
    });
    let mut pds = without_keys(&bucket.url).env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &metadata.url).start();
    let alice = pds.sign_up("alice.test");
    alice.upload(BINARY, "no keys").fails(503, "ServiceUnavailable");
    pds.cli(&["blobs", "inventory"]).fails("the AWS credential chain gave none");

    let uploads = AtomicU32::new(0);
    let signer = || {
        upload(&alice, &content(uploads.fetch_add(1, Relaxed), 100));
        let request = bucket.requests().into_iter().rfind(is_blob_upload).unwrap();
        let key = request.header("authorization").unwrap().split(['=', '/']).nth(1).unwrap().to_owned();
        (key, request.header("x-amz-security-token").map(str::to_owned))
    };
    pds.set("AWS_EC2_METADATA_DISABLED", false).restart();
    let first = signer();
    assert_eq!(first.1, Some(first.0.replace("role", "token")));
    eventually("the keys to be renewed", || signer() != first);

    pds.set("AWS_ACCESS_KEY_ID", "environment").set("AWS_SECRET_ACCESS_KEY", "secret").restart();
    assert_eq!(signer(), ("environment".to_owned(), None));
    pds.set("ATOLL_S3_ACCESS_KEY_ID", "explicit")
        .cli(&["blobs", "inventory"])
        .fails("ATOLL_S3_SECRET_ACCESS_KEY is needed");
    pds.set("ATOLL_S3_SECRET_ACCESS_KEY", "secret").restart();
    assert_eq!(signer(), ("explicit".to_owned(), None));
}

#[test]
fn checksums_go_to_a_service_that_takes_them_and_refusals_are_named() {
    const CHECKSUM: &str = "x-amz-checksum-sha256";
    let bucket = Mock::start(empty_bucket);
    let mut pds = with_keys(&bucket.url).start();
    let alice = pds.sign_up("alice.test");
    let sent = || {
        let uploads = bucket.requests().into_iter().filter(is_blob_upload);
        Vec::from_iter(uploads.map(|request| request.header(CHECKSUM).map(str::to_owned)))
    };
    let refuse_checksums = |status: u16, code: &'static str| {
        bucket.answer(move |request| {
            request.header(CHECKSUM).map_or_else(|| empty_bucket(request), |_| refusal(status, code))
        });
    };
    let sum = |bytes: &[u8]| Some(BASE64.encode(&sha256(bytes)));
    upload(&alice, b"whole");
    let large = content(1, (8 << 20) + 1);
    let (head, tail) = large.split_at(8 << 20);
    upload(&alice, &large);
    // A service may take checksums only for whole objects.
    refuse_checksums(501, "NotImplemented");
    upload(&alice, &large);
    refuse_checksums(400, "BadDigest");
    alice.upload(BINARY, "damaged").fails(503, "ServiceUnavailable");
    pds.wait_for_log("S3 answered 400 BadDigest");
    refuse_checksums(400, "InvalidArgument");
    upload(&alice, b"first");
    upload(&alice, b"second");
    refuse_checksums(501, "NotImplemented");
    pds.restart();
    upload(&alice, b"third");
    assert_eq!(sent()[..6], [sum(b"whole"), sum(head), sum(tail), sum(head), None, None]);
    assert_eq!(sent()[6..], [sum(b"damaged"), sum(b"first"), None, None, sum(b"third"), None]);

    bucket.answer(|request| if request.method == "GET" { refusal(403, "AccessDenied") } else { Reply::status(200) });
    let report = pds.cli(&["doctor"]).stdout;
    assert!(
        report.contains("403 AccessDenied") && report.contains("without s3:ListBucket a missing object"),
        "{report}"
    );
    assert!(!(report + &pds.log()).contains("private words"));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn collection_deletes_every_version_in_a_bucket_that_keeps_them() {
    let host = Host::with(S3::seaweed(), Pds::builder().env("ATOLL_BLOB_STORAGE", "s3"));
    host.s3.keep_versions();
    let (alice, bob) = (host.pds.sign_up("alice.test"), host.pds.sign_up("bob.test"));
    let (gone, kept) = (publish(&alice, "a", b"gone"), publish(&alice, "b", b"kept"));
    publish(&bob, "a", b"gone");
    assert!(host.s3.versions(&cid(&gone)) > 0);
    for account in [alice, bob] {
        account.delete(NOTE, "a").ok();
    }
    assert_eq!(host.collect()["deleted"], 1);
    assert_eq!([&gone, &kept].map(|blob| host.s3.versions(&cid(blob))), [0, 1]);
}

#[test]
fn a_blob_whose_versions_may_not_be_deleted_stays_queued() {
    let bucket = Mock::start(empty_bucket);
    let pds = with_keys(&bucket.url).start();
    let alice = pds.sign_up("alice.test");
    publish(&alice, "a", b"hidden");
    alice.delete(NOTE, "a").ok();
    let mark =
        bucket.requests().into_iter().rfind(|request| request.method == "PUT" && request.path.ends_with("owner.json"));
    let mark = mark.unwrap().body;
    bucket.answer(move |request| match &*request.method {
        "DELETE" => Reply::status(204).header("x-amz-delete-marker", true),
        _ if request.param("versions").is_some() => refusal(403, "AccessDenied"),
        "GET" if request.path.ends_with("owner.json") => Reply::bytes(200, "application/json", mark.clone()),
        _ => empty_bucket(request),
    });
    let report = pds.cli(&["blobs", "collect"]).fails("s3:DeleteObjectVersion").json();
    assert_eq!((&report["deleted"], &report["failed"], pds.sql().count("blob_cleanup")), (&json!(0), &json!(1), 1));
}

#[test]
#[ignore = "uploads slowly for over twenty seconds"]
fn a_slow_upload_goes_on_and_a_silent_one_is_tried_again() {
    const SLOW_BYTES: usize = 5_500_000;
    static SLOW_TRIES: AtomicU32 = AtomicU32::new(0);
    static SILENT_TRIES: AtomicU32 = AtomicU32::new(0);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let serve = |socket: std::net::TcpStream| -> std::io::Result<()> {
        let mut socket = BufReader::new(socket);
        let head: Vec<_> = socket.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
        SLOW_TRIES.fetch_add((length == SLOW_BYTES).into(), Relaxed);
        for start in (0..length).step_by(25_000) {
            socket.read_exact(&mut vec![0; 25_000.min(length - start)])?;
            thread::sleep(Duration::from_millis(100));
        }
        if length == "silent".len() && SILENT_TRIES.fetch_add(1, Relaxed) == 0 {
            return socket.read_to_end(&mut Vec::new()).map(drop);
        }
        let status = if head.first().is_some_and(|line| line.starts_with("PUT")) { "200 OK" } else { "403 Forbidden" };
        write!(socket.get_mut(), "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(thread::spawn(move || serve(socket)))));
    let pds = with_keys(&endpoint).start();
    let alice = pds.sign_up("alice.test");
    thread::scope(|scope| {
        scope.spawn(|| upload(&alice, b"silent"));
        upload(&alice, &content(1, SLOW_BYTES));
    });
    assert_eq!([&SLOW_TRIES, &SILENT_TRIES].map(|tries| tries.load(Relaxed)), [1, 2]);
}
