//! Reading repositories, as records and through the sync endpoints.

mod access;
mod exports;
mod records;
mod sync;

use crate::harness::{Account, Car, Client, Request, Value, json};

const NOTE: &str = "com.example.note";
const NOBODY: &str = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa";

fn note(text: &str) -> Value {
    json!({ "$type": NOTE, "text": text })
}

/// Creates a note under each key, whose text is the key and then `padding` bytes.
fn fill(account: &Account, keys: impl IntoIterator<Item = String>, padding: usize) {
    let create = |rkey: String| {
        let value = note(&(rkey.clone() + &"x".repeat(padding)));
        json!({ "$type": "com.atproto.repo.applyWrites#create", "collection": NOTE, "rkey": rkey, "value": value })
    };
    let writes: Vec<_> = keys.into_iter().map(create).collect();
    for batch in writes.chunks((900_000 / (padding + 200)).clamp(1, 200)) {
        account.apply_writes(batch).ok();
    }
}

fn keys(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("k{number}"))
}

fn sync(client: &Client, method: &str, did: &str) -> Request {
    client.query(&format!("com.atproto.sync.{method}"), &[("did", did)])
}

fn get_record(client: &Client, repo: &str, rkey: &str) -> Request {
    client.query("com.atproto.repo.getRecord", &[("repo", repo), ("collection", NOTE), ("rkey", rkey)])
}

fn list_records(client: &Client, repo: &str) -> Request {
    client.query("com.atproto.repo.listRecords", &[("repo", repo), ("collection", NOTE)])
}

fn proof(client: &Client, did: &str, rkey: &str) -> Request {
    sync(client, "getRecord", did).param("collection", NOTE).param("rkey", rkey)
}

fn get_blocks(client: &Client, did: &str, cids: impl IntoIterator<Item = impl ToString>) -> Request {
    cids.into_iter().fold(sync(client, "getBlocks", did), |request, cid| request.param("cids", cid))
}

#[track_caller]
fn car(request: Request) -> Car {
    let response = request.send().expect(200);
    assert_eq!(response.header("content-type"), Some("application/vnd.ipld.car"));
    Car::parse(&response.body)
}

/// The items of each page that has any, following the cursor to its end.
#[track_caller]
fn pages(first: &Request, field: &str) -> Vec<Vec<Value>> {
    let mut pages = Vec::new();
    let mut page = first.ok();
    while let Some(cursor) = page["cursor"].as_str() {
        pages.push(page[field].as_array().unwrap().clone());
        page = first.clone().param("cursor", cursor).ok();
    }
    assert_eq!(page[field], json!([]));
    pages
}
