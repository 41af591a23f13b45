use std::{collections::BTreeMap, path::Path};

use super::{delete_own, host, pass, tables, tables_with};
use crate::{
    blobs::{NOTE, fetch, note, publish, upload},
    harness::*,
    oauth::{
        stage::{GENERIC, GET_SESSION, OauthApp, Tokens},
        surfer::Surfer,
    },
};

/// Longer than every window, of which a session's is the longest.
const AGES: u32 = 400;

#[test]
fn a_host_on_its_defaults_stops_growing() {
    stops_growing(host().start(), "blob_chunks");
}

#[test]
fn a_host_with_blobs_on_disk_stops_growing() {
    stops_growing(host().env("ATOLL_BLOB_STORAGE", "disk").start(), "files");
}

fn stops_growing(mut pds: Pds, store: &str) {
    let resident = pds.sign_up("resident.test");
    let kept = publish(&resident, "kept", b"kept");
    let mut settled = Vec::new();
    for round in 0..2 {
        let visitor = pds.sign_up(&format!("visitor{round}.test"));
        for account in [&pds.sign_in(&resident.handle, PASSWORD), &visitor] {
            live(&pds, account, round);
        }
        publish(&visitor, "left", format!("left behind {round}").as_bytes());
        delete_own(&pds, &visitor);
        let busy = sizes(&pds);

        // One worker frees work for the next: history follows events. One may also find a repository locked by another.
        // An empty log means that the last runs had nothing to do, and that the entries of earlier ones have expired.
        let comes_to_rest = (0..8).any(|_| {
            pass(&mut pds, AGES);
            pds.sql().count("audit_log") == 0
        });
        assert!(comes_to_rest);
        let after = sizes(&pds);
        let churned = "blob_cleanup blobs browser_sessions commits dpop_markers events form_results oauth_grants oauth_requests \
            record_versions refresh_tokens reserved_keys sessions spent_values withheld_accounts";
        for name in churned.split(' ').chain([store]) {
            assert!(after[name] < busy[name], "{name} went from {} to {}", busy[name], after[name]);
        }
        for words in [&visitor.did, &visitor.handle, &visitor.email, "regretted"] {
            assert_eq!(tables_with(&pds.sql(), words), [""; 0], "{words}");
        }
        settled.push(after);
    }
    assert_eq!(settled[0], settled[1]);
    assert_eq!(fetch(&pds, &resident, &kept).bytes(), b"kept");
    assert_eq!(
        resident.get_record(NOTE, "kept").bearer(&pds.sign_in(&resident.handle, PASSWORD).access).ok()["value"],
        note(&[&kept])
    );
}

/// Makes some of everything, and deletes or abandons it.
fn live(pds: &Pds, account: &Account, round: u32) {
    let (rkey, call) = (format!("round{round}"), |method: &str, input| {
        account.procedure(&format!("com.atproto.server.{method}"), input)
    });
    account.put(&rkey, json!({ "$type": NOTE, "text": "regretted" })).ok();
    account.put(&rkey, json!({ "$type": NOTE, "text": "regretted again" })).ok();
    account.delete(NOTE, &rkey).ok();
    publish(account, &rkey, format!("regretted by {} in {round}", account.handle).as_bytes());
    account.delete(NOTE, &rkey).ok();
    upload(account, format!("never used by {} in {round}", account.handle).as_bytes());
    account.procedure("app.bsky.actor.putPreferences", json!({ "preferences": [] })).ok();

    call("refreshSession", Value::Null).bearer(&account.refresh).ok();
    let password = text(&call("createAppPassword", json!({ "name": rkey })).ok()["password"]);
    pds.sign_in(&account.handle, &password);
    call("revokeAppPassword", json!({ "name": rkey })).ok();
    pds.mailed_code(&account.email, call("requestEmailConfirmation", Value::Null));
    call("reserveSigningKey", json!({ "did": account.did })).ok();

    let (app, mut surfer) = (OauthApp::loopback(pds, GENERIC), Surfer::signed_in(pds, account));
    let tokens = Tokens::from(app.refresh(&app.grant(&mut surfer)));
    app.query(&tokens, GET_SESSION).ok();
    app.push(json!({ "login_hint": account.handle })).expect(201);
    call("deactivateAccount", json!({})).ok();
    call("activateAccount", Value::Null).ok();
}

/// The rows of every table, and the files of the blob store.
fn sizes(pds: &Pds) -> BTreeMap<String, i64> {
    let sql = pds.sql();
    let rows = tables(&sql).into_iter().map(|table| (table.clone(), sql.count(&table)));
    let mut sizes: BTreeMap<_, _> = rows.collect();
    sizes.insert("files".into(), files(&pds.dir.join("blobs")));
    // Two workers may renew the store's mark at once, so the number of fresh ones is a matter of chance.
    sizes.insert("blob_store_marks".into(), sql.count("blob_store_marks WHERE made_at < now() - interval '1 day'"));
    // A round may span the turn of an hour.
    sizes.insert("hourly_samples".into(), sql.count("hourly_samples WHERE hour < now() - interval '1 day'"));
    sizes
}

fn files(folder: &Path) -> i64 {
    let entries = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.map(|path| if path.is_dir() { files(&path) } else { 1 }).sum()
}
