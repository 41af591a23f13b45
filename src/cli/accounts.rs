use std::io::{BufRead, IsTerminal, Read, stdin};

use anyhow::{Result, anyhow, bail};
use codec::Handle;
use protocol::crypto::random;
use serde_json::{Value, json};

use super::{Which, limit, print};
use crate::{
    app::App,
    base::audit::Actor,
    serve::xrpc::page,
    service::{
        moderation::subject::{self, Measure, Standing, Subject},
        signup::{self, NewAccount},
        status,
    },
    store::{
        account::{
            self, Account, Requester, factors,
            view::{self, AccountView},
        },
        blob, repo,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List accounts in order of email address.
    List {
        /// Only addresses that start with this.
        #[arg(long, value_name = "PREFIX")]
        email: Option<String>,
        /// The most accounts to list.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
        /// The cursor of the previous page.
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Show an account, its invites and what it stores.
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
    /// Hide an account and stop it from writing, at once and on every node.
    Takedown {
        #[command(flatten)]
        which: Which,
        /// A case number or note, which is kept with the takedown.
        #[arg(long = "ref", value_name = "TEXT")]
        reference: Option<String>,
    },
    /// Lift a takedown.
    Restore(Which),
    /// Lock an intruder out: set a new password, and revoke every session, app password and passkey.
    ResetPassword {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        password: Password,
    },
    /// Remove every second factor and passkey, for an owner who has lost them.
    ResetFactors(Which),
    /// Delete an account with its records, blobs and events. This cannot be undone.
    Delete {
        #[command(flatten)]
        which: Which,
        /// Do not ask first. Without a terminal to ask at, it is required.
        #[arg(long)]
        yes: bool,
    },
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
            Self::List { email, limit, cursor } => {
                let views =
                    view::search(&app.db.conn().await?, email.as_deref(), cursor.as_deref(), limit.into()).await?;
                let accounts: Vec<_> = views.iter().map(with_status).collect();
                print(&page("accounts", &accounts, limit.into(), |last| last["email"].clone()))
            }
            Self::Show(which) => show(app, &which.find(app).await?).await,
            Self::Create { handle, email, password: source } => {
                let password = source.get()?;
                let new = NewAccount {
                    handle,
                    email: &email,
                    password: &password,
                    invite_code: None,
                    recovery_key: None,
                    did: None,
                };
                print(&source.report(
                    &signup::create(app.identities, new, Requester::Operator(&Actor::Operator)).await?.account,
                    &password,
                ))
            }
            Self::Takedown { which, reference } => {
                set_takedown(app, &which, Measure { applied: true, reference }).await
            }
            Self::Restore(which) => set_takedown(app, &which, Measure { applied: false, reference: None }).await,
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
                    &json!({ "did": account.did, "removed": factors::reset(app.accounts.db, &account, &Actor::Operator).await? }),
                )
            }
            Self::Delete { which, yes } => {
                let account = which.find(app).await?;
                if !yes {
                    confirm_deletion(&account)?;
                }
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

fn read_line() -> Result<String> {
    Ok(stdin().lock().take(4096).lines().next().transpose()?.unwrap_or_default())
}

fn confirm_deletion(account: &Account) -> Result<()> {
    if !stdin().is_terminal() {
        bail!("nothing was deleted: there is no terminal to ask at, so pass --yes");
    }
    eprint!("This deletes {} ({}) for good. Type its handle to go on: ", account.handle, account.did);
    let confirmed = account::normalize(&read_line()?) == account.handle.as_str();
    confirmed.then_some(()).ok_or_else(|| anyhow!("nothing was deleted"))
}

fn with_status(view: &AccountView) -> Value {
    let mut shown = json!(view);
    shown["status"] = json!(view.status);
    if let Some(reference) = &view.takedown_ref {
        shown["takedownRef"] = json!(reference);
    }
    shown
}

async fn show(app: &App, account: &Account) -> Result<()> {
    let conn = app.db.conn().await?;
    let view = view::by_dids(&conn, &[account.did.as_str()]).await?.pop();
    let mut shown = with_status(&view.ok_or_else(|| anyhow!("the account has just been deleted"))?);
    let repo = repo::summary(&conn, account.id).await?;
    shown["repo"] = json!({ "rev": repo.rev, "records": repo.records, "blocks": repo.blocks, "bytes": repo.bytes });
    shown["blobs"] = json!(blob::usage(&conn, account.id).await?);
    print(&shown)
}

async fn set_takedown(app: &App, which: &Which, takedown: Measure) -> Result<()> {
    let account = which.find(app).await?;
    let subject = Subject::Account { did: account.did.clone() };
    subject::update(app, &Standing { subject, takedown: Some(takedown), deactivated: None }, &Actor::Operator).await?;
    show(app, &account).await
}
