//! Operations of the `did:plc` method.

use std::collections::{BTreeMap, BTreeSet};

use codec::{Cid, Did};
use data_encoding::{BASE32_NOPAD, BASE64URL_NOPAD};
use multibase::Base::Base58Btc;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{
    crypto::{PublicKey, SigningKey},
    document::{self, Service},
};

/// The directory's limits, for an operation as DAG-CBOR and for each of its four lists.
const BYTES_MAX: usize = 4000;
const ENTRIES_MAX: usize = 10;

/// Why a directory refuses an operation.
#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error("Invalid operation: {0}")]
    Shape(String),
    #[error("Invalid operation: larger than {BYTES_MAX} bytes")]
    TooLarge,
    #[error("Invalid operation: it needs 1 to {ENTRIES_MAX} rotation keys, each a k256 or P-256 did:key")]
    RotationKeys,
    #[error("Invalid signature: no rotation key with enough authority signed the operation")]
    Signature,
    #[error("The operation does not follow the history of this DID")]
    Misordered,
    #[error("The hash of the genesis operation is not this DID")]
    GenesisHash,
    #[error("The 72 hours in which this operation could be undone have passed")]
    LateRecovery,
}

/// The state of a DID. Each operation states all of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    /// The most powerful comes first.
    pub rotation_keys: Vec<String>,
    pub verification_methods: BTreeMap<String, String>,
    pub also_known_as: Vec<String>,
    pub services: BTreeMap<String, Service>,
}

impl Data {
    pub fn new(rotation_keys: Vec<String>, signing_key: String, handle: &str, pds: &str) -> Self {
        Self {
            rotation_keys,
            verification_methods: BTreeMap::from([(document::SIGNING_KEY.to_owned(), signing_key)]),
            also_known_as: vec![format!("at://{handle}")],
            services: BTreeMap::from([(document::PDS.to_owned(), Service::pds(pds))]),
        }
    }

    /// Replaces the handle, and keeps any other names.
    pub fn set_handle(&mut self, handle: &str) {
        let name = format!("at://{handle}");
        let place = self.also_known_as.iter().position(|name| name.starts_with("at://"));
        if let Some(place) = place {
            self.also_known_as.remove(place);
        }
        // The directory refuses a name that is listed twice.
        self.also_known_as.retain(|other| *other != name);
        self.also_known_as.insert(place.unwrap_or(0), name);
    }

    pub fn pds(&self) -> Option<&str> {
        self.services.get(document::PDS).and_then(Service::as_pds)
    }

    pub fn to_document(&self, did: &Did) -> Value {
        let keys = self.verification_methods.iter().map(|(id, key)| (id.as_str(), key.as_str()));
        let services = self.services.iter().map(|(id, service)| (id.as_str(), service));
        document::render(did, &self.also_known_as, keys, services)
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Shape {
    #[serde(rename = "plc_operation")]
    Update {
        #[serde(flatten)]
        data: Data,
        prev: Option<Cid>,
    },
    #[serde(rename = "plc_tombstone")]
    Tombstone { prev: Cid },
    /// The oldest DIDs begin with this.
    #[serde(rename = "create", rename_all = "camelCase")]
    Legacy { signing_key: String, recovery_key: String, handle: String, service: String },
}

/// A signed operation. It keeps its JSON whole, since the signature covers fields that we may not know.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Operation {
    json: Value,
    length: usize,
    pub cid: Cid,
    pub prev: Option<Cid>,
    /// None in a tombstone.
    pub data: Option<Data>,
}

impl Operation {
    pub fn sign(data: &Data, prev: Option<Cid>, key: &SigningKey) -> Result<Self, Invalid> {
        let mut json = json!(data);
        json["type"] = json!("plc_operation");
        json["prev"] = json!(prev);
        json["sig"] = json!(BASE64URL_NOPAD.encode(&key.sign(&to_cbor(&json)?)));
        let operation = Self::try_from(json)?;
        operation.check_limits()?;
        Ok(operation)
    }

    /// The DID that this operation creates, if it is a genesis.
    pub fn did(&self) -> Did {
        let hash = BASE32_NOPAD.encode(self.cid.digest()).to_ascii_lowercase();
        format!("did:plc:{}", &hash[..24]).parse().expect("base32 is valid in a DID")
    }

    /// What is asked of a new operation; some old ones would fail.
    pub fn check_limits(&self) -> Result<(), Invalid> {
        if self.length > BYTES_MAX {
            return Err(Invalid::TooLarge);
        }
        self.data.as_ref().map_or(Ok(()), check_data)
    }

    /// The position in `rotation_keys` of the key that signed.
    pub fn signer(&self, rotation_keys: &[String]) -> Result<usize, Invalid> {
        let mut unsigned = self.json.clone();
        let signature = unsigned.as_object_mut().and_then(|fields| fields.remove("sig"));
        let signature = signature.and_then(|text| BASE64URL_NOPAD.decode(text.as_str()?.as_bytes()).ok());
        let message = to_cbor(&unsigned)?;
        let signature = signature.ok_or(Invalid::Signature)?;
        let signed = |key: &String| key.parse::<PublicKey>().and_then(|key| key.verify(&message, &signature)).is_ok();
        rotation_keys.iter().position(signed).ok_or(Invalid::Signature)
    }
}

impl TryFrom<Value> for Operation {
    type Error = Invalid;

    fn try_from(json: Value) -> Result<Self, Invalid> {
        if !json["sig"].is_string() {
            return Err(Invalid::Shape("missing field `sig`".into()));
        }
        let (prev, data) = match Shape::deserialize(&json).map_err(|error| Invalid::Shape(error.to_string()))? {
            Shape::Update { data, prev } => (prev, Some(data)),
            Shape::Tombstone { prev } => (Some(prev), None),
            Shape::Legacy { signing_key, recovery_key, handle, service } => {
                let pds = if service.contains("://") { service } else { format!("https://{service}") };
                (None, Some(Data::new(vec![recovery_key, signing_key.clone()], signing_key, &handle, &pds)))
            }
        };
        let bytes = to_cbor(&json)?;
        Ok(Self { json, length: bytes.len(), cid: Cid::of_cbor(&bytes), prev, data })
    }
}

impl Serialize for Operation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

fn to_cbor(json: &Value) -> Result<Vec<u8>, Invalid> {
    serde_ipld_dagcbor::to_vec(json).map_err(|error| Invalid::Shape(error.to_string()))
}

/// The directory's server asks more of a new state than the specification does.
fn check_data(data: &Data) -> Result<(), Invalid> {
    let Data { rotation_keys: keys, verification_methods: methods, also_known_as: names, services } = data;
    if !(1..=ENTRIES_MAX).contains(&keys.len()) || keys.iter().any(|key| key.parse::<PublicKey>().is_err()) {
        return Err(Invalid::RotationKeys);
    }
    let lists = [("alsoKnownAs", names.len()), ("services", services.len()), ("verificationMethods", methods.len())];
    if let Some((list, _)) = lists.iter().find(|(_, count)| *count > ENTRIES_MAX) {
        return Err(Invalid::Shape(format!("{list} has more than {ENTRIES_MAX} entries")));
    }
    check_lengths("an entry of alsoKnownAs", names, 258)?;
    check_lengths("the id of a service", services.keys(), 32)?;
    check_lengths("the type of a service", services.values().map(|service| &service.kind), 256)?;
    check_lengths("the endpoint of a service", services.values().map(|service| &service.endpoint), 512)?;
    check_lengths("the id of a verification method", methods.keys(), 32)?;
    check_lengths("the key of a verification method", methods.values(), 256)?;
    if BTreeSet::from_iter(names).len() < names.len() {
        return Err(Invalid::Shape("alsoKnownAs has an entry twice".into()));
    }
    // The key may be of any type.
    let is_did_key = |key: &String| key.strip_prefix("did:key:z").is_some_and(|key| Base58Btc.decode(key).is_ok());
    if !methods.values().all(is_did_key) {
        return Err(Invalid::Shape("a verification method is not a did:key".into()));
    }
    Ok(())
}

/// The server counts as JavaScript does.
fn check_lengths<'a>(what: &str, texts: impl IntoIterator<Item = &'a String>, max: usize) -> Result<(), Invalid> {
    if texts.into_iter().any(|text| text.encode_utf16().count() > max) {
        return Err(Invalid::Shape(format!("{what} is longer than {max} characters")));
    }
    Ok(())
}
