//! Making one change to the DID of every account. The directory says what is left, so a repeated run goes on.

use codec::Did;
use serde::Serialize;
use serde_json::Value;

use super::{plc::Data, publish};
use crate::{
    account::{self, Account},
    app::App,
    error::{Error, Result},
    moderation::audit::{self, Actor},
};

#[derive(Default, Serialize)]
pub struct Tally {
    pub updated: u64,
    /// Those that needed no change.
    pub unchanged: u64,
    /// Those that only their owners can change.
    pub manual: u64,
    pub failed: u64,
}

impl Tally {
    pub fn total(&self) -> u64 {
        self.updated + self.unchanged + self.manual + self.failed
    }

    pub fn require_complete(&self) -> Result<()> {
        match self.failed {
            0 => Ok(()),
            failed => Err(Error::invalid(format!("{failed} DIDs could not be updated; run it again to go on"))),
        }
    }
}

pub(super) struct Update<'a> {
    /// The name and the details of each audit entry.
    pub audit: (&'a str, Value),
    pub concerns: fn(&Did) -> bool,
    pub change: &'a dyn Fn(&mut Data),
}

enum Step {
    Updated,
    Unchanged,
    Manual(Error),
}

impl Update<'_> {
    pub async fn apply_to_all(&self, app: &'static App, progress: impl Fn(&Tally)) -> Result<Tally> {
        let (mut tally, mut after) = (Tally::default(), String::new());
        while let Some(account) = account::next_after(app, &after).await? {
            after = account.did.to_string();
            let count = match self.apply(app, &account).await {
                Ok(Step::Updated) => &mut tally.updated,
                Ok(Step::Unchanged) => &mut tally.unchanged,
                Ok(Step::Manual(why)) => {
                    tracing::warn!(did = %account.did, %why, "only its owner can update this DID");
                    &mut tally.manual
                }
                Err(error) => {
                    tracing::warn!(did = %account.did, %error, "could not update a DID");
                    &mut tally.failed
                }
            };
            *count += 1;
            progress(&tally);
        }
        Ok(tally)
    }

    async fn apply(&self, app: &'static App, account: &Account) -> Result<Step> {
        if !(self.concerns)(&account.did) {
            return Ok(Step::Unchanged);
        }
        let operation = match publish::next_operation(app, account, self.change).await {
            Ok(Some(operation)) => operation,
            Ok(None) => return Ok(Step::Unchanged),
            // A did:web, a DID that is gone, or one that lists none of our keys.
            Err(error) if error.kind().status().is_client_error() => return Ok(Step::Manual(error)),
            Err(error) => return Err(error),
        };
        let tx = app.db.begin().await?;
        audit::record(&tx, &Actor::Operator, self.audit.0, Some(&account.did), self.audit.1.clone()).await?;
        publish::announce(app, tx, account, operation).await.map(|()| Step::Updated)
    }
}
