//! Lexicons: the schemas that records are checked against. Schemas are data, and one validator reads them all.

mod catalog;
mod formats;
mod schema;
mod validator;

use std::collections::BTreeSet;

pub use catalog::Catalog;
use catalog::Scope;
use codec::{Nsid, RecordKey};
pub use formats::Format;
use schema::Schema;
pub use schema::{Document, InvalidDocument};
use serde::{Deserialize, Serialize};

/// The `validationStatus` of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Valid,
    /// No schema is known for the record's type.
    Unknown,
}

/// Why a record is refused.
#[derive(Debug, thiserror::Error)]
pub enum InvalidRecord {
    #[error("Unknown lexicon type: {0}")]
    UnknownType(Nsid),
    #[error("Invalid record key for {collection}: it must be {expected}")]
    Key { collection: Nsid, expected: String },
    #[error("Invalid {collection} record: {fault}")]
    Content { collection: Nsid, fault: String },
}

/// The bundled schemas and the operator's own.
#[derive(Default)]
pub struct Lexicons {
    catalog: Catalog,
}

impl Lexicons {
    pub fn bundled() -> Self {
        #[derive(Deserialize)]
        struct Bundle {
            documents: Vec<Document>,
        }

        let bundle: Bundle = serde_json::from_str(include_str!("bundle.json")).expect("the bundle is valid");
        Self { catalog: bundle.documents.into_iter().collect() }
    }

    /// Replaces any earlier document of the same name.
    pub fn add(&mut self, document: Document) {
        self.catalog.add(document);
    }

    /// Adds the definitions that an earlier document of the same name lacks, and changes none that it has.
    pub fn supplement(&mut self, document: Document) {
        self.catalog.supplement(document);
    }

    /// The name of every document.
    pub fn documents(&self) -> BTreeSet<String> {
        self.catalog.documents().into_iter().map(str::to_owned).collect()
    }

    /// Each record type with each definition that it refers to and that is missing.
    pub fn dangling_references(&self) -> impl Iterator<Item = (&str, &str)> {
        let scope = Scope { own: &self.catalog, extra: None };
        let record_types = self.catalog.record_types().into_iter();
        record_types
            .flat_map(move |record_type| scope.undefined(record_type).into_iter().map(move |name| (record_type, name)))
    }

    /// Checks a record in canonical DAG-CBOR, and its key. `validate` is the request's own: `false` checks nothing and
    /// gives no status, `true` refuses an unknown type, and `None` lets one pass.
    /// `extra` has schemas for the names that this server does not define itself.
    pub fn validate_record(
        &self,
        extra: Option<&Catalog>,
        collection: &Nsid,
        rkey: &RecordKey,
        record: &[u8],
        validate: Option<bool>,
    ) -> Result<Option<Status>, InvalidRecord> {
        if validate == Some(false) {
            return Ok(None);
        }
        let scope = Scope { own: &self.catalog, extra };
        let Some(Schema::Record(schema)) = scope.get(collection.as_str()) else {
            return match validate {
                None => Ok(Some(Status::Unknown)),
                Some(_) => Err(InvalidRecord::UnknownType(collection.clone())),
            };
        };
        if !schema.key.allows(rkey.as_str()) {
            return Err(InvalidRecord::Key { collection: collection.clone(), expected: schema.key.to_string() });
        }
        validator::check(scope, &schema.record, record)
            .map(|()| Some(Status::Valid))
            .map_err(|fault| InvalidRecord::Content { collection: collection.clone(), fault: fault.to_string() })
    }

    /// Whether this server has a schema of its own for records of `collection`.
    pub fn knows(&self, collection: &Nsid) -> bool {
        matches!(self.catalog.get(collection.as_str()), Some(Schema::Record(_)))
    }

    /// The documents whose definitions `collection` needs, directly or not, and that neither this server nor `extra`
    /// supplies. Fetch those that `extra` does not hold yet, add them to it, and ask again.
    pub fn missing(&self, extra: &Catalog, collection: &Nsid) -> BTreeSet<Nsid> {
        let undefined = Scope { own: &self.catalog, extra: Some(extra) }.undefined(collection.as_str());
        undefined.into_iter().filter_map(|name| schema::document_of(name).parse().ok()).collect()
    }
}
