use super::{history, status};
use crate::{
    blobs::publish,
    harness::{Pds, json, pluck, run, text},
};

#[test]
fn the_command_line_takes_an_account_through_its_whole_life() {
    let pds = Pds::builder().env("ATOLL_INVITE_CODE_REQUIRED", true).start();
    let accounts = |args: &[&str]| pds.cli(&[&["accounts"], args].concat());
    let create = ["create", "--handle", "Admin.test", "--email", "Admin@example.com"];
    let made = accounts(&create).ok();
    accounts(&create).fails("already taken");
    let account = pds.sign_in("admin.test", &text(&made["password"]));
    publish(&account, "a", b"picture");

    let shown = accounts(&["show", " ADMIN@example.com "]).ok();
    assert_eq!(accounts(&["show", &format!("@{}", text(&shown["handle"]))]).ok(), shown);
    assert_eq!(
        [&shown["did"], &shown["status"], &shown["repo"]["records"]],
        [&made["did"], &json!("active"), &json!(1)]
    );
    assert_eq!(shown["blobs"], json!({ "count": 1, "bytes": 7 }));
    accounts(&["show", "nobody.test"]).fails("not found");

    let mut firehose = pds.subscribe();
    assert_eq!(accounts(&["takedown", "admin.test", "--ref", "case-2"]).ok()["takedownRef"], "case-2");
    assert_eq!(status(&pds, &account), "takendown");
    assert_eq!(firehose.next_of("#account").body["status"], "takendown");
    assert_eq!(pluck(&accounts(&["list", "--email", "adm"]).ok()["accounts"], "status"), ["takendown"]);
    assert_eq!(accounts(&["restore", &account.did]).ok()["status"], "active");

    let reset = |line| run(pds.command(&["accounts", "reset-password", "admin.test", "--password-stdin"]), line);
    reset("").fails("too short");
    assert_eq!(reset("typed on Windows \r\n").ok().get("password"), None);
    pds.sign_in("admin.test", "typed on Windows ");

    for piped in ["", "admin.test\n"] {
        run(pds.command(&["accounts", "delete", "admin.test"]), piped).fails("pass --yes");
    }
    assert_eq!(accounts(&["delete", "admin.test", "--yes"]).ok()["status"], "deleted");
    assert_eq!(accounts(&["list"]).ok(), json!({ "accounts": [] }));
    let operations = [
        "atoll.accounts.create",
        "atoll.accounts.takedown",
        "atoll.accounts.restore",
        "atoll.accounts.password",
        "atoll.accounts.delete",
    ];
    assert_eq!(history(&pds, &account, "operation"), operations);
    assert_eq!(history(&pds, &account, "actor"), ["operator"; 5]);
}

#[test]
fn history_is_paged_oldest_first() {
    let pds = Pds::start();
    for limit in ["1", "2", "3"] {
        pds.cli(&["blobs", "expire", "--limit", limit]).ok();
    }
    let page = |args: &[&str]| pds.cli(&[&["moderation", "history", "--limit", "2"], args].concat());
    let limits = |page: &serde_json::Value| pluck(&json!(pluck(&page["entries"], "details")), "limit");
    let first = page(&[]).ok();
    let rest = page(&["--after", &text(&first["cursor"])]).ok();
    assert_eq!((json!([limits(&first), limits(&rest)]), rest.get("cursor")), (json!([[1, 2], [3]]), None));
    assert_eq!(page(&["--did", "did:web:nobody.example.com"]).ok(), json!({ "entries": [] }));
    page(&["--did", "alice"]).fails("DID");
}
