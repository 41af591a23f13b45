//! Signed commits, and the clock that their revisions come from.

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use codec::{Cid, Did, Tid, cbor::Writer};

use crate::{
    crypto::{SigningKey, random},
    db::Row,
    error::{Error, Result},
    runtime::unix_micros,
};

static CLOCK_ID: LazyLock<u16> = LazyLock::new(|| u16::from_le_bytes(random::bytes()));

/// The present, and later than every other TID that this function gave.
pub fn next_tid() -> Tid {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = unix_micros();
    let last = LAST.update(Relaxed, Relaxed, |last| now.max(last + 1));
    Tid::new(now.max(last + 1), *CLOCK_ID)
}

/// A revision rises even if the clock falls, or another node's was ahead.
pub(super) fn rev_after(previous: Tid) -> Tid {
    Tid::new(unix_micros().max(previous.unix_micros() + 1), *CLOCK_ID)
}

/// A revision as its columns hold it.
pub(super) fn stored(rev: Tid) -> i64 {
    u64::from(rev) as i64
}

pub fn rev_at(row: &Row, column: usize) -> Result<Tid> {
    Ok(row.try_get::<_, i64>(column)?.cast_unsigned().into())
}

pub(super) fn cid_at(row: &Row, column: usize) -> Result<Cid> {
    Cid::from_bytes(row.try_get(column)?).map_err(Error::internal)
}

/// The columns `head, rev, root, root_layer` of `repos`.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub cid: Cid,
    pub rev: Tid,
    pub root: Cid,
    pub root_layer: u8,
}

impl Head {
    pub fn from_row(row: &Row, first: usize) -> Result<Self> {
        let (cid, rev, root) = (cid_at(row, first)?, rev_at(row, first + 1)?, cid_at(row, first + 2)?);
        Ok(Self { cid, rev, root, root_layer: row.get::<_, i16>(first + 3) as u8 })
    }

    pub fn tree(&self) -> mst::Tree {
        mst::Tree::stored(self.root, self.root_layer)
    }
}

pub(super) struct Signed {
    pub head: Head,
    pub block: Vec<u8>,
}

impl Signed {
    pub fn new(did: &Did, rev: Tid, tree: &mst::Tree, key: &SigningKey) -> Self {
        let root = tree.root();
        let mut block = Vec::with_capacity(160 + did.as_str().len());
        let encode = |block: &mut Vec<u8>, signature: Option<&[u8]>| {
            block.clear();
            let mut writer = Writer::new(block);
            writer.map(5 + usize::from(signature.is_some()));
            writer.text("did").text(did.as_str()).text("rev").text(&rev.text());
            if let Some(signature) = signature {
                writer.text("sig").bytes(signature);
            }
            writer.text("data").link(&root).text("prev").null().text("version").int(3);
        };
        encode(&mut block, None);
        let signature = key.sign(&block);
        encode(&mut block, Some(&signature));
        Self { head: Head { cid: Cid::of_cbor(&block), rev, root, root_layer: tree.layer() }, block }
    }
}
