//! The commit block, which signs one version of a repository's tree. Nothing here does I/O or reads a clock.

use codec::{
    Cid, Did, Tid,
    cbor::{Reader, Writer},
};

use crate::crypto::{PublicKey, SigningKey};

/// What a commit block says. Other software wrote some of them, so a field that is missing or malformed is `None`,
/// and each caller requires the ones that it relies on.
pub struct Commit<'a> {
    pub did: Option<&'a str>,
    pub version: Option<i64>,
    pub rev: Option<Tid>,
    /// The root of the tree.
    pub root: Cid,
    pub has_signature: bool,
    block: &'a [u8],
}

impl<'a> Commit<'a> {
    /// `None` if the block names no tree, and so is not a commit.
    pub fn parse(block: &'a [u8]) -> Option<Self> {
        let field = |name| Reader::lenient(block).field(name);
        let text = |name| field(name)?.text().ok();
        Some(Self {
            root: field("data")?.link().ok()?,
            did: text("did"),
            version: field("version").and_then(|mut version| version.int().ok()),
            rev: text("rev").and_then(|rev| rev.parse().ok()),
            has_signature: field("sig").is_some(),
            block,
        })
    }

    pub fn is_of(&self, did: &Did) -> bool {
        self.did == Some(did.as_str())
    }

    /// The signature covers the commit's other fields, whichever they are.
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        let verify = || {
            let mut reader = Reader::new(self.block);
            let fields = reader.map().ok()?;
            let mut unsigned = Vec::new();
            let mut writer = Writer::new(&mut unsigned);
            writer.map(fields.checked_sub(1)?);
            let mut signature = None;
            for _ in 0..fields {
                match reader.text().ok()? {
                    "sig" => signature = reader.bytes().ok(),
                    name => _ = writer.text(name).raw(reader.skip().ok()?),
                }
            }
            key.verify(&unsigned, signature?).ok()
        };
        verify().is_some()
    }
}

/// The revision that follows `previous`. It rises even if the clock falls, or another node's was ahead.
pub fn next_rev(previous: Tid, now: Tid) -> Tid {
    Tid::new(now.unix_micros().max(previous.unix_micros() + 1), now.clock_id())
}

/// A repository's latest commit, and the tree that it signs.
#[derive(Clone, Copy)]
pub struct Head {
    pub cid: Cid,
    pub rev: Tid,
    pub root: Cid,
    pub root_layer: u8,
}

impl Head {
    pub fn tree(&self) -> mst::Tree {
        mst::Tree::stored(self.root, self.root_layer)
    }
}

pub struct Signed {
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
