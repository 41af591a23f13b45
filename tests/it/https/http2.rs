//! HTTP/2 as its usual clients speak it.

use std::{process::Command, thread};

use rustix::process::Signal;

use super::{frames, frames::Raw, stage::*};
use crate::{blobs, harness::*};

#[test]
fn streams_share_a_connection_and_carry_bodies_of_any_size() {
    let host = Host::start(Pds::builder());
    let (alice, client) = (host.sign_up("alice.test"), host.http2());
    thread::scope(|scope| {
        for size in [4, 16_384, 65_536, 65_537, 300_000, 3 << 20] {
            let (host, alice, client) = (&host, &alice, &client);
            scope.spawn(move || {
                let (path, content) = blob_of(alice, size);
                let url = format!("https://localhost{path}");
                assert!(client.get(&url).body() == &content);
                let head = client.try_send(http::Request::head(&url), b"").unwrap();
                assert!(head.body().is_empty() && head.headers()["content-length"] == size.to_string());
                let over_http1 = exchange(host.http1(), HEALTH.replace("/health", &path));
                assert!(over_http1.ends_with(&*String::from_utf8_lossy(&content)));

                let upload = procedure(alice, "com.atproto.repo.uploadBlob", "application/octet-stream");
                let reply: Value = serde_json::from_slice(client.try_send(upload, &content).unwrap().body()).unwrap();
                assert!(path.ends_with(&blobs::cid(&reply["blob"])));
            });
        }
    });
    let export = format!("/xrpc/com.atproto.sync.getRepo?did={}", alice.did);
    assert!(client.get(&format!("https://localhost{export}")).body() == &host.get(&export).bytes());
}

#[test]
fn shutdown_sends_goaway_and_finishes_open_streams() {
    let mut host = Host::start(Pds::builder());
    let [mut busy, mut idle] = [(); 2].map(|()| Raw::connect(&host));
    busy.send([frames::post(1), frames::frame(frames::PING, 0, 0, &[0; 8])].concat());
    busy.until(frames::PING).unwrap();
    host.process().signal(Signal::TERM);
    for client in [&mut busy, &mut idle] {
        assert_eq!(client.until(frames::GOAWAY).unwrap().payload[4..8], [0; 4]);
    }
    assert!(idle.until(frames::DATA).is_none());
    busy.send(frames::frame(frames::DATA, frames::END_STREAM, 1, br#"{"identifier":"a.test","password":"b"}"#));
    assert!(busy.text().contains("Invalid identifier or password"));
    assert!(host.pds.wait().success());
}

#[test]
#[ignore = "needs nghttp and h2load"]
fn nghttp2_is_served_under_load_and_with_awkward_framing() {
    let host = Host::start(Pds::builder());
    let (path, _) = blob_of(&host.sign_up("alice.test"), 200_000);
    let run = |program: &str, options: &str, path: &str| {
        let mut command = Command::new(program);
        command.args(options.split(' ')).arg(format!("https://localhost:{}{path}", host.https));
        run(command, "").succeeds().to_owned()
    };
    for (path, options) in [("/health", "-m 200"), (&path, "-m 16"), (&path, "-m 16 -w 12 -W 16"), (&path, "--h1")] {
        let report = run("h2load", &format!("-n 200 -c 4 {options}"), path);
        assert!(report.contains("200 succeeded, 0 failed") && report.contains("200 2xx"), "{report}");
    }
    for options in ["--continuation", "--padding=255", "--header-table-size=0", "--window-bits=2"] {
        assert_eq!(run("nghttp", options, "/health"), r#"{"status":"ok"}"#, "{options}");
    }
}
