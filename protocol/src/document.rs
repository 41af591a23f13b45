//! DID documents.

use codec::{Did, Handle};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json, value::RawValue};

use crate::crypto::PublicKey;

/// The fragments that name an account's key and its host.
pub const SIGNING_KEY: &str = "atproto";
pub const PDS: &str = "atproto_pds";
pub const PDS_TYPE: &str = "AtprotoPersonalDataServer";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    #[serde(rename = "type")]
    pub kind: String,
    pub endpoint: String,
}

impl Service {
    pub fn pds(endpoint: &str) -> Self {
        Self { kind: PDS_TYPE.to_owned(), endpoint: endpoint.to_owned() }
    }

    pub fn as_pds(&self) -> Option<&str> {
        (self.kind == PDS_TYPE).then_some(&self.endpoint)
    }
}

struct Key {
    kind: String,
    multibase: String,
}

/// What the protocol uses of a document. It serializes as it was published.
pub struct Document {
    json: Box<RawValue>,
    handle: Option<Handle>,
    keys: Vec<(String, Key)>,
    services: Vec<(String, Service)>,
}

impl Document {
    /// None unless `bytes` are the document of `did`. Entries of kinds that we do not use are passed over.
    pub fn parse(did: &Did, bytes: &[u8]) -> Option<Self> {
        let json: Box<RawValue> =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok()?;
        let tree = serde_json::from_str::<Value>(json.get()).ok().filter(|tree| tree["id"] == did.as_str())?;
        let list = |name: &str| tree[name].as_array().into_iter().flatten();
        let entry = |entry: &Value, field: &str| {
            let id = entry["id"].as_str()?;
            let fragment = id.strip_prefix(did.as_str()).unwrap_or(id).strip_prefix('#')?;
            Some((fragment.to_owned(), entry["type"].as_str()?.to_owned(), entry[field].as_str()?.to_owned()))
        };
        let keys = list("verificationMethod").filter_map(|key| entry(key, "publicKeyMultibase"));
        let services = list("service").filter_map(|service| entry(service, "serviceEndpoint"));
        Some(Self {
            handle: list("alsoKnownAs").find_map(|name| name.as_str()?.strip_prefix("at://")?.parse().ok()),
            keys: keys.map(|(id, kind, multibase)| (id, Key { kind, multibase })).collect(),
            services: services.map(|(id, kind, endpoint)| (id, Service { kind, endpoint })).collect(),
            json,
        })
    }

    /// The handle that the document claims, which may not point back to it.
    pub fn handle(&self) -> Option<&Handle> {
        self.handle.as_ref()
    }

    /// By its fragment, without the `#`.
    pub fn key(&self, id: &str) -> Option<PublicKey> {
        find(&self.keys, id).and_then(|key| PublicKey::from_verification_method(&key.kind, &key.multibase).ok())
    }

    /// By its fragment, without the `#`.
    pub fn service(&self, id: &str) -> Option<&Service> {
        find(&self.services, id)
    }

    pub fn pds(&self) -> Option<&str> {
        self.service(PDS).and_then(Service::as_pds)
    }

    /// Roughly the memory that the document takes.
    pub fn weight(&self) -> usize {
        2 * self.json.get().len() + 128 * (self.keys.len() + self.services.len())
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

fn find<'a, T>(entries: &'a [(String, T)], id: &str) -> Option<&'a T> {
    entries.iter().find(|(name, _)| name == id).map(|(_, entry)| entry)
}

/// Writes a document. Keys are given as `did:key`.
pub fn render<'a>(
    did: &Did,
    also_known_as: &[String],
    keys: impl IntoIterator<Item = (&'a str, &'a str)>,
    services: impl IntoIterator<Item = (&'a str, &'a Service)>,
) -> Value {
    let key = |(id, key): (&str, &str)| {
        let multibase = key.trim_start_matches("did:key:");
        json!({"id": format!("{did}#{id}"), "type": "Multikey", "controller": did, "publicKeyMultibase": multibase})
    };
    let service = |(id, service): (&str, &Service)| json!({"id": format!("#{id}"), "type": service.kind, "serviceEndpoint": service.endpoint});
    json!({
        "@context": ["https://www.w3.org/ns/did/v1", "https://w3id.org/security/multikey/v1"],
        "id": did,
        "alsoKnownAs": also_known_as,
        "verificationMethod": keys.into_iter().map(key).collect::<Value>(),
        "service": services.into_iter().map(service).collect::<Value>(),
    })
}
