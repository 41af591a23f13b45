mod directory;
mod handles;
mod hostname;
pub mod journal;
mod operations;
mod outbound;
mod refresh;
mod resolution;
mod service_tokens;
pub mod stage;

use crate::harness::{Account, Client, Firehose, Request, Value, json};

fn update_handle(account: &Account, handle: &str) -> Request {
    account.procedure("com.atproto.identity.updateHandle", json!({"handle": handle}))
}

fn resolve_handle(client: &Client, handle: &str) -> Request {
    client.query("com.atproto.identity.resolveHandle", &[("handle", handle)])
}

fn handle_of(account: &Account) -> Value {
    account.query("com.atproto.server.getSession", &[]).ok()["handle"].clone()
}

/// The bodies of the `#identity` events so far. A commit of `marker` shows where they end.
fn announcements(firehose: &mut Firehose, marker: &Account) -> Vec<Value> {
    let rev = marker.create(crate::harness::post("marker")).ok()["commit"]["rev"].clone();
    let frames = std::iter::repeat_with(|| firehose.next_frame()).take_while(|frame| frame.body["rev"] != rev);
    frames.filter(|frame| frame.kind == "#identity").map(|frame| frame.body).collect()
}

fn announced_handles(firehose: &mut Firehose, marker: &Account) -> Vec<Value> {
    announcements(firehose, marker).iter().map(|body| body["handle"].clone()).collect()
}
