use std::fs;

use codec::Cid;

use super::{Host, NOTE, cid, publish, s3, s3::S3, upload};
use crate::harness::{Mock, Pds, Reply, Value, json, text};

fn whole_inventory(pds: &Pds) -> Vec<Value> {
    let mut page = pds.cli(&["blobs", "inventory", "--limit", "2"]).ok();
    let mut objects = Vec::new();
    loop {
        objects.extend(page["objects"].as_array().unwrap().iter().cloned());
        let Some(cursor) = page.get("cursor") else { return objects };
        page = pds.cli(&["blobs", "inventory", "--limit", "2", "--cursor", &text(cursor)]).ok();
    }
}

fn classifies_each_object_and_changes_nothing(s3: S3) -> Host {
    let host = Host::with(s3, Pds::builder().env("ATOLL_BLOB_STORAGE", "s3"));
    let (alice, bob, sql) = (host.pds.sign_up("alice.test"), host.pds.sign_up("bob.test"), host.pds.sql());
    let (shared, queued, elsewhere) = (publish(&alice, "a", b"1"), publish(&alice, "b", b"22"), upload(&alice, b"333"));
    upload(&bob, b"1");
    ["a", "b"].into_iter().for_each(|rkey| drop(alice.delete(NOTE, rkey).ok()));
    sql.execute("UPDATE blobs SET backend = 'postgres' WHERE size = 3");

    let objects = whole_inventory(&host.pds);
    assert_eq!(objects.len(), 3);
    for (blob, status) in [(&shared, "owned"), (&queued, "pending_cleanup"), (&elsewhere, "untracked")] {
        let object = objects.iter().find(|object| object["key"] == format!("blobs/{}", cid(blob))).unwrap();
        assert_eq!((&object["status"], &object["size"]), (&json!(status), &blob["size"]));
        text(&object["lastModified"]).parse::<jiff::Timestamp>().unwrap();
    }
    assert_eq!((whole_inventory(&host.pds), sql.count("blob_cleanup")), (objects, 2));
    host
}

#[test]
fn the_inventory_classifies_each_object_and_changes_nothing() {
    let mut host = classifies_each_object_and_changes_nothing(S3::start());
    for name in ["notes.txt".to_owned(), Cid::of_cbor(b"").to_string(), Cid::of_raw(b"").to_string().to_uppercase()] {
        fs::write(host.s3.object(&name), "x").unwrap();
    }
    let counts = json!({ "owned": 1, "pending_cleanup": 1, "untracked": 1, "unrecognized_key": 3 });
    assert_eq!(host.pds.cli(&["blobs", "inventory"]).ok()["counts"], counts);
    host.pds.cli(&["blobs", "inventory", "--limit", "0"]).fails("1000");
    host.pds.set("ATOLL_S3_SECRET_ACCESS_KEY", "wrong").cli(&["blobs", "inventory"]).fails("S3 answered 403");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn the_inventory_pages_through_seaweed() {
    classifies_each_object_and_changes_nothing(S3::seaweed());
}

#[test]
fn a_bad_listing_is_refused_after_one_request_and_never_quoted() {
    let mock = Mock::start(|_| Reply::status(500));
    let mut pds = Pds::start();
    pds.cli(&["blobs", "inventory"]).fails("ATOLL_S3_");
    pds.set("ATOLL_S3_ENDPOINT", &mock.url).set("ATOLL_S3_BUCKET", "bucket");
    pds.set("ATOLL_S3_ACCESS_KEY_ID", "name").set("ATOLL_S3_SECRET_ACCESS_KEY", s3::SECRET_KEY);
    let answer = |status: u16, body: String| {
        let (before, here) = (mock.requests().len(), mock.url.clone());
        mock.answer(move |_| Reply::bytes(status, "application/xml", body.clone()).header("location", &here));
        let output = pds.cli(&["blobs", "inventory", "--limit", "2", "--cursor", "this"]);
        assert_eq!(mock.requests().len(), before + 1);
        output
    };
    let entry = |key: &str, size: &str| {
        format!(
            "<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>2025-01-01T00:00:00Z</LastModified></Contents>"
        )
    };
    let listing = |truncated: bool, rest: &str| {
        let head = format!("<EncodingType>url</EncodingType><IsTruncated>{truncated}</IsTruncated>");
        format!("<ListBucketResult>{head}{rest}</ListBucketResult>")
    };
    let next = |token: &str| format!("<NextContinuationToken>{token}</NextContinuationToken>");

    let good = entry("blobs%2Fa+b%2B", "1");
    assert_eq!(answer(200, listing(false, &good)).ok()["objects"][0]["key"], "blobs/a b+");
    let request = &mock.requests()[0];
    let sent = ["prefix", "encoding-type", "max-keys", "continuation-token"].map(|name| request.param(name).unwrap());
    assert_eq!(sent, ["blobs/", "url", "2", "this"]);
    assert_eq!(answer(200, listing(true, &next("that"))).ok()["cursor"], "that");

    let entity = "<!DOCTYPE a [<!ENTITY e \"quoted\">]>".to_owned() + &listing(false, &entry("blobs/&e;", "1"));
    let bad = [
        (200, listing(false, &good.repeat(2))),
        (200, listing(false, &["a", "b", "c"].map(|name| entry(&format!("blobs/{name}"), "1")).concat())),
        (200, listing(false, &entry("quoted/a", "1"))),
        (200, listing(false, &entry(&format!("blobs/{}", "a".repeat(1024)), "1"))),
        (200, listing(false, &entry("blobs/a", "-1"))),
        (200, listing(false, &good.replace("2025", "quoted"))),
        (200, listing(true, "")),
        (200, listing(false, &next("that"))),
        (200, listing(true, &next("this"))),
        (200, listing(false, &" ".repeat(5 << 20))),
        (200, listing(false, &"<a>".repeat(100_000))),
        (200, listing(false, &"<a/>".repeat(100_000))),
        (200, listing(false, &good).replace("</ListBucketResult>", "")),
        (200, entity),
        (307, String::new()),
        (503, "<Error><Code>SlowDown</Code><Message>quoted</Message></Error>".to_owned()),
    ];
    for (case, (status, body)) in bad.into_iter().enumerate() {
        let output = answer(status, body);
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "case {case}: {}", output.stdout);
        assert!(output.stderr.contains("S3") && !output.stderr.contains("quoted"), "case {case}: {}", output.stderr);
        assert!(!output.stderr.contains(s3::SECRET_KEY));
    }
}
