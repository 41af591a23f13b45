//! `accounts export`. Python's `zipfile` is the reader, as it shares no code with the writer.

use std::{fs, path::Path, process::Command};

use super::{app_session, take_down};
use crate::{
    blobs::{cid, content, publish},
    harness::*,
};

/// Checks every checksum, and gives the names as the archive has them.
pub fn unpack(zip: &Path, folder: &Path) -> Vec<String> {
    let script = "import sys, json, zipfile\nz = zipfile.ZipFile(sys.argv[1])\nz.extractall(sys.argv[2])\n\
        print(json.dumps(z.namelist()))";
    let mut python = Command::new("python3");
    python.args(["-c", script]).args([zip, folder]);
    serde_json::from_value(run(python, "").ok()).unwrap()
}

#[test]
#[ignore = "needs Python"]
fn an_archive_has_all_that_is_the_owners_and_nothing_that_is_secret_or_taken_down() {
    let (pds, folder) = (Pds::builder().env("ATOLL_BLOB_STORAGE", "postgres").start(), scratch());
    let alice = pds.sign_up("alice.test");
    let note = |n: usize| json!({ "$type": "com.example.memo", "text": format!("{n} {}", "é<\"".repeat(500)) });
    let create = |n| {
        json!({
            "$type": "com.atproto.repo.applyWrites#create", "collection": "com.example.memo",
            "rkey": format!("k{n:03}"), "value": note(n),
        })
    };
    alice.apply_writes(Vec::from_iter((0..200).map(create))).ok();
    let long = format!("con.{0}.{0}.{0}.{0}", "a".repeat(63));
    for nsid in [format!("{long}.note"), format!("{long}.Note")] {
        alice.put("..:..", json!({ "$type": nsid })).ok();
    }
    let kept = content(0, 700_000);
    publish(&alice, "3jzfcijpj2z2a", &kept);
    let [banned, lost] = [1, 2].map(|seed| publish(&alice, &format!("r{seed}"), &content(seed, 900)));
    alice.upload("text/html", "<script>alert(1)</script>").ok();
    let liked = json!([{ "$type": "app.bsky.actor.defs#personalDetailsPref", "birthDate": "1990-01-01T00:00:00Z" }]);
    alice.procedure("app.bsky.actor.putPreferences", json!({ "preferences": liked })).ok();
    app_session(&alice, "../<b>bot", false);
    let car = alice.query("com.atproto.sync.getRepo", &[("did", &alice.did)]).send().expect(200).body;
    take_down(&pds, &alice, true);
    let sql = pds.sql();
    sql.execute(&format!("UPDATE blobs SET takedown_ref = 'staff only' WHERE cid = '{}'", cid(&banned)));
    sql.execute(&format!("DELETE FROM blob_chunks WHERE cid = '{}'", cid(&lost)));
    sql.execute("UPDATE records SET takedown_ref = 'staff only' WHERE path = 'com.example.memo/k007'");
    sql.execute("UPDATE accounts SET takedown_ref = 'staff only', invite_note = 'staff only'");

    let (zip, out) = (folder.path().join("alice.zip"), folder.path().join("out"));
    let export = |account: &str, file: &Path| pds.cli(&["accounts", "export", account, file.to_str().unwrap()]);
    export("alice.test", &out.join("alice.zip")).fails("cannot write");
    assert_eq!(export(&alice.email, &zip).ok()["bytes"], fs::metadata(&zip).unwrap().len());
    export("alice.test", &zip).fails("exists already");
    assert_eq!(sql.count("audit_log WHERE operation = 'atoll.accounts.export'"), 1);

    let names = unpack(&zip, &out);
    let is_plain = |part: &str| {
        part.len() < 255
            && part.starts_with(char::is_alphanumeric)
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
    };
    assert!(names.iter().all(|name| name.split('/').all(is_plain)), "{names:?}");
    assert_eq!(std::collections::BTreeSet::from_iter(names.iter().map(|name| name.to_lowercase())).len(), names.len());
    let read = |part: &str| fs::read(out.join(names.iter().find(|name| name.contains(part)).expect(part))).unwrap();
    let parse = |part| serde_json::from_slice::<Value>(&read(part)).unwrap();
    assert_eq!(read("repository.car"), car);
    let notes = pluck(&parse("com.example.memo.json"), "value");
    assert!(notes == Vec::from_iter((0..200).filter(|n| *n != 7).map(note)), "{} records", notes.len());
    assert_eq!(names.iter().filter(|name| name.contains("-con.aaa")).count(), 2);
    assert_eq!(parse("preferences.json")["preferences"], liked);
    assert_eq!(read("files/2023-06-30-"), kept);
    assert_eq!(read("files/upload-"), b"<script>alert(1)</script>");
    assert_eq!(names.iter().filter(|name| name.starts_with("files/") && name.ends_with(".bin")).count(), 2);
    let index = String::from_utf8(read("index.html")).unwrap();
    assert!(index.lines().any(|line| line.contains("Missing") && line.contains(&cid(&lost))));
    assert!(!index.contains(&cid(&banned)));

    let account = parse("account.json");
    assert_eq!([&account["email"], &account["appPasswords"][0]["name"]], [&alice.email, "../<b>bot"]);
    let hashes = sql.query("SELECT password_hash FROM accounts UNION SELECT password_hash FROM app_passwords", &[]);
    for secret in hashes.iter().map(|row| row.get(0)).chain(["staff only"]) {
        assert!(!account.to_string().contains(secret), "{secret}");
    }
}
