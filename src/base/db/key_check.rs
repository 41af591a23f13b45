//! Notices a wrong key-encryption key at start-up, before anything is sealed under it.

use anyhow::{Result, anyhow};

use super::Db;
use crate::base::vault::Vault;

pub const CONTEXT: &str = "key check";

/// The first key to be used with a database becomes its key.
pub async fn verify(db: &Db, vault: &Vault) -> Result<()> {
    let sealed = match db.query_one("SELECT key_check FROM host", &[]).await?.get(0) {
        Some(sealed) => sealed,
        None => {
            let claim = "UPDATE host SET key_check = coalesce(key_check, $1) RETURNING key_check";
            db.query_one(claim, &[&vault.seal(b"atoll", CONTEXT)]).await?.get::<_, Vec<u8>>(0)
        }
    };
    vault.open(&sealed, CONTEXT).map(drop).map_err(|_| {
        anyhow!(
            "ATOLL_KEY_ENCRYPTION_KEY is not the key that sealed this database's signing keys. \
             Set the original key, or list it in ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS"
        )
    })
}
