use anyhow::Result;
use codec::{Did, Tid};
use serde_json::json;

use super::{Which, announce::Announce, limit, print, progress::Progress, which};
use crate::{
    app::App,
    base::audit::Actor,
    recovery::{
        rewind::{self, Mode, Rewound},
        verify::{self, Depth, Report},
    },
    serve::xrpc::page,
    store::{
        account::{Account, Requester},
        repo::revision,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Emit #identity, #account and #sync again, for a relay that has lost track of an account.
    Announce(Announce),
    /// Check signatures, trees, records, blobs and counters. It changes nothing, and fails if it finds damage.
    Verify {
        /// A DID, handle or email address. Without it, every account.
        account: Option<String>,
        /// Do not read the bytes of blobs.
        #[arg(long)]
        skip_blobs: bool,
        /// Also resolve each active account's DID, which must name this host and the account's key.
        #[arg(long)]
        identity: bool,
    },
    /// List the retained revisions of a repository, from the newest.
    History {
        #[command(flatten)]
        which: Which,
        /// The most revisions to list.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
        /// The cursor that the previous page gave.
        #[arg(long, value_name = "REV")]
        cursor: Option<Tid>,
    },
    /// Put an account's records back as they were at a revision, in new commits.
    Rewind {
        #[command(flatten)]
        which: Which,
        /// A revision that `history` lists.
        #[arg(long)]
        rev: Tid,
        /// Only say what would change.
        #[arg(long)]
        dry_run: bool,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::Announce(announce) => announce.run(app).await,
            Self::Verify { account, skip_blobs, identity } => {
                verify(app, which::did(app, account).await?, Depth { blob_bytes: !skip_blobs, identity }).await
            }
            Self::History { which, limit, cursor } => history(app, &which.find(app).await?, limit, cursor).await,
            Self::Rewind { which, rev, dry_run } => {
                rewind(app, &which.find(app).await?.did, rev, if dry_run { Mode::DryRun } else { Mode::Write }).await
            }
        }
    }
}

async fn verify(app: &'static App, did: Option<Did>, depth: Depth) -> Result<()> {
    let line = Progress::default();
    let progress =
        move |so_far: &Report| line.show(format_args!("{} intact, {} damaged", so_far.verified, so_far.failed));
    let report = match did {
        Some(did) => verify::one(app.identities, &did, depth).await?,
        None => verify::all(app.identities, depth, progress).await?,
    };
    print(&report)?;
    report.require_intact()
}

async fn history(app: &App, account: &Account, limit: u32, cursor: Option<Tid>) -> Result<()> {
    let conn = app.db.conn().await?;
    let revisions = revision::list(&conn, account.id, cursor, limit).await?;
    print(&page("revisions", &revisions, limit.into(), |last| json!(last.rev)))
}

async fn rewind(app: &'static App, did: &Did, rev: Tid, mode: Mode) -> Result<()> {
    super::start_cores(app)?;
    let line = Progress::default();
    let progress =
        move |so_far: &Rewound| line.show(format_args!("{} records", so_far.created + so_far.updated + so_far.deleted));
    print(&rewind::rewind(app, did, rev, mode, Requester::Operator(&Actor::Operator), None, progress).await?)
}
