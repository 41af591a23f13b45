//! A signed-in account. It is also a `Client` that sends its access token.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{Car, Client, Export, Key, Request, text};

pub const PASSWORD: &str = "correct horse battery staple";
pub const POST: &str = "app.bsky.feed.post";

pub fn post(text: &str) -> Value {
    json!({ "$type": POST, "text": text, "createdAt": "2025-01-01T00:00:00.000Z" })
}

impl Client {
    /// Creates an account with `PASSWORD` and the address `LABEL@example.com`.
    #[track_caller]
    pub fn sign_up(&self, handle: &str) -> Account {
        Account::from_session(self, &self.sign_up_request(handle).ok())
    }

    pub fn sign_up_request(&self, handle: &str) -> Request {
        let input = json!({ "handle": handle, "email": email_of(handle), "password": PASSWORD });
        self.procedure("com.atproto.server.createAccount", input)
    }

    #[track_caller]
    pub fn sign_in(&self, identifier: &str, password: &str) -> Account {
        Account::from_session(self, &self.sign_in_request(identifier, password).ok())
    }

    pub fn sign_in_request(&self, identifier: &str, password: &str) -> Request {
        self.procedure("com.atproto.server.createSession", json!({ "identifier": identifier, "password": password }))
    }
}

fn email_of(handle: &str) -> String {
    format!("{}@example.com", handle.split('.').next().unwrap())
}

#[derive(Clone, Debug)]
pub struct Account {
    pub did: String,
    pub handle: String,
    pub email: String,
    pub access: String,
    pub refresh: String,
    client: Client,
}

impl Account {
    /// From the output of `createAccount`, `createSession` or `refreshSession`.
    #[track_caller]
    pub fn from_session(server: &Client, session: &Value) -> Self {
        let (handle, access) = (text(&session["handle"]), text(&session["accessJwt"]));
        Self {
            did: text(&session["did"]),
            email: session["email"].as_str().map_or_else(|| email_of(&handle), str::to_owned),
            refresh: text(&session["refreshJwt"]),
            client: server.with_token(&access),
            handle,
            access,
        }
    }

    /// The same session, at another node.
    pub fn at(&self, server: &Client) -> Self {
        Self { client: server.with_token(&self.access), ..self.clone() }
    }

    /// `createRecord`, in the collection that the record's `$type` names.
    pub fn create(&self, record: Value) -> Request {
        self.write("createRecord", json!({ "collection": record["$type"], "record": record }))
    }

    pub fn put(&self, rkey: &str, record: Value) -> Request {
        self.write("putRecord", json!({ "collection": record["$type"], "rkey": rkey, "record": record }))
    }

    pub fn delete(&self, collection: &str, rkey: &str) -> Request {
        self.write("deleteRecord", json!({ "collection": collection, "rkey": rkey }))
    }

    pub fn apply_writes(&self, writes: impl serde::Serialize) -> Request {
        self.write("applyWrites", json!({ "writes": writes }))
    }

    pub fn get_record(&self, collection: &str, rkey: &str) -> Request {
        self.query("com.atproto.repo.getRecord", &[("repo", &self.did), ("collection", collection), ("rkey", rkey)])
    }

    pub fn upload(&self, content_type: &str, bytes: impl Into<Vec<u8>>) -> Request {
        self.post("/xrpc/com.atproto.repo.uploadBlob").body(content_type, bytes)
    }

    /// The CID of the latest commit.
    #[track_caller]
    pub fn head(&self) -> String {
        text(&self.query("com.atproto.sync.getLatestCommit", &[("did", &self.did)]).ok()["cid"])
    }

    /// The signing key in the account's DID document.
    #[track_caller]
    pub fn key(&self) -> Key {
        Key::of_document(&self.query("com.atproto.repo.describeRepo", &[("repo", &self.did)]).ok()["didDoc"])
    }

    /// The whole repository, with its signature, hashes and tree verified.
    #[track_caller]
    pub fn export(&self) -> Export {
        let car = self.query("com.atproto.sync.getRepo", &[("did", &self.did)]).bytes();
        let export = Export::verify(Car::parse(&car), &self.key());
        assert_eq!(export.commit.did, self.did);
        export
    }

    fn write(&self, method: &str, input: Value) -> Request {
        self.procedure(&format!("com.atproto.repo.{method}"), input).with("repo", &self.did)
    }
}

impl Deref for Account {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
