//! What to do when the server's public URL changes.

use serde::Serialize;
use serde_json::json;

use super::{Service, document, plc::Data, publish};
use crate::{
    account::{self, Account},
    app::App,
    error::{Error, Result},
    moderation::audit::{self, Actor},
};

/// Other public URLs under which this host has had accounts.
pub async fn former_urls(app: &App) -> Result<Vec<String>> {
    let sql = "SELECT url FROM public_urls WHERE url <> $1 AND EXISTS (SELECT FROM accounts) ORDER BY url";
    Ok(app.db.query(sql, &[&app.config.server.public_url.as_str()]).await?.iter().map(|row| row.get(0)).collect())
}

/// Notes the public URL at start-up, and warns if it has changed: writes would succeed, but never reach the network.
pub async fn check_public_url(app: &App) -> Result<()> {
    let (current, former) = (app.config.server.public_url.as_str(), former_urls(app).await?);
    if !former.is_empty() {
        let advice = "the public URL has changed, and DID documents may still name the old one: \
                      run `atoll identity repoint`, or restore ATOLL_PUBLIC_URL";
        tracing::warn!(former = former.join(" "), current, "{advice}");
    }
    if !app.config.operations.read_only {
        let sql = "WITH unused AS (DELETE FROM public_urls WHERE url <> $1 AND NOT EXISTS (SELECT FROM accounts))
                   INSERT INTO public_urls VALUES ($1) ON CONFLICT DO NOTHING";
        app.db.execute(sql, &[&current]).await?;
    }
    Ok(())
}

#[derive(Default, Serialize)]
pub struct Repointed {
    pub updated: u64,
    /// Those that name the current URL, or another host.
    pub unchanged: u64,
    /// Those that only their owners can change.
    pub manual: u64,
    pub failed: u64,
}

/// Moves each `did:plc` that names a former URL to the current one. A repeated run goes on where the last one failed.
pub async fn repoint(app: &'static App) -> Result<Repointed> {
    let (former, mut report, mut after) = (former_urls(app).await?, Repointed::default(), String::new());
    while !former.is_empty()
        && let Some(account) = account::next_after(app, &after).await?
    {
        after = account.did.to_string();
        let count = match repoint_account(app, &account, &former).await {
            Ok(Step::Updated) => &mut report.updated,
            Ok(Step::Unchanged) => &mut report.unchanged,
            Ok(Step::Manual(why)) => {
                tracing::warn!(did = %account.did, %why, "only its owner can repoint this DID");
                &mut report.manual
            }
            Err(error) => {
                tracing::warn!(did = %account.did, %error, "could not repoint a DID");
                &mut report.failed
            }
        };
        *count += 1;
    }
    if report.failed == 0 {
        app.db.execute("DELETE FROM public_urls WHERE url = ANY ($1)", &[&former]).await?;
    }
    Ok(report)
}

enum Step {
    Updated,
    Unchanged,
    Manual(Error),
}

async fn repoint_account(app: &'static App, account: &Account, former: &[String]) -> Result<Step> {
    let here = app.config.server.public_url.as_str();
    let change = |data: &mut Data| {
        if former.iter().any(|url| data.pds().map(|pds| pds.trim_end_matches('/')) == Some(url)) {
            data.services.insert(document::PDS.to_owned(), Service::pds(here));
        }
    };
    let operation = match publish::next_operation(app, account, change).await {
        Ok(Some(operation)) => operation,
        Ok(None) => return Ok(Step::Unchanged),
        // A did:web, a DID that is gone, or one that lists none of our keys.
        Err(error) if error.kind().status().is_client_error() => return Ok(Step::Manual(error)),
        Err(error) => return Err(error),
    };
    let tx = app.db.begin().await?;
    audit::record(&tx, &Actor::Operator, "atoll.identity.repoint", Some(&account.did), json!({"after": here})).await?;
    publish::announce(app, tx, account, operation).await.map(|()| Step::Updated)
}
