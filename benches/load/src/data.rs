//! The accounts and posts that workloads act on.

use std::time::{SystemTime, UNIX_EPOCH};

use codec::{Cid, Tid, car, cbor};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Result;
use crate::http::{Host, JSON, end_head, text};
use crate::measure::exchange;
use crate::records::{CREATED_AT, post_text};
pub use crate::records::{LARGE_POSTS, PASSWORD, POST, SMALL_ACCOUNTS, SMALL_POSTS, post_key, write_post};

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub did: String,
    pub posts: usize,
    /// The `authorization` line.
    #[serde(default, skip_serializing)]
    pub auth: String,
}

impl Account {
    pub async fn sign_up(host: &Host, domain: &str) -> Result<Self> {
        let session = host.fetch(&sign_up_request(host, domain)).await?.json("createAccount")?;
        Ok(Self { did: text(&session, "did")?, posts: 0, auth: authorization(&session)? })
    }

    pub async fn sign_in(&mut self, host: &Host) -> Result<()> {
        self.auth = authorization(&host.fetch(&self.sign_in_request(host)).await?.json("createSession")?)?;
        Ok(())
    }

    pub fn sign_in_request(&self, host: &Host) -> Vec<u8> {
        let input = json!({ "identifier": self.did, "password": PASSWORD });
        host.post("/xrpc/com.atproto.server.createSession", "", JSON, input.to_string().as_bytes())
    }
}

pub fn sign_up_request(host: &Host, domain: &str) -> Vec<u8> {
    // Digits, so that no filter of words objects.
    let name = format!("load{}", fastrand::u64(..10_000_000_000_000));
    let input = json!({ "handle": name.clone() + domain, "email": name + "@example.com", "password": PASSWORD });
    host.post("/xrpc/com.atproto.server.createAccount", "", JSON, input.to_string().as_bytes())
}

fn authorization(session: &serde_json::Value) -> Result<String> {
    Ok(format!("authorization: Bearer {}\r\n", text(session, "accessJwt")?))
}

/// The small accounts, and last the large one.
pub async fn seed(host: &Host, domain: &str) -> Result<Vec<Account>> {
    let mut accounts = Vec::new();
    for posts in [SMALL_POSTS; SMALL_ACCOUNTS].into_iter().chain([LARGE_POSTS]) {
        let account = Account { posts, ..Account::sign_up(host, domain).await? };
        let archive = Archive::of(posts)?;
        exchange(&mut host.connect().await?, &archive.import(host, &account), &archive.blocks, None).await??;
        // An empty batch puts the server's own signature on the imported tree.
        host.procedure("com.atproto.repo.applyWrites", &account.auth, &json!({ "repo": account.did, "writes": [] }))
            .await?;
        accounts.push(account);
    }
    Ok(accounts)
}

pub fn now() -> Tid {
    Tid::new(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64, 0)
}

/// A repository of posts, which lacks only its commit.
pub struct Archive {
    root: Cid,
    pub blocks: Vec<u8>,
}

impl Archive {
    pub fn of(posts: usize) -> Result<Self> {
        let (mut blocks, mut records, mut record) = (Vec::new(), Vec::new(), Vec::new());
        let mut tree = mst::Builder::new(|_, cid: &Cid, node: &[u8]| car::write_block(&mut blocks, cid, node));
        for n in 0..posts {
            record.clear();
            let mut fields = cbor::Writer::new(&mut record);
            fields.map(3).text("text").text(post_text()).text("$type").text(POST).text("createdAt").text(CREATED_AT);
            let cid = Cid::of_cbor(&record);
            car::write_block(&mut records, &cid, &record);
            tree.push(&format!("{POST}/{}", post_key(n)), cid)?;
        }
        let root = tree.finish()?.root();
        blocks.extend(records);
        Ok(Self { root, blocks })
    }

    /// An `importRepo` request, to be followed by `blocks`. The signature is a former host's, which the new host has no
    /// key to check, so it is filler.
    pub fn import(&self, host: &Host, account: &Account) -> Vec<u8> {
        let (mut commit, mut opening) = (Vec::new(), Vec::new());
        let mut fields = cbor::Writer::new(&mut commit);
        fields.map(6).text("did").text(&account.did).text("rev").text(&now().to_string()).text("sig").bytes(&[1; 64]);
        fields.text("data").link(&self.root).text("prev").null().text("version").int(3);
        let cid = Cid::of_cbor(&commit);
        car::write_header(&mut opening, Some(&cid));
        car::write_block(&mut opening, &cid, &commit);
        let mut request =
            host.post_head("/xrpc/com.atproto.repo.importRepo", &account.auth, "application/vnd.ipld.car");
        end_head(&mut request, opening.len() + self.blocks.len());
        request.extend(opening);
        request
    }
}
