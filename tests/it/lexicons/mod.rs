mod rules;
mod server;
mod vectors;

use protocol::lexicon::{Catalog, Lexicons, Status};
use serde_json::Value;

/// Validates `record` as a write to the collection that its `$type` names would, or gives the refusal's message.
fn validate(extra: &Catalog, rkey: &str, record: &Value) -> Result<Status, String> {
    static BUNDLED: std::sync::LazyLock<Lexicons> = std::sync::LazyLock::new(Lexicons::bundled);
    let collection = record["$type"].as_str().unwrap().parse().unwrap();
    let block = codec::json::to_cbor(&record.to_string()).map_err(|error| error.to_string())?;
    let status = BUNDLED.validate_record(Some(extra), &collection, &rkey.parse().unwrap(), &block, None);
    status.map(Option::unwrap).map_err(|error| error.to_string())
}
