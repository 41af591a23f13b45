//! Lexicons: the schemas that records are checked against. Schemas are data, and one validator reads them all.

mod catalog;
mod directory;
mod formats;
pub mod network;
mod schema;
mod validator;

use std::{collections::BTreeSet, path::Path};

pub use catalog::Catalog;
use codec::{Nsid, RecordKey};
pub use formats::Format;
pub use schema::{Document, InvalidDocument};
use serde::{Deserialize, Serialize};

use self::{catalog::Scope, schema::Schema};
use crate::error::{Error, Result};

/// The `validationStatus` of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Valid,
    /// No schema is known for the record's type.
    Unknown,
}

/// The bundled schemas and the operator's own.
pub struct Lexicons {
    catalog: Catalog,
}

impl Lexicons {
    /// A document in `directory` replaces a bundled one of the same name. The error names every file at fault.
    pub fn load(directory: Option<&Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Bundle {
            documents: Vec<Document>,
        }

        let bundle: Bundle = serde_json::from_str(include_str!("bundle.json")).map_err(Error::internal)?;
        let mut catalog: Catalog = bundle.documents.into_iter().collect();
        if let Some(directory) = directory {
            directory::add(&mut catalog, directory).map_err(|problems| {
                Error::invalid(format!("ATOLL_LEXICON_DIRECTORY cannot be used:\n  {}", problems.join("\n  ")))
            })?;
        }
        Ok(Self { catalog })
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
    ) -> Result<Option<Status>> {
        if validate == Some(false) {
            return Ok(None);
        }
        let scope = Scope { own: &self.catalog, extra };
        let Some(Schema::Record(schema)) = scope.get(collection.as_str()) else {
            return match validate {
                None => Ok(Some(Status::Unknown)),
                Some(_) => Err(Error::invalid(format!("Unknown lexicon type: {collection}"))),
            };
        };
        if !schema.key.allows(rkey.as_str()) {
            return Err(Error::invalid(format!("Invalid record key for {collection}: it must be {}", schema.key)));
        }
        validator::check(scope, &schema.record, record)
            .map(|()| Some(Status::Valid))
            .map_err(|fault| Error::invalid(format!("Invalid {collection} record: {fault}")))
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
