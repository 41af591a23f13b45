//! What the targets share. The server's parsers are compiled here from their own files, as depending on the server
//! would instrument its hundreds of dependencies too.

pub mod model;

#[path = "../../src/http/client_address.rs"]
pub mod client_address;
#[expect(unused_macros, reason = "only the settings tables declare choices")]
#[path = "../../src/config/values.rs"]
pub mod config;
#[path = "../../src/crypto/mod.rs"]
pub mod crypto;
#[path = "../../src/error.rs"]
pub mod error;
#[path = "../../src/oauth/jwk.rs"]
pub mod jwk;
#[path = "../../src/blob/media/mod.rs"]
pub mod media;
#[path = "../../src/oauth/scope/mod.rs"]
pub mod scope;

#[path = "../../src/lexicon"]
pub mod lexicon {
    mod catalog;
    mod formats;
    mod schema;
    mod validator;

    pub use formats::Format;
    pub use schema::Document;

    pub struct Judgement {
        pub key_fits: bool,
        pub record: Result<(), String>,
        /// Whether every definition that the record type leads to is there.
        pub is_complete: bool,
    }

    /// Checks a record against the record type of `document`, if it has one.
    pub fn judge(document: Document, rkey: &str, record: &[u8]) -> Option<Judgement> {
        let own = catalog::Catalog::from_iter([document]);
        let (scope, name) = (catalog::Scope { own: &own, extra: None }, own.record_types().pop_first()?);
        let schema::Schema::Record(schema) = scope.get(name)? else { return None };
        Some(Judgement {
            key_fits: schema.key.allows(rkey),
            record: validator::check(scope, &schema.record, record).map_err(|fault| fault.to_string()),
            is_complete: scope.undefined(name).is_empty(),
        })
    }
}

use std::{fs, path::Path};

/// Adds `seeds` to the corpus of `target`, which libFuzzer reads next.
pub fn sow(target: &str, seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("the corpus is writable");
    for (index, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed).expect("the corpus is writable");
    }
}
