//! Signing up, signing in, and the rest of an account's life.

mod admission;
mod app_passwords;
pub mod archive;
mod email;
mod invites;
mod lifecycle;
mod lock_out;
mod mail;
mod preferences;
mod scale;
mod security_mail;
mod service_auth;
mod sessions;
mod signup;

use data_encoding::BASE64URL_NOPAD;

use crate::harness::{Account, Client, Pds, Request, Value, json, text};

const WRONG_CODE: &str = "AAAAA-AAAAA";

/// A procedure of `com.atproto.server`.
fn call(client: &Client, method: &str, input: Value) -> Request {
    client.procedure(&format!("com.atproto.server.{method}"), input)
}

/// A query of `com.atproto.server`.
fn ask(client: &Client, method: &str) -> Request {
    client.query(&format!("com.atproto.server.{method}"), &[])
}

fn refresh(server: &Client, account: &Account) -> Request {
    call(server, "refreshSession", Value::Null).bearer(&account.refresh)
}

/// A session of a new app password.
#[track_caller]
fn app_session(owner: &Account, name: &str, privileged: bool) -> Account {
    let made = call(owner, "createAppPassword", json!({ "name": name, "privileged": privileged })).ok();
    owner.sign_in(&owner.handle, &text(&made["password"]))
}

#[track_caller]
fn take_down(pds: &Pds, account: &Account, applied: bool) {
    let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": account.did });
    let input = json!({ "subject": subject, "takedown": { "applied": applied } });
    pds.admin().procedure("com.atproto.admin.updateSubjectStatus", input).ok();
}

fn claims(token: &str) -> Value {
    serde_json::from_slice(&BASE64URL_NOPAD.decode(token.split('.').nth(1).unwrap().as_bytes()).unwrap()).unwrap()
}

/// Sends the requests at once, and gives their statuses, sorted.
fn race(requests: impl Iterator<Item = Request>) -> Vec<u16> {
    let threads: Vec<_> = requests.map(|request| std::thread::spawn(move || request.send().status)).collect();
    let mut statuses: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    statuses.sort();
    statuses
}
