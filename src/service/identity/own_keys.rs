//! Rotation keys that an account's owner holds. With one, they can move the account even if this host is gone.

use protocol::crypto::PublicKey;

use super::{Identities, effect::Effect, journal, publish, rotation_keys::RotationKeys};
use crate::{
    base::error::{Error, Result},
    resolve::plc,
    store::account::{
        self, Account,
        alert::{self, Change},
        code::{self, Purpose},
    },
};

pub struct ListedKey {
    pub did_key: String,
    /// The server's or its operator's.
    pub is_hosts: bool,
}

#[derive(Clone, Copy)]
pub enum Edit {
    /// A key that is listed already moves to the front.
    PutFirst(PublicKey),
    Remove(PublicKey),
}

/// What the directory lists, the most powerful first. A `did:web` has no such keys.
pub async fn list(identities: &'static Identities, account: &Account) -> Result<Option<Vec<ListedKey>>> {
    if !publish::is_plc(&account.did) {
        return Ok(None);
    }
    let (_, data) = plc::head(identities.resolver, &account.did).await?;
    let ours = RotationKeys::load(identities).await?;
    let listed = |did_key: String| ListedKey { is_hosts: ours.is_hosts(identities.config, &did_key), did_key };
    Ok(Some(data.rotation_keys.into_iter().map(listed).collect()))
}

/// Publishes the edit in exchange for the mailed code for PLC operations. Says whether there was anything to change.
pub async fn edit(identities: &'static Identities, account: &Account, edit: Edit, offered: &str) -> Result<bool> {
    let (Edit::PutFirst(key) | Edit::Remove(key)) = edit;
    let did_key = key.to_string();
    let is_hosts = RotationKeys::load(identities).await?.is_hosts(identities.config, &did_key);
    if is_hosts || matches!(edit, Edit::PutFirst(_)) && key == account.signing_key(identities.vault)?.public() {
        return Err(Error::invalid("That key belongs to this server. Use one of your own."));
    }
    let operation = publish::next_operation(identities, account, |data| {
        data.rotation_keys.retain(|listed| *listed != did_key);
        if let Edit::PutFirst(_) = edit {
            data.rotation_keys.insert(0, did_key);
        }
    });
    let Some(operation) = operation.await? else { return Ok(false) };
    let tx = identities.db.begin().await?;
    account::lock(&tx, account.id).await?;
    code::spend(identities.config, &tx, account.id, Purpose::PlcOperation, offered).await?;
    journal::store(&tx, account.id, &operation, &Effect::Announce).await?;
    alert::queue(identities.accounts, &tx, account.id, Change::RotationKeys).await?;
    tx.commit().await?;
    journal::settle(identities, account.id).await.map(|()| true)
}
