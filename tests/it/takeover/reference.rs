//! The real `@atproto/pds`, on the port at which Atoll then takes its place.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use rusqlite::Connection;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::{
    harness::*,
    oauth::stage::{OauthApp, Tokens},
};

pub struct Reference {
    process: Process,
    folder: TempDir,
    port: u16,
}

impl Reference {
    /// `directory` is the PLC directory. Without other `settings`, blobs are on disk.
    pub fn start(successor: &Pds, directory: &Pds, settings: &[(&str, &str)]) -> Self {
        let (folder, port, key) = (scratch(), successor.port.to_string(), "5a".repeat(32));
        let (data, plc) = (folder.path().join("running"), directory.plc_url());
        let (data_text, blocks) = (data.display().to_string(), data.join("blocks").display().to_string());
        let mut variables = BTreeMap::from([
            ("PDS_HOSTNAME", "localhost"),
            ("PDS_PORT", &port),
            ("PDS_DEV_MODE", "true"),
            ("PDS_DATA_DIRECTORY", &data_text),
            ("PDS_BLOBSTORE_DISK_LOCATION", &blocks),
            ("PDS_DID_PLC_URL", &plc),
            // Preferences need an AppView, though it is never asked.
            ("PDS_BSKY_APP_VIEW_URL", &plc),
            ("PDS_BSKY_APP_VIEW_DID", "did:web:appview.test"),
            ("PDS_INVITE_REQUIRED", "false"),
            ("PDS_ADMIN_PASSWORD", ADMIN_PASSWORD),
            ("PDS_JWT_SECRET", "0f1e2d3c4b5a69788796a5b4c3d2e1f0"),
            ("PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX", &key),
        ]);
        variables.extend(settings.iter().copied());
        variables.retain(|_, value| !value.is_empty());
        fs::create_dir(&data).unwrap();
        let lines: Vec<_> = variables.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
        fs::write(data.join("pds.env"), lines.concat()).unwrap();

        Self { process: Self::spawn(&data, successor.port), folder, port: successor.port }
    }

    fn spawn(data: &Path, port: u16) -> Process {
        let cache =
            env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
        let installed = env::var_os("ATOLL_TEST_REFERENCE").map_or(cache.join("atoll/reference"), PathBuf::from);
        let mut node = Command::new("node");
        node.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        node.arg(installed.join("start.mjs")).envs(atoll::base::config::env_file::read(&data.join("pds.env")).unwrap());
        let mut process = Process::spawn(node);
        process.wait_for_port(port);
        process
    }

    pub fn stop(&mut self) {
        self.process.signal(Signal::TERM);
        self.process.wait();
    }

    pub fn resume(&mut self) {
        self.process = Self::spawn(&self.data(), self.port);
    }

    /// Leaves its write-ahead logs as they are, and moves its folder, as a container's volume has another path outside.
    pub fn kill(&mut self) {
        self.process.signal(Signal::KILL);
        self.process.wait();
        fs::rename(self.data(), self.folder.path().join("moved #1?")).unwrap();
    }

    pub fn data(&self) -> PathBuf {
        fs::read_dir(&self.folder).unwrap().next().unwrap().unwrap().path()
    }

    pub fn sqlite(&self, file: impl AsRef<Path>) -> Connection {
        Connection::open(self.data().join(file)).unwrap()
    }

    pub fn store(&self, did: &str) -> Connection {
        self.sqlite(format!("actors/{:02x}/{did}/store.sqlite", protocol::crypto::sha256(did.as_bytes())[0]))
    }

    pub fn import(&self, pds: &Pds, flags: &[&str]) -> Command {
        let mut command = pds.command(&["import", "reference"]);
        command.arg("--from").arg(self.data()).arg("--pds-env").arg(self.data().join("pds.env")).args(flags);
        command
    }
}

/// Signs in and consents as the scripts of the reference's pages do.
pub fn grant(app: &OauthApp, account: &Account) -> Tokens {
    let page = app.link(app.push(json!({})));
    let csrf = "0123456789abcdef01234567";
    let mut cookies = BTreeMap::from([("csrf-token".to_owned(), csrf.to_owned())]);
    let mut send = |request: Request| {
        let cookie: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request = request.header("user-agent", "Mozilla/5.0").header("sec-fetch-site", "same-origin");
        let response = request.header("cookie", cookie.join("; ")).send().expect(200);
        for cookie in response.headers.get_all("set-cookie") {
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            cookies.insert(name.to_owned(), value.to_owned());
        }
        response
    };
    send(app.server.get(&page).header("sec-fetch-mode", "navigate").header("sec-fetch-dest", "document"));
    let mut call = |name: &str, input: Value| {
        let request = app.server.post(&format!("/@atproto/oauth-provider/~api/{name}")).json(input);
        let request = request.header("sec-fetch-mode", "same-origin").header("x-csrf-token", csrf);
        send(request.header("origin", &app.issuer).header("referer", format!("{}{page}", app.issuer))).json()
    };
    call("sign-in", json!({ "locale": "en", "username": account.handle, "password": PASSWORD, "remember": true }));
    let back = url::Url::parse(&text(&call("consent", json!({ "did": account.did }))["url"])).unwrap();
    app.exchange(&back.query_pairs().find(|(name, _)| name == "code").unwrap().1).into()
}

/// Uploads a blob and cites it in a record. Returns its CID.
pub fn attach(account: &Account, bytes: &[u8]) -> String {
    let blob = account.upload("application/x-test", bytes).ok()["blob"].clone();
    account.create(json!({ "$type": "com.example.note", "file": blob })).ok();
    text(&blob["ref"]["$link"])
}

pub fn get_blob(account: &Account, cid: &str) -> Request {
    Client::new(&account.url).query("com.atproto.sync.getBlob", &[("did", &account.did), ("cid", cid)])
}

pub fn take_down(pds: &Pds, subject: Value, applied: bool) {
    let input = json!({ "subject": subject, "takedown": { "applied": applied, "ref": "case 7" } });
    pds.admin().procedure("com.atproto.admin.updateSubjectStatus", input).ok();
}

pub fn blob_subject(account: &Account, cid: &str) -> Value {
    json!({ "$type": "com.atproto.admin.defs#repoBlobRef", "did": account.did, "cid": cid })
}
