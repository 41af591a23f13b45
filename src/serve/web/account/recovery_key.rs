//! A recovery key of the owner's own. Only its public half is ever sent here.

use askama::Template;
use protocol::crypto::PublicKey;

use super::{AccountHolder, Frame, Need, action, view};
use crate::{
    base::error::{Error, Kind, Result},
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult},
            page::{Page, render},
            paths::Section,
        },
        xrpc::Endpoint,
    },
    service::identity::{
        journal,
        own_keys::{self, Edit, ListedKey},
    },
    store::account::code::{self, Purpose},
};

const HERE: &str = "/account/recovery-key";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(HERE, HERE, Need::RecentSignIn, show),
        action("/account/recovery-key/code", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            owner.send_code(Purpose::PlcOperation).await
        }),
        action("/account/recovery-key/add", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            save(owner, Edit::PutFirst, "Your recovery key is now the first key of your identity.").await
        }),
        action("/account/recovery-key/remove", HERE, Need::RecentSignIn, async |owner: &AccountHolder<'_>| {
            save(owner, Edit::Remove, "That key is removed.").await
        }),
    ]
}

#[derive(Template)]
#[template(path = "account/recovery_key.html")]
struct RecoveryKey<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    /// `None` for a `did:web`.
    keys: Option<Vec<ListedKey>>,
    is_unreadable: bool,
    is_pending: bool,
    /// The key whose removal is being asked for.
    leaving: Option<PublicKey>,
}

async fn show(owner: &AccountHolder<'_>) -> Result<Response> {
    let (frame, app) = (&owner.frame(Section::Security), owner.visit.app);
    let is_pending = journal::is_pending(&app.db.conn().await?, owner.account.id).await?;
    // The result of a form must show while the directory is down, too.
    let (keys, is_unreadable) = match own_keys::list(app.identities, &owner.account).await {
        Err(error) if error.kind() == Kind::UpstreamFailure => (Some(Vec::new()), true),
        keys => (keys?, false),
    };
    let leaving = frame.page.open.parse().ok();
    render(&frame.page, &RecoveryKey { frame, page: &frame.page, keys, is_unreadable, is_pending, leaving })
}

async fn save(owner: &AccountHolder<'_>, edit: fn(PublicKey) -> Edit, done: &str) -> FormResult {
    let (app, account) = (owner.visit.app, &owner.account);
    let malformed = |_| Error::invalid("That is not a public key. It starts with did:key:zDn or did:key:zQ3.");
    let key = owner.field("key").trim().parse().map_err(malformed).at("key")?;
    let was_pending = journal::is_pending(&app.db.conn().await?, account.id).await?;
    let next = match own_keys::edit(app.identities, account, edit(key), owner.field("code")).await {
        Ok(false) => return Ok(owner.done().note("Your keys are like that already, so nothing has changed.")),
        Ok(true) => owner.done().say(done),
        // The page says so for as long as it is pending.
        Err(error)
            if error.kind() == Kind::UpstreamFailure
                && !was_pending
                && journal::is_pending(&app.db.conn().await?, account.id).await? =>
        {
            owner.done()
        }
        Err(error) => return Err(error).at("key"),
    };
    code::refund(&owner.visit.call.meter, account, Purpose::PlcOperation).await;
    Ok(next)
}
