//! Choosing accounts by filter or file, and asking before they are changed.

use std::{
    fs::File,
    io::{IsTerminal, Read, stdin},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use ipnet::IpNet;
use jiff::Timestamp;
use protocol::operator::list;

use super::{path, print, progress::Progress, read_line, time, which, word};
use crate::{
    app::App,
    base::{audit::Actor, config::Setting},
    service::moderation::{
        bulk::{self, Action, Plan, Selection},
        search::Filter,
    },
    store::account::{self, Account, Status},
};

const FILE_MAX_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Filters {
    /// Only accounts with this status.
    #[arg(long, value_parser = word::<Status>())]
    status: Option<Status>,
    /// Only those made at or after this time, such as 2026-03-01 or 2026-03-01T09:30. Without an offset it is in UTC.
    #[arg(long, value_name = "TIME", value_parser = time)]
    created_after: Option<Timestamp>,
    /// Only those made before this time.
    #[arg(long, value_name = "TIME", value_parser = time)]
    created_before: Option<Timestamp>,
    /// Only handles that contain this.
    #[arg(long, value_name = "PART")]
    handle: Option<String>,
    /// Only addresses that start with this.
    #[arg(long, value_name = "PREFIX")]
    email: Option<String>,
    /// Only addresses at this domain or its subdomains.
    #[arg(long, value_name = "DOMAIN")]
    email_domain: Option<String>,
    /// Only those that this invite code admitted.
    #[arg(long, value_name = "CODE")]
    invite: Option<String>,
    /// Only those that signed up from this address or network within 30 days.
    #[arg(long, value_name = "CIDR", value_parser = |text: &str| <IpNet as Setting>::parse(text.trim()))]
    network: Option<IpNet>,
    /// Only those that this bulk takedown holds down.
    #[arg(long, value_name = "NUMBER")]
    bulk: Option<i64>,
}

impl From<Filters> for Filter {
    fn from(filters: Filters) -> Self {
        let Filters { status, created_after, created_before, handle, email, email_domain, invite, network, bulk } =
            filters;
        Self { status, created_after, created_before, handle, email, email_domain, invite, network, bulk }
    }
}

#[derive(clap::Args)]
pub struct Targets {
    /// A DID, handle or email address. Without it, filters or a file choose the accounts, and staff are skipped.
    account: Option<String>,
    #[command(flatten)]
    filters: Filters,
    /// A file with an account on each line, or `-` for standard input.
    #[arg(long, value_parser = path())]
    file: Option<PathBuf>,
    /// Only say what would change.
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first. Without a terminal to ask at, a deletion or a change of many accounts requires it.
    #[arg(long)]
    yes: bool,
    /// Go on even if every account matches, or every active one.
    #[arg(long)]
    everyone: bool,
}

impl Targets {
    /// Changes many accounts. If a single one is named, it is given back instead, for the caller to change.
    pub async fn run(self, app: &App, action: Action) -> Result<Option<Account>> {
        let filter = Some(Filter::from(self.filters)).filter(|filter| *filter != Filter::default());
        let selection = match (self.account, filter, self.file) {
            (Some(name), None, None) => {
                let account = which::find(app, &name).await?;
                let Account { did, handle, .. } = &account;
                if self.dry_run {
                    return print(&serde_json::json!({ "accounts": [{ "did": did, "handle": handle }] }))
                        .map(|()| None);
                }
                if matches!(action, Action::Delete) && !self.yes {
                    confirm(&format!("This deletes {handle} ({did}) for good"), handle.as_str(), "--yes")?;
                }
                return Ok(Some(account));
            }
            (None, Some(filter), None) => Selection::Matching(filter),
            (None, None, Some(file)) => read(&file).with_context(|| format!("cannot read {}", file.display()))?,
            _ => bail!("give one of these: an account, filters, or --file"),
        };
        let plan = bulk::plan(app.db, action, &selection, &Actor::Operator).await?;
        if self.dry_run {
            return print(&plan).map(|()| None);
        }
        let total = plan.accounts.len();
        if total > 0 && !self.yes {
            confirm(&summary(&plan), &total.to_string(), "--yes")?;
        }
        if plan.everyone && !self.everyone {
            confirm("This matches everyone on the server", "everyone", "--everyone")?;
        }
        let line = Progress::default();
        let done =
            plan.run(app, true, &Actor::Operator, move |count| line.show(format_args!("{count} of {total}"))).await;
        print(&done.context("it stopped part of the way; repeat the command to go on")?).map(|()| None)
    }
}

fn read(file: &Path) -> Result<Selection> {
    let source: Box<dyn Read> = if file == Path::new("-") { Box::new(stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    if source.take(FILE_MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > FILE_MAX_BYTES {
        bail!("it is over {} MiB; split it", FILE_MAX_BYTES >> 20);
    }
    // This heeds a byte order mark, which Windows writes.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        bail!("it is not text");
    }
    Ok(Selection::Named(list::names(&text).map(str::to_owned).collect()))
}

fn summary(plan: &Plan) -> String {
    let verb = match plan.action {
        Action::Takedown { .. } => "takes down",
        Action::Restore => "restores",
        Action::Delete => "deletes, for good,",
    };
    let some = Vec::from_iter(plan.accounts.iter().take(5).map(|target| target.handle.as_str()));
    format!("This {verb} {} of the accounts, such as {}", plan.accounts.len(), some.join(", "))
}

fn confirm(warning: &str, answer: &str, flag: &str) -> Result<()> {
    if !stdin().is_terminal() {
        bail!("{warning}. Nothing was changed: there is no terminal to ask at, so pass {flag}");
    }
    eprint!("{warning}. Type {answer} to go on: ");
    if account::normalize(&read_line()?) != answer {
        bail!("nothing was changed");
    }
    Ok(())
}
