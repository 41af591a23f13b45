//! A client that writes at random through both nodes, and notes what it asked and what it was told.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IteratorRandom};

use super::trial::{Trial, write_rate};
use crate::{
    blobs::{NOTE, content},
    harness::{Account, Car, Key, Request, Response, Value, json, text},
    repos::{self, import},
};

/// The field in which each record names the attempt that wrote it.
pub const MARK: &str = "writtenBy";

pub struct Repo {
    pub account: Account,
    pub key: Key,
    hearsay: Mutex<Hearsay>,
}

/// The CIDs that a repository's writers last heard of. Those that are out of date make swaps that must fail.
#[derive(Default)]
struct Hearsay {
    head: Option<String>,
    records: BTreeMap<String, String>,
}

impl Repo {
    pub fn new(account: Account) -> Self {
        Self { key: account.key(), account, hearsay: Mutex::default() }
    }
}

#[derive(Debug, Default)]
pub struct Attempt {
    pub mark: String,
    pub did: String,
    /// Events up to this number were there before it.
    pub after: i64,
    pub intent: Intent,
    pub outcome: Outcome,
}

#[derive(Debug, Default)]
pub struct Intent {
    /// Record keys, and whether each is written or deleted. An empty key is for the server to choose.
    pub changes: Vec<(String, bool)>,
    pub swap_commit: Option<String>,
    pub swap_record: Option<String>,
    /// An import's tree root, and the CIDs of its records by path.
    pub archive: Option<(String, BTreeMap<String, String>)>,
}

#[derive(Debug, Default, PartialEq)]
pub enum Outcome {
    /// With the CID of the commit, if the reply names one.
    Acknowledged(Option<String>),
    Refused,
    #[default]
    Unknown,
}

pub struct Writer<'a> {
    trial: &'a Trial,
    repo: &'a Repo,
    number: usize,
    count: u32,
    random: StdRng,
}

impl<'a> Writer<'a> {
    pub fn new(trial: &'a Trial, repo: &'a Repo, number: usize) -> Self {
        Self { trial, repo, number, count: 0, random: StdRng::seed_from_u64(trial.seed << 8 | number as u64) }
    }

    pub fn write(&mut self) {
        let (account, record) = self.begin();
        let (head, known) = {
            let Hearsay { head, records } = &*self.repo.hearsay.lock();
            (head.clone(), records.iter().choose(&mut self.random).map(|(rkey, cid)| (rkey.clone(), cid.clone())))
        };
        let common = format!("k{}", self.random.random_range(0..24));
        let one = |rkey: &str, written| Intent { changes: vec![(rkey.to_owned(), written)], ..Intent::default() };
        let (request, intent) = match (self.random.random_range(0..100), known) {
            (0..2, _) => self.import(&account, &record),
            (2..14, _) => {
                self.publish(&account, record, &common);
                return;
            }
            (14..24, known) => self.batch(&account, &record, known.map(|(rkey, _)| rkey)),
            (24..34, _) => {
                let request = account.put(&common, record).with("swapCommit", &head);
                (request, Intent { swap_commit: head, ..one(&common, true) })
            }
            (34..44, Some((rkey, cid))) => {
                let request = account.put(&rkey, record).with("swapRecord", &cid);
                (request, Intent { swap_record: Some(cid), ..one(&rkey, true) })
            }
            (44..52, Some((rkey, cid))) => {
                let request = account.delete(NOTE, &rkey).with("swapRecord", &cid);
                (request, Intent { swap_record: Some(cid), ..one(&rkey, false) })
            }
            (52..62, Some((rkey, _))) => (account.delete(NOTE, &rkey), one(&rkey, false)),
            (62..80, _) => (account.put(&common, record), one(&common, true)),
            _ => (account.create(record), one("", true)),
        };
        self.attempt(&request, intent, "InvalidSwap");
    }

    /// The cheapest write, for load. Each writer has a few keys of its own, so that the repository stays small.
    pub fn put(&mut self) {
        let (account, record) = self.begin();
        let rkey = format!("s{}-{}", self.number, self.count % 4);
        let request = account.put(&rkey, record);
        self.attempt(&request, Intent { changes: vec![(rkey, true)], ..Intent::default() }, "");
    }

    /// A last write, with a blob. Once it is acknowledged, no earlier one can still commit: its head is gone.
    pub fn conclude(&mut self) -> bool {
        let (account, record) = self.begin();
        self.publish(&account, record, "last")
    }

    fn begin(&mut self) -> (Account, Value) {
        self.count += 1;
        let account = self.repo.account.at(&self.trial.nodes[self.random.random_range(0..2)]);
        (account, json!({ "$type": NOTE, MARK: self.mark() }))
    }

    fn mark(&self) -> String {
        format!("{}-{}", self.number, self.count)
    }

    fn batch(&mut self, account: &Account, record: &Value, known: Option<String>) -> (Request, Intent) {
        let fresh = (0..self.random.random_range(2..8)).map(|n| (format!("{}-{n}", self.mark()), true));
        let mut changes: Vec<_> = fresh.collect();
        let mut writes: Vec<_> = changes.iter().map(|(rkey, _)| repos::write("create", rkey, record.clone())).collect();
        if let Some(rkey) = known {
            let written = self.random.random();
            writes.push(if written { repos::write("update", &rkey, record.clone()) } else { repos::delete(&rkey) });
            changes.push((rkey, written));
        }
        (account.apply_writes(writes), Intent { changes, ..Intent::default() })
    }

    fn import(&mut self, account: &Account, record: &Value) -> (Request, Intent) {
        let block = codec::json::to_cbor(&record.to_string()).unwrap();
        let paths = (0..self.random.random_range(1..40)).map(|n| format!("{NOTE}/k{n}"));
        let records: BTreeMap<_, _> = paths.map(|path| (path, block.clone())).collect();
        let archive = import::archive(&import::blocks(&records));
        let car = Car::parse(&archive);
        let cids = records.into_keys().map(|path| (path, car.order[0].to_string())).collect();
        let root = text(&car.json(car.roots[0])["data"]["$link"]);
        (import::import(account, archive), Intent { archive: Some((root, cids)), ..Intent::default() })
    }

    /// Some blobs are uploaded again and again by everyone, so that uploads race with their collection.
    fn publish(&mut self, account: &Account, mut record: Value, rkey: &str) -> bool {
        let is_common = self.random.random_ratio(1, 5);
        let bytes = match is_common {
            true => content(self.random.random_range(0..4), 5000),
            false => [content(0, self.random.random_range(4..20_000)), self.mark().into()].concat(),
        };
        let uploaded = self.send(&account.upload("application/octet-stream", bytes), "");
        let Some(uploaded) = uploaded.filter(|reply| reply.status == 200) else { return false };
        record["file"] = uploaded.json()["blob"].take();
        let intent = Intent { changes: vec![(rkey.to_owned(), true)], ..Intent::default() };
        // Another writer may cite a common blob and let it go first.
        self.attempt(&account.put(rkey, record), intent, if is_common { "BlobNotFound" } else { "" })
    }

    /// Returns whether it was acknowledged.
    fn attempt(&mut self, request: &Request, intent: Intent, fair_refusal: &str) -> bool {
        let after = self.trial.seen_by_all();
        let outcome = match self.send(request, fair_refusal) {
            Some(reply) if reply.status == 200 => self.acknowledged(&intent, &reply.ok()),
            Some(reply) if reply.status < 500 => Outcome::Refused,
            _ => Outcome::Unknown,
        };
        let is_acknowledged = matches!(outcome, Outcome::Acknowledged(_));
        self.trial.note(Attempt { mark: self.mark(), did: self.repo.account.did.clone(), after, intent, outcome });
        is_acknowledged
    }

    fn acknowledged(&mut self, intent: &Intent, reply: &Value) -> Outcome {
        let commit = reply["commit"]["cid"].as_str().map(str::to_owned);
        let mut hearsay = self.repo.hearsay.lock();
        hearsay.head.clone_from(&commit);
        if intent.archive.is_some() {
            hearsay.records.clear();
        }
        hearsay.records.retain(|rkey, _| !intent.changes.iter().any(|(changed, _)| changed == rkey));
        for result in reply["results"].as_array().into_iter().flatten().chain([reply]) {
            if let Some((_, rkey)) = result["uri"].as_str().and_then(|uri| uri.rsplit_once('/')) {
                hearsay.records.insert(rkey.to_owned(), text(&result["cid"]));
            }
        }
        drop(hearsay);
        // Under load, a read after each write would take half of the machine.
        if write_rate() > 0 && !self.count.is_multiple_of(16) {
            return Outcome::Acknowledged(commit);
        }

        let node = &self.trial.nodes[self.random.random_range(0..2)];
        let latest = node.query("com.atproto.sync.getLatestCommit", &[("did", &self.repo.account.did)]);
        let latest = self.send(&latest, "").filter(|latest| latest.status == 200);
        if latest.is_some_and(|latest| latest.json()["rev"].as_str() < reply["commit"]["rev"].as_str()) {
            self.trial.find(format!("{} served a head from before {reply}", node.url));
        }
        Outcome::Acknowledged(commit)
    }

    /// An outage must be answered as one: never with a 500, nor by blaming the client.
    fn send(&self, request: &Request, fair_refusal: &str) -> Option<Response> {
        let reply = if write_rate() > 0 { request.try_send_kept_alive() } else { request.try_send() }.ok()?;
        let is_fair = match reply.status {
            200 => true,
            429 | 503 => reply.header("retry-after").is_some(),
            400..500 if self.trial.is_doomed(&self.repo.account.did) => true,
            400 => reply.json()["error"] == fair_refusal || reply.text().contains("Could not find a record"),
            _ => false,
        };
        if !is_fair {
            self.trial.find(format!("a wrong answer: {reply:?}"));
        }
        Some(reply)
    }
}
