mod bulk;
mod commands;
mod endpoints;
mod seams;
mod staff;
mod support;
mod takedowns;

use crate::harness::{Account, Client, Pds, Request, Value, json, pluck};

fn get(client: &Client, method: &str, params: &[(&str, &str)]) -> Request {
    client.query(&format!("com.atproto.admin.{method}"), params)
}

fn post(client: &Client, method: &str, input: Value) -> Request {
    client.procedure(&format!("com.atproto.admin.{method}"), input)
}

fn repo_ref(account: &Account) -> Value {
    json!({ "$type": "com.atproto.admin.defs#repoRef", "did": account.did })
}

fn take_down(client: &Client, subject: &Value, applied: bool) -> Request {
    post(
        client,
        "updateSubjectStatus",
        json!({ "subject": subject, "takedown": { "applied": applied, "ref": "case-1" } }),
    )
}

fn history(pds: &Pds, account: &Account, field: &str) -> Vec<Value> {
    pluck(&pds.cli(&["moderation", "history", "--did", &account.did]).ok()["entries"], field)
}

fn status(pds: &Pds, account: &Account) -> Value {
    pds.query("com.atproto.sync.getRepoStatus", &[("did", &account.did)]).ok()["status"].take()
}
