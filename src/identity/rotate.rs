//! An operator's rotation of the keys that DID documents list.

use serde::Serialize;
use serde_json::json;

use super::{
    bulk::{Tally, Update},
    journal,
    plc::{Data, RotationKeys, client},
    publish::{self, is_plc},
};
use crate::{
    account::{self, Account, reserved_key},
    app::App,
    crypto::{Curve, PublicKey, SigningKey},
    error::{Error, Result},
    moderation::audit::Actor,
};

#[derive(Serialize)]
pub struct RotatedSigningKey {
    pub before: PublicKey,
    pub after: PublicKey,
}

/// Gives the account a new signing key, or finishes an earlier attempt at that.
pub async fn signing_key(app: &'static App, account: &Account) -> Result<RotatedSigningKey> {
    let (before, actor) = (account.signing_key(app)?.public(), &Actor::Operator);
    if journal::holds_signing_key(app, account.id).await? {
        journal::settle(app, account.id).await?;
    } else if is_plc(&account.did) {
        // A DID that has moved away may still list our rotation key, and must keep the key of its new host.
        publish::check_host(app, client::head(app, &account.did).await?.1.pds())?;
        let secret = SigningKey::generate(Curve::K256);
        publish::change_signing_key(app, account, secret.public(), Some(secret), actor).await?;
    } else {
        // The reservation keeps the key until the owner has published it.
        let key = reserved_key::reserve(app, Some(&account.did)).await?.parse().map_err(Error::internal)?;
        publish::update_signing_key(app, account, key, actor).await?;
    }
    let after = account::get(&app.db.conn().await?, account.did.as_str()).await?.signing_key(app)?.public();
    Ok(RotatedSigningKey { before, after })
}

#[derive(Serialize)]
pub struct RotatedPlcKey {
    pub key: PublicKey,
    #[serde(flatten)]
    pub tally: Tally,
}

/// Makes each `did:plc` list the server's current rotation key in the place of its earlier ones.
pub async fn plc_key(app: &'static App, progress: impl Fn(&Tally)) -> Result<RotatedPlcKey> {
    let keys = RotationKeys::load(app).await?;
    let key = keys.current();
    let change = |data: &mut Data| {
        // To call this DID unchanged would tell the operator that the key which it lists can be thrown away.
        if keys.listed_in(data).is_none() && publish::check_host(app, data.pds()).is_ok() {
            return Err(Error::invalid(
                "the DID names this host but none of its rotation keys; unless the owner took the key out, \
                 add it to ATOLL_PREVIOUS_PLC_ROTATION_KEYS",
            ));
        }
        keys.replace_earlier(data);
        Ok(())
    };
    let update =
        Update { audit: ("atoll.keys.rotate_plc", json!({ "after": key })), concerns: is_plc, change: &change };
    Ok(RotatedPlcKey { key, tally: update.apply_to_all(app, progress).await? })
}
