//! The two servers, with the same accounts on each, and what they answer.

use std::collections::{BTreeMap, BTreeSet};

use atoll::base::runtime::unix_seconds;

use super::{Case, odd::plain};
use crate::{
    harness::*,
    identity::stage::Plc,
    takeover::reference::{Reference, attach},
};

#[derive(PartialEq)]
pub struct Outcome {
    /// With the name of the error, if there is one.
    pub status: String,
    /// The path and type of each value in a JSON body, or else the body's media type.
    pub shape: BTreeSet<String>,
}

pub struct Sides {
    sides: [Side; 2],
    sent: usize,
    pds: Pds,
    reference: Reference,
    _services: (Plc, Mock),
}

impl Sides {
    pub fn start() -> Self {
        let (plc, service) = (Plc::start(), Mock::start(|_| Reply::status(404)));
        let (did, url) = (format!("did:web:localhost%3A{}", service.port), service.url.clone());
        let name = format!("{did}#bsky_appview");
        let document = json!({ "id": did, "service": [{ "id": name, "type": "Example", "serviceEndpoint": url }] });
        service.answer(move |request| answer(request, &document));

        let place = plc.pds().stopped();
        let settings = [
            ("PDS_BSKY_APP_VIEW_URL", &*url),
            ("PDS_BSKY_APP_VIEW_DID", &did),
            ("PDS_REPORT_SERVICE_URL", &url),
            ("PDS_REPORT_SERVICE_DID", &did),
        ];
        let reference = Reference::start(&place, &place, &settings);
        let pds = plc.pds().env("ATOLL_APPVIEW_PROXY", &name).env("ATOLL_REPORT_SERVICE_PROXY", &name).start();
        let stranger = plc.stranger("stranger.test").0;
        let sides = [&pds, &place].map(|server| Side::furnish(server, [("service", &did), ("stranger", &stranger)]));
        Self { sides, sent: 0, pds, reference, _services: (plc, service) }
    }

    /// Atoll's outcome, then the reference's.
    pub fn send(&mut self, case: &Case) -> [Outcome; 2] {
        self.sent += 1;
        std::thread::scope(|scope| {
            let sent = self.sent;
            self.sides.each_ref().map(|side| scope.spawn(move || side.send(case, sent))).map(|run| run.join().unwrap())
        })
    }

    /// Sends a request that mails Dave a code, and keeps that as `{code}`.
    pub fn fetch_code(&mut self, case: &Case) {
        let [ours, theirs] = &mut self.sides;
        let code = self.pds.mailed_code("dave@example.com", ours.request(case, 0));
        ours.names.insert("code", code);
        theirs.request(case, 0).ok();
        let newest = "SELECT token FROM email_token ORDER BY requestedAt DESC";
        theirs
            .names
            .insert("code", self.reference.sqlite("account.sqlite").query_row(newest, [], |row| row.get(0)).unwrap());
    }
}

/// The AppView, which also takes reports and push tokens.
fn answer(request: &Received, document: &Value) -> Reply {
    let did = &document["id"];
    match request.path.rsplit('.').next().unwrap() {
        "json" => Reply::json(200, document.clone()),
        "getRecord" if request.param("collection").is_some_and(|name| name == "app.bsky.feed.generator") => {
            let uri = format!("at://{}/app.bsky.feed.generator/cats", text(did));
            Reply::json(200, json!({ "uri": uri, "value": { "did": did } }))
        }
        "getRecord" => Reply::json(400, json!({ "error": "RecordNotFound" })),
        "resolveHandle" => Reply::json(400, json!({ "error": "InvalidRequest" })),
        "registerPush" | "unregisterPush" => Reply::status(200),
        "createReport" => {
            let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": did });
            let (reason, time) = ("com.atproto.moderation.defs#reasonSpam", "2025-01-01T00:00:00.000Z");
            let report =
                json!({ "id": 1, "reasonType": reason, "subject": subject, "reportedBy": did, "createdAt": time });
            Reply::json(200, report)
        }
        _ => Reply::json(200, json!({ "feed": [] })),
    }
}

struct Side {
    callers: BTreeMap<&'static str, Client>,
    names: BTreeMap<&'static str, String>,
}

impl Side {
    fn furnish(server: &Client, shared: [(&'static str, &String); 2]) -> Self {
        let (mut callers, mut names) = (BTreeMap::new(), BTreeMap::from(shared.map(|(name, did)| (name, did.clone()))));
        let [alice, _, _, idle, banned] = ["alice", "bob", "dave", "idle", "banned"].map(|name| {
            let account = server.sign_up(&format!("{name}.test"));
            names.insert(name, account.did.clone());
            callers.insert(name, Client::clone(&account));
            account
        });
        let admin = server.with_basic("admin", ADMIN_PASSWORD);
        idle.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
        let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": banned.did });
        let takedown = json!({ "subject": subject, "takedown": { "applied": true } });
        admin.procedure("com.atproto.admin.updateSubjectStatus", takedown).ok();
        let appeal = server.sign_in_request("banned.test", PASSWORD).with("allowTakendown", true).ok();
        let app = alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "app" })).ok();
        callers.extend([
            ("nobody", server.clone()),
            ("app", server.with_token(&server.sign_in("alice.test", &text(&app["password"])).access)),
            ("banned", server.with_token(&text(&appeal["accessJwt"]))),
            ("refresh", server.with_token(&server.sign_in("alice.test", PASSWORD).refresh)),
            ("garbage", server.with_token("garbage")),
            ("admin", admin),
            ("impostor", server.with_basic("admin", "a guess")),
        ]);
        let note = alice.put("first", json!({ "$type": "com.example.note" })).ok();
        names.extend([
            ("cid", text(&note["cid"])),
            ("rev", text(&note["commit"]["rev"])),
            ("blob", attach(&alice, b"attached")),
            ("other", OTHER_CID.into()),
            ("password", PASSWORD.into()),
        ]);
        Self { callers, names }
    }

    /// `{fresh}` is new in each request, and `"{soon}"` is a time.
    fn fill(&self, value: &Value, serial: usize) -> Value {
        let json = value.to_string().replace("{fresh}", &format!("fresh{serial}"));
        let json = json.replace("\"{soon}\"", &(unix_seconds() + 1800).to_string());
        let json = self.names.iter().fold(json, |json, (name, value)| json.replace(&format!("{{{name}}}"), value));
        serde_json::from_str(&json).unwrap()
    }

    fn input(&self, case: &Case, serial: usize) -> Value {
        let mut input = self.fill(&case.input, serial);
        if let Some((pointer, change)) = &case.change {
            change.apply(&mut input, pointer);
        }
        self.fill(&input, serial)
    }

    fn request(&self, case: &Case, serial: usize) -> Request {
        let (caller, input) = (&self.callers[&*case.caller], self.input(case, serial));
        let path = format!("/xrpc/{}", case.nsid);
        match &input {
            _ if case.is_query => caller.get(&format!("{path}?{}", query_string(&input))),
            Value::Null => caller.post(&path),
            Value::Array(upload) if upload[1] == "{repository}" => {
                let export = caller.query("com.atproto.sync.getRepo", &[("did", &self.names["alice"])]);
                caller.post(&path).body(&text(&upload[0]), export.send().body)
            }
            Value::Array(upload) => caller.post(&path).body(&text(&upload[0]), text(&upload[1])),
            _ => caller.post(&path).body(case.content_type, input.to_string()),
        }
    }

    fn send(&self, case: &Case, serial: usize) -> Outcome {
        if case.nsid.ends_with("subscribeRepos") {
            return match self.callers[&*case.caller].try_subscribe(&query_string(&self.input(case, serial))) {
                Ok(mut firehose) => {
                    let Frame { kind, body, .. } = firehose.next_frame();
                    Outcome::of(&kind, &body)
                }
                Err(status) => Outcome::of(&status.to_string(), &Value::Null),
            };
        }
        let response = self.request(case, serial).send();
        let kind = response.header("content-type").unwrap_or("nothing").split(';').next().unwrap();
        if kind == "application/json" {
            return Outcome::of(&response.status.to_string(), &response.json());
        }
        Outcome { status: response.status.to_string(), shape: [kind.to_owned()].into() }
    }
}

fn query_string(input: &Value) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in input.as_object().into_iter().flatten() {
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            query.append_pair(name, &plain(value));
        }
    }
    query.finish()
}

impl Outcome {
    fn of(status: &str, body: &Value) -> Self {
        match body["error"].as_str() {
            Some(error) => Self { status: format!("{status} {error}"), shape: BTreeSet::new() },
            None => Self { status: status.to_owned(), shape: shape("", body) },
        }
    }
}

fn shape(path: &str, value: &Value) -> BTreeSet<String> {
    let (kind, below) = match value {
        // These hold what a client has stored, and a DID document is the directory's.
        Value::Object(_) if path.ends_with(".value") || path.ends_with(".didDoc") => ("object", Vec::new()),
        Value::Object(members) => {
            ("object", members.iter().map(|(name, one)| (format!("{path}.{name}"), one)).collect())
        }
        Value::Array(items) => ("array", items.iter().map(|item| (format!("{path}[]"), item)).collect()),
        Value::String(_) => ("string", Vec::new()),
        Value::Number(_) => ("number", Vec::new()),
        Value::Bool(_) => ("boolean", Vec::new()),
        Value::Null => ("null", Vec::new()),
    };
    below.iter().flat_map(|(path, value)| shape(path, value)).chain([format!("{path}:{kind}")]).collect()
}
