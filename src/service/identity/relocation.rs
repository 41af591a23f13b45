//! What to do when the server's public URL changes.

use protocol::{
    document::{self, Service},
    plc::Data,
};
use serde_json::json;

use super::{
    Identities,
    bulk::{Tally, Update},
};
use crate::{
    base::{config::identity::UserDomain, error::Result},
    store::account::Account,
};

/// Other public URLs under which this host has had accounts.
pub async fn former_urls(identities: &Identities) -> Result<Vec<String>> {
    let sql = "SELECT url FROM public_urls WHERE url <> $1 AND EXISTS (SELECT FROM accounts) ORDER BY url";
    Ok(identities
        .db
        .query(sql, &[&identities.config.server.public_url.as_str()])
        .await?
        .iter()
        .map(|row| row.get(0))
        .collect())
}

/// Notes the public URL at start-up, and warns if it has changed: writes would succeed, but never reach the network.
pub async fn check_public_url(identities: &Identities) -> Result<()> {
    let current = identities.config.server.public_url.as_str();
    let former = former_urls(identities).await?;
    if !former.is_empty() {
        let advice = "the public URL has changed, and DID documents may still name the old one: \
                      run `atoll identity repoint` or go on with `atoll identity move`, or restore ATOLL_PUBLIC_URL";
        tracing::warn!(former = former.join(" "), current, "{advice}");
    }
    if !identities.config.operations.read_only {
        let sql = "WITH unused AS (DELETE FROM public_urls WHERE url <> $1 AND NOT EXISTS (SELECT FROM accounts))
                   INSERT INTO public_urls (url) VALUES ($1) ON CONFLICT DO NOTHING";
        identities.db.execute(sql, &[&current]).await?;
    }
    Ok(())
}

/// Whether a node has started under the present public URL.
pub async fn is_served(identities: &Identities) -> Result<bool> {
    let here = identities.config.server.public_url.as_str();
    Ok(identities.db.query_opt("SELECT FROM public_urls WHERE url = $1", &[&here]).await?.is_some())
}

/// Handles under one domain become the same names under another.
#[derive(Clone)]
pub struct Renaming {
    pub from: UserDomain,
    pub to: UserDomain,
}

impl Renaming {
    fn apply(&self, account: &Account) -> Option<codec::Handle> {
        let name = self.from.strip_from(account.handle.as_str()).filter(|name| !name.contains('.'))?;
        format!("{name}{}", self.to.as_str()).parse().ok()
    }
}

/// How many handles are one name below this domain.
pub async fn handles_under(identities: &Identities, domain: &UserDomain) -> Result<i64> {
    let sql = "SELECT count(*) FROM accounts WHERE substr(handle, strpos(handle, '.')) = $1";
    Ok(identities.db.query_one(sql, &[&domain.as_str()]).await?.get("count"))
}

/// Moves each `did:plc` that names a former URL to the current one, and in the same operation renames its handle.
/// A repeated run goes on where the last one failed.
pub async fn repoint(
    identities: &'static Identities,
    renaming: Option<&Renaming>,
    progress: impl Fn(&Tally),
) -> Result<Tally> {
    let here = identities.config.server.public_url.as_str();
    let former = former_urls(identities).await?;
    if former.is_empty() && renaming.is_none() {
        return Ok(Tally::default());
    }
    let change = |data: &mut Data| {
        if former.iter().any(|url| data.pds().map(|pds| pds.trim_end_matches('/')) == Some(url)) {
            data.services.insert(document::PDS.to_owned(), Service::pds(here));
        }
        Ok(())
    };
    let is_here = |data: &Data| data.pds().map(|pds| pds.trim_end_matches('/')) == Some(here);
    let rename = |account: &Account, data: &Data| renaming.filter(|_| is_here(data))?.apply(account);
    let update = Update {
        audit: ("atoll.identity.repoint", json!({"after": here})),
        concerns: |_| true,
        change: &change,
        rename: &rename,
    };
    let tally = update.apply_to_all(identities, progress).await?;
    if tally.failed == 0 {
        identities.db.execute("DELETE FROM public_urls WHERE url = ANY ($1)", &[&former]).await?;
    }
    Ok(tally)
}
