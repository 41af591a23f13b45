//! Checks CAR files, commits and exports with other libraries than the server's own.

use std::collections::{BTreeMap, HashMap};

use ipld_core::cid::multihash::Multihash;
use ipld_core::cid::{Cid, multibase};
use ipld_core::ipld::Ipld;
use k256::ecdsa::signature::Verifier;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::tree::Tree;

const DAG_CBOR: u64 = 0x71;
const SHA2_256: u64 = 0x12;

pub(super) fn cid_of(block: &[u8]) -> Cid {
    Cid::new_v1(DAG_CBOR, Multihash::wrap(SHA2_256, &Sha256::digest(block)).unwrap())
}

/// The protocol's JSON form of a value.
pub(super) fn to_json(value: &Ipld) -> Value {
    match value {
        Ipld::Link(cid) => json!({ "$link": cid.to_string() }),
        Ipld::Bytes(bytes) => json!({ "$bytes": data_encoding::BASE64_NOPAD.encode(bytes) }),
        Ipld::List(items) => items.iter().map(to_json).collect(),
        Ipld::Map(fields) => fields.iter().map(|(name, value)| (name.clone(), to_json(value))).collect(),
        scalar => serde_json::to_value(scalar).unwrap(),
    }
}

/// A public signing key.
#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    K256(k256::ecdsa::VerifyingKey),
    P256(p256::ecdsa::VerifyingKey),
}

impl Key {
    /// From a `did:key` or a bare multibase.
    pub fn parse(text: &str) -> Self {
        match multibase::decode(text.trim_start_matches("did:key:")).unwrap().1.as_slice() {
            [0xe7, 0x01, point @ ..] => Self::K256(k256::ecdsa::VerifyingKey::from_sec1_bytes(point).unwrap()),
            [0x80, 0x24, point @ ..] => Self::P256(p256::ecdsa::VerifyingKey::from_sec1_bytes(point).unwrap()),
            _ => panic!("{text} is neither a k256 nor a P-256 key"),
        }
    }

    pub fn of_document(document: &Value) -> Self {
        let mut methods = document["verificationMethod"].as_array().expect("a DID document").iter();
        let method = methods.find(|method| method["id"].as_str().unwrap().ends_with("#atproto")).unwrap();
        Self::parse(method["publicKeyMultibase"].as_str().unwrap())
    }

    /// Whether `signature` is this key's, in low-S form.
    pub fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        match self {
            Self::K256(key) => k256::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| signature.normalize_s() == signature && key.verify(message, &signature).is_ok()),
            Self::P256(key) => p256::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| signature.normalize_s() == signature && key.verify(message, &signature).is_ok()),
        }
    }
}

/// A CAR file whose blocks match their CIDs.
#[derive(Clone, Debug)]
pub struct Car {
    pub roots: Vec<Cid>,
    /// The blocks' CIDs as they came, repeats included.
    pub order: Vec<Cid>,
    pub blocks: HashMap<Cid, Vec<u8>>,
}

impl Car {
    pub fn parse(mut bytes: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Header {
            version: u8,
            roots: Vec<Cid>,
        }
        let header: Header = serde_ipld_dagcbor::from_slice(section(&mut bytes)).expect("a CAR header");
        assert_eq!(header.version, 1);
        let mut car = Self { roots: header.roots, order: Vec::new(), blocks: HashMap::new() };
        while !bytes.is_empty() {
            let mut block = section(&mut bytes);
            let cid = Cid::read_bytes(&mut block).unwrap();
            assert_eq!(cid, cid_of(block), "a block does not match its CID");
            car.order.push(cid);
            car.blocks.insert(cid, block.to_vec());
        }
        car
    }

    /// A block as JSON.
    pub fn json(&self, cid: Cid) -> Value {
        to_json(&self.decode(cid))
    }

    /// The commit at the root, with its signature verified.
    pub fn commit(&self, key: &Key) -> Commit {
        let [cid] = self.roots[..] else { panic!("expected one root: {:?}", self.roots) };
        let Ipld::Map(mut fields) = self.decode(cid) else { panic!("the commit is not a map") };
        let Some(Ipld::Bytes(signature)) = fields.remove("sig") else { panic!("the commit has no signature") };
        assert!(
            key.signed(&serde_ipld_dagcbor::to_vec(&fields).unwrap(), &signature),
            "the commit's signature is wrong"
        );
        let fields: Vec<_> = fields.iter().map(|(name, value)| (name.as_str(), value)).collect();
        let [
            ("data", Ipld::Link(data)),
            ("did", Ipld::String(did)),
            ("prev", Ipld::Null),
            ("rev", Ipld::String(rev)),
            ("version", Ipld::Integer(3)),
        ] = fields[..]
        else {
            panic!("not a version 3 commit: {fields:?}")
        };
        Commit { cid, did: did.clone(), rev: rev.clone(), data: *data }
    }

    /// The record that these blocks prove to be at `path`, or `None` if they prove that there is none.
    pub fn prove(&self, key: &Key, path: &str) -> Option<Value> {
        Tree::load(self, self.commit(key).data).get(path).map(|cid| self.json(cid))
    }

    fn decode(&self, cid: Cid) -> Ipld {
        let block = self.blocks.get(&cid).unwrap_or_else(|| panic!("block {cid} is missing"));
        let value = serde_ipld_dagcbor::from_slice(block).unwrap();
        assert!(serde_ipld_dagcbor::to_vec(&value).unwrap() == *block, "block {cid} is not canonical");
        value
    }
}

fn section<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let prefix = bytes.iter().position(|byte| byte & 0x80 == 0).expect("a length") + 1;
    let length = bytes[..prefix].iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
    &bytes.split_off(..prefix + length).expect("the CAR is cut short")[prefix..]
}

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub cid: Cid,
    pub did: String,
    pub rev: String,
    /// The tree's root.
    pub data: Cid,
}

/// A whole repository.
#[derive(Debug)]
pub struct Export {
    pub commit: Commit,
    /// By `collection/rkey`.
    pub records: BTreeMap<String, Value>,
    pub cids: BTreeMap<String, Cid>,
    pub car: Car,
}

impl Export {
    pub fn verify(car: Car, key: &Key) -> Self {
        let commit = car.commit(key);
        let tree = Tree::load(&car, commit.data);
        assert!(tree.is_whole(), "the export lacks a tree node");
        let cids: BTreeMap<_, _> = tree.leaves().map(|(path, cid)| (path.to_owned(), cid)).collect();
        let records = cids.iter().map(|(path, &cid)| (path.clone(), car.json(cid))).collect();
        Self { commit, records, cids, car }
    }

    /// The `text` of each record that has one, in key order.
    pub fn texts(&self) -> Vec<&str> {
        self.records.values().filter_map(|record| record["text"].as_str()).collect()
    }
}
