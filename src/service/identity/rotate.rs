//! An operator's rotation of the keys that DID documents list.

use protocol::{
    crypto::{Curve, PublicKey, SigningKey},
    plc::Data,
};
use serde::Serialize;
use serde_json::json;

use super::{
    Identities,
    bulk::{Tally, Update},
    journal,
    publish::{self, is_plc},
    rotation_keys::RotationKeys,
};
use crate::{
    base::{
        audit::Actor,
        error::{Error, Result},
    },
    resolve::plc,
    store::account::{self, Account, reserved_key},
};

#[derive(Serialize)]
pub struct RotatedSigningKey {
    pub before: PublicKey,
    pub after: PublicKey,
}

/// Gives the account a new signing key, or finishes an earlier attempt at that.
pub async fn signing_key(identities: &'static Identities, account: &Account) -> Result<RotatedSigningKey> {
    let before = account.signing_key(identities.vault)?.public();
    let actor = &Actor::Operator;
    if journal::holds_signing_key(identities.db, account.id).await? {
        journal::settle(identities, account.id).await?;
    } else if is_plc(&account.did) {
        // A DID that has moved away may still list our rotation key, and must keep the key of its new host.
        publish::check_host(identities.config, plc::head(identities.resolver, &account.did).await?.1.pds())?;
        let secret = SigningKey::generate(Curve::K256);
        publish::change_signing_key(identities, account, secret.public(), Some(secret), actor).await?;
    } else {
        // The reservation keeps the key until the owner has published it.
        let key =
            reserved_key::reserve(identities.accounts, Some(&account.did)).await?.parse().map_err(Error::internal)?;
        publish::update_signing_key(identities, account, key, actor).await?;
    }
    let after =
        account::get(&identities.db.conn().await?, account.did.as_str()).await?.signing_key(identities.vault)?.public();
    Ok(RotatedSigningKey { before, after })
}

#[derive(Serialize)]
pub struct RotatedPlcKey {
    pub key: PublicKey,
    #[serde(flatten)]
    pub tally: Tally,
}

/// Makes each `did:plc` list the server's current rotation key in the place of its earlier ones.
pub async fn plc_key(identities: &'static Identities, progress: impl Fn(&Tally)) -> Result<RotatedPlcKey> {
    let keys = RotationKeys::load(identities).await?;
    let key = keys.current();
    let change = |data: &mut Data| {
        // To call this DID unchanged would tell the operator that the key which it lists can be thrown away.
        if keys.listed_in(data).is_none() && publish::check_host(identities.config, data.pds()).is_ok() {
            return Err(Error::invalid(
                "the DID names this host but none of its rotation keys; unless the owner took the key out, \
                 add it to ATOLL_PREVIOUS_PLC_ROTATION_KEYS",
            ));
        }
        keys.replace_earlier(data);
        Ok(())
    };
    let update = Update {
        audit: ("atoll.keys.rotate_plc", json!({ "after": key })),
        concerns: is_plc,
        change: &change,
        rename: &|_, _| None,
    };
    Ok(RotatedPlcKey { key, tally: update.apply_to_all(identities, progress).await? })
}
