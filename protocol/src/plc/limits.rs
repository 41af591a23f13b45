//! What the directory's server asks of a new operation, which is more than the specification does.

use std::collections::BTreeSet;

use multibase::Base::Base58Btc;

use super::operation::{Data, Invalid};
use crate::crypto::PublicKey;

/// For an operation as DAG-CBOR.
pub(super) const BYTES_MAX: usize = 4000;
/// For each of its four lists.
pub(super) const ENTRIES_MAX: usize = 10;

pub(super) fn check(data: &Data) -> Result<(), Invalid> {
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
