//! The events of Sync 1.1, as they are stored: a frame's body without its sequence number.
//!
//! Keys are written in canonical order, shortest first.

use codec::{Cid, Did, Handle, Tid, car, cbor::Writer};
use jiff::Timestamp;

use crate::{
    base::{db::AccountId, runtime},
    store::account::{Account, status::Status},
};

/// The numbers are stored. SQL names them through `kind_code`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i16)]
pub enum EventKind {
    Commit = 1,
    Sync = 2,
    Identity = 3,
    Account = 4,
    /// An `#account` after which the account's earlier commits must not be served.
    Withdrawal = 5,
}

/// The three arguments of the SQL function `append_events` are arrays of these fields.
#[derive(Clone)]
pub struct Event {
    pub account: AccountId,
    pub kind: EventKind,
    pub body: Vec<u8>,
}

/// What `#account` says of an account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hosting {
    Active,
    Deactivated,
    Takendown,
    Deleted,
}

/// A record's net change: a create has no `prev`, and a delete no `cid`.
pub struct Op<'a> {
    pub path: &'a str,
    pub cid: Option<Cid>,
    pub prev: Option<Cid>,
}

pub struct Commit<'a> {
    pub did: &'a Did,
    pub cid: Cid,
    pub rev: Tid,
    pub time: Timestamp,
    /// The revision and tree root before this commit, unless it is the first.
    pub previous: Option<(Tid, Cid)>,
    pub ops: &'a [Op<'a>],
    /// A CAR of the commit, its records and their proofs.
    pub blocks: &'a [u8],
}

impl Event {
    fn new(account: AccountId, kind: EventKind, capacity: usize, write: impl FnOnce(&mut Writer, &str)) -> Self {
        Self::at(Timestamp::now(), account, kind, capacity, write)
    }

    fn at(
        time: Timestamp,
        account: AccountId,
        kind: EventKind,
        capacity: usize,
        write: impl FnOnce(&mut Writer, &str),
    ) -> Self {
        let mut body = Vec::with_capacity(capacity + 320);
        write(&mut Writer::new(&mut body), &runtime::datetime(time));
        Self { account, kind, body }
    }

    pub fn commit(account: AccountId, commit: &Commit) -> Self {
        Self::at(commit.time, account, EventKind::Commit, commit.blocks.len() + 160 * commit.ops.len(), |body, time| {
            body.map(10 + usize::from(commit.previous.is_some())).text("ops").array(commit.ops.len());
            commit.ops.iter().for_each(|op| op.write(body));
            body.text("rev").text(&commit.rev.text()).text("repo").text(commit.did.as_str());
            body.text("time").text(time).text("blobs").array(0).text("since");
            match commit.previous {
                Some((rev, _)) => body.text(&rev.text()),
                None => body.null(),
            };
            body.text("blocks").bytes(commit.blocks).text("commit").link(&commit.cid);
            body.text("rebase").bool(false).text("tooBig").bool(false);
            if let Some((_, root)) = &commit.previous {
                body.text("prevData").link(root);
            }
        })
    }

    /// `commit` is the signed commit block.
    pub fn sync(account: AccountId, did: &Did, rev: Tid, commit: &[u8]) -> Self {
        let cid = Cid::of_cbor(commit);
        let mut blocks = Vec::new();
        car::write_header(&mut blocks, Some(&cid));
        car::write_block(&mut blocks, &cid, commit);
        Self::new(account, EventKind::Sync, blocks.len(), |body, time| {
            body.map(4).text("did").text(did.as_str()).text("rev").text(&rev.text());
            body.text("time").text(time).text("blocks").bytes(&blocks);
        })
    }

    pub fn identity(account: AccountId, did: &Did, handle: Option<&Handle>) -> Self {
        Self::new(account, EventKind::Identity, 0, |body, time| {
            body.map(2 + usize::from(handle.is_some())).text("did").text(did.as_str()).text("time").text(time);
            if let Some(handle) = handle {
                body.text("handle").text(handle.as_str());
            }
        })
    }

    pub fn account(account: AccountId, did: &Did, hosting: Hosting) -> Self {
        let (kind, status) = match hosting {
            Hosting::Active => (EventKind::Account, None),
            Hosting::Deactivated => (EventKind::Account, Some("deactivated")),
            Hosting::Takendown => (EventKind::Withdrawal, Some("takendown")),
            Hosting::Deleted => (EventKind::Withdrawal, Some("deleted")),
        };
        Self::new(account, kind, 0, |body, time| {
            body.map(3 + usize::from(status.is_some())).text("did").text(did.as_str());
            body.text("time").text(time).text("active").bool(status.is_none());
            if let Some(status) = status {
                body.text("status").text(status);
            }
        })
    }
}

impl Op<'_> {
    fn write(&self, body: &mut Writer) {
        body.map(3 + usize::from(self.prev.is_some())).text("cid").link_or_null(self.cid.as_ref());
        body.text("path").text(self.path);
        if let Some(prev) = &self.prev {
            body.text("prev").link(prev);
        }
        body.text("action").text(match (self.prev, self.cid) {
            (None, _) => "create",
            (Some(_), Some(_)) => "update",
            (Some(_), None) => "delete",
        });
    }
}

impl Account {
    pub fn status_event(&self) -> Event {
        let hosting = match self.status {
            Status::Active => Hosting::Active,
            Status::Pending | Status::Deactivated => Hosting::Deactivated,
            Status::Takendown => Hosting::Takendown,
        };
        Event::account(self.id, &self.did, hosting)
    }

    pub fn identity_event(&self) -> Event {
        Event::identity(self.id, &self.did, Some(&self.handle))
    }
}
