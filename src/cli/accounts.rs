use anyhow::Result;
use codec::Handle;
use protocol::crypto::random;
use serde_json::{Value, json};

use super::{
    Which,
    bulk::{Filters, Targets},
    limit, print, read_line, word,
};
use crate::{
    app::App,
    base::audit::Actor,
    service::{
        identity::{handle, publish},
        limits,
        mailed_codes::{self, Resend},
        moderation::{
            bulk::Action,
            details,
            search::{self, Sort},
            subject::{self, Measure, Standing, Subject},
        },
        signup::{self, NewAccount},
        status,
    },
    store::account::{self, Account, Requester, email, factors},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the accounts that meet every filter.
    List {
        #[command(flatten)]
        filters: Filters,
        /// The order. With `storage` the largest comes first.
        #[arg(long, default_value = "email", value_parser = word::<Sort>())]
        sort: Sort,
        /// The most accounts to list.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
        /// The cursor of the previous page.
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Show an account: its invites, storage, quotas, sessions, credentials and recent mail.
    Show(Which),
    /// Create an account. It needs no invite, and may have a reserved handle.
    Create {
        /// Its handle, under one of this server's domains.
        #[arg(long)]
        handle: Handle,
        /// Its email address.
        #[arg(long)]
        email: String,
        #[command(flatten)]
        password: Password,
    },
    /// Hide accounts and stop them from writing, at once and on every node.
    Takedown {
        #[command(flatten)]
        targets: Targets,
        /// A case number or note, which is kept with the takedown.
        #[arg(long = "ref", value_name = "TEXT")]
        reference: Option<String>,
    },
    /// Lift takedowns. With --bulk it undoes a bulk takedown.
    Restore(Targets),
    /// Void the password, and revoke every session, app password, passkey and code. The owner then resets it by mail.
    Lock(Which),
    /// Change an account's email address. The new one starts unconfirmed.
    SetEmail {
        #[command(flatten)]
        which: Which,
        /// The new address.
        email: String,
    },
    /// Change an account's handle. It may be a reserved one.
    SetHandle {
        #[command(flatten)]
        which: Which,
        /// The new handle.
        handle: String,
    },
    /// Mail an account a new code.
    ResendMail {
        #[command(flatten)]
        which: Which,
        /// What the code is for.
        #[arg(value_parser = word::<Resend>())]
        kind: Resend,
    },
    /// Lock an intruder out: set a new password, and revoke every session, app password and passkey.
    ResetPassword {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        password: Password,
    },
    /// Remove every second factor and passkey, for an owner who has lost them.
    ResetFactors(Which),
    /// Save an account's records, files, preferences and own data as a zip file, without any secret.
    Export {
        #[command(flatten)]
        which: Which,
        /// The zip file to create.
        file: std::path::PathBuf,
    },
    /// Delete accounts with their records, blobs and events. This cannot be undone.
    Delete(Targets),
}

#[derive(clap::Args)]
pub struct Password {
    /// Read the password from the first line of standard input, instead of making one up and printing it.
    #[arg(long)]
    password_stdin: bool,
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::List { filters, sort, limit, cursor } => {
                let page =
                    search::page(app.db, &filters.into(), sort, cursor.as_deref(), limit, &Actor::Operator).await?;
                if page.accounts.is_empty() && cursor.is_none() {
                    eprintln!("No account matches.");
                }
                print(&page)
            }
            Self::Show(which) => show(app, &which.find(app).await?).await,
            Self::Create { handle, email, password: source } => {
                let password = source.get()?;
                let new = NewAccount {
                    handle,
                    email: &email,
                    password: &password,
                    invite_code: None,
                    verification: signup::Verification::Passed,
                    recovery_key: None,
                    did: None,
                    network: None,
                };
                print(&source.report(
                    &signup::create(app.identities, new, Requester::Operator(&Actor::Operator)).await?.account,
                    &password,
                ))
            }
            Self::Takedown { targets, reference } => {
                set_takedown(app, targets, Measure { applied: true, reference }).await
            }
            Self::Restore(targets) => set_takedown(app, targets, Measure { applied: false, reference: None }).await,
            Self::Lock(which) => {
                let account = which.find(app).await?;
                let revoked = account::lock_out(app.accounts, &account, &Actor::Operator).await?;
                print(
                    &json!({ "did": account.did, "handle": account.handle, "email": account.email, "revoked": revoked }),
                )
            }
            Self::SetEmail { which, email } => {
                let account = which.find(app).await?;
                email::set(app.accounts, &account, &email, &Actor::Operator).await?;
                show(app, &account).await
            }
            Self::SetHandle { which, handle } => {
                let (account, handle) = (which.find(app).await?, handle::parse(handle.trim_start_matches('@'))?);
                publish::update_handle(app.identities, &account, &handle, Requester::Operator(&Actor::Operator))
                    .await?;
                show(app, &account).await
            }
            Self::ResendMail { which, kind } => {
                let account = which.find(app).await?;
                mailed_codes::resend(app, &account, kind, &Actor::Operator).await?;
                print(&json!({ "did": account.did, "queued": kind, "to": account.email }))
            }
            Self::ResetPassword { which, password: source } => {
                let account = which.find(app).await?;
                let password = source.get()?;
                let revoked = account::take_back(app.accounts, &account, &password, &Actor::Operator).await?;
                let mut report = source.report(&account, &password);
                // Whoever reads this address can reset the password again, and an intruder may have changed it.
                (report["email"], report["revoked"]) = (json!(account.email), json!(revoked));
                print(&report)
            }
            Self::ResetFactors(which) => {
                let account = which.find(app).await?;
                print(
                    &json!({ "did": account.did, "removed": factors::reset(app.accounts, &account, &Actor::Operator).await? }),
                )
            }
            Self::Export { which, file } => super::export::save(app, &which.find(app).await?, file).await,
            Self::Delete(targets) => {
                let Some(account) = targets.run(app, Action::Delete).await? else { return Ok(()) };
                status::delete(app, &account, &Actor::Operator).await?;
                print(&json!({ "did": account.did, "handle": account.handle, "status": "deleted" }))
            }
        }
    }
}

impl Password {
    fn get(&self) -> Result<String> {
        if self.password_stdin { read_line() } else { Ok(random::token::<24>()) }
    }

    fn report(&self, account: &Account, password: &str) -> Value {
        let mut report = json!({ "did": account.did, "handle": account.handle });
        if !self.password_stdin {
            report["password"] = password.into();
        }
        report
    }
}

async fn show(app: &App, account: &Account) -> Result<()> {
    let mut shown = json!(details::of(app, account, &Actor::Operator).await?);
    shown["budgets"] = json!(limits::budgets_of(app.config, app.db, &app.limiter, account).await?);
    print(&shown)
}

async fn set_takedown(app: &App, targets: Targets, takedown: Measure) -> Result<()> {
    let action =
        if takedown.applied { Action::Takedown { reference: takedown.reference.clone() } } else { Action::Restore };
    let Some(account) = targets.run(app, action).await? else { return Ok(()) };
    let subject = Subject::Account { did: account.did.clone() };
    subject::update(app, &Standing { subject, takedown: Some(takedown), deactivated: None }, &Actor::Operator).await?;
    show(app, &account).await
}
