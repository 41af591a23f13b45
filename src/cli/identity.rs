use anyhow::{Result, anyhow, bail, ensure};
use serde_json::json;

use super::{environment::Sources, print, progress::Progress};
use crate::{
    app::App,
    base::config::{Config, Origin, Setting, env_file, identity::UserDomain},
    dev::Role,
    service::identity::{
        bulk::Tally,
        relocation::{self, Renaming},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move the host to another hostname, with everyone still signed in. Each run takes the next step, and says what
    /// is left.
    Move {
        /// The new hostname, or the new public URL.
        #[arg(value_parser = origin)]
        hostname: Origin,
        /// Rename the handles under one domain to another [default: from the old hostname to the new, if it has any].
        #[arg(long, value_name = "OLD=NEW", value_parser = renaming)]
        handles: Option<Renaming>,
        /// Rename no handle.
        #[arg(long, conflicts_with = "handles")]
        keep_handles: bool,
    },
    /// After a change of ATOLL_PUBLIC_URL, point each did:plc that names the old URL to the new one.
    Repoint,
}

fn origin(text: &str) -> Result<Origin, String> {
    let text = text.trim();
    if text.contains("://") { Origin::parse(text) } else { Origin::parse(&format!("https://{text}")) }
}

fn renaming(text: &str) -> Result<Renaming, String> {
    let (from, to) = text.split_once('=').ok_or("it must be OLD=NEW, such as .old.example=.new.example")?;
    Ok(Renaming { from: UserDomain::parse(from.trim())?, to: UserDomain::parse(to.trim())? })
}

impl Command {
    pub async fn run(self, sources: &Sources) -> Result<()> {
        let node = sources.open(Role::Command)?;
        let Self::Move { hostname: new, handles, keep_handles } = self else {
            node.check().await?;
            let tally = repoint(node.app, None).await?;
            return print(&tally).and(tally.require_complete());
        };
        let config = node.app.config;
        let old = if config.server.public_url == new { config.server.issuer() } else { &config.server.public_url };
        ensure!(*old != new, "this host is at {new} already, and no move is under way");
        let domains = &config.identity.user_domains;
        let by_hostname =
            || renaming(&format!("{}={}", old.host(), new.host())).ok().filter(|it| domains.contains(&it.from));
        let handles = handles.or_else(by_hostname).filter(|it| !keep_handles && it.from != it.to);
        if let Some(Renaming { from, .. }) = &handles {
            ensure!(domains.contains(from), "{} is not in ATOLL_AVAILABLE_USER_DOMAINS", from.as_str());
        }
        if config.server.public_url != new {
            return change_settings(sources, config, &new, handles.as_ref());
        }
        node.check().await?;
        move_accounts(node.app, handles.as_ref()).await
    }
}

fn change_settings(sources: &Sources, config: &Config, new: &Origin, handles: Option<&Renaming>) -> Result<()> {
    let server = &config.server;
    if let Some(former) = server.former_url.as_ref().filter(|former| *former != new) {
        bail!("the move from {former} is not over; remove ATOLL_FORMER_PUBLIC_URL first");
    }
    let web_did = |origin: &Origin| format!("did:web:{}", origin.authority().replace(':', "%3A"));
    let did = if server.did.as_str() == web_did(&server.public_url) { web_did(new) } else { server.did.to_string() };
    let aliases = Vec::from_iter(config.own_dids().map(|own| own.as_str()).filter(|own| *own != did));
    let renamed = handles.map(|handles| &handles.to);
    let others = config.identity.user_domains.iter().filter(|domain| Some(*domain) != renamed);
    let domains = Vec::from_iter(renamed.into_iter().chain(others).map(UserDomain::as_str));
    let mut lines = vec![
        ("ATOLL_PUBLIC_URL", new.to_string()),
        ("ATOLL_FORMER_PUBLIC_URL", server.public_url.to_string()),
        ("ATOLL_PDS_DID_ALIASES", aliases.join(",")),
        ("ATOLL_PDS_DID", did),
        ("ATOLL_AVAILABLE_USER_DOMAINS", domains.join(",")),
    ];
    lines.extend(server.bare_host.as_ref().map(|_| ("PHX_HOST", String::new())));
    let lines = Vec::from_iter(lines.into_iter().map(|(name, value)| (name.to_owned(), value)));
    let is_overridden = lines.iter().any(|(name, _)| std::env::var_os(name).is_some());
    match sources.env_file.as_ref().filter(|_| !is_overridden) {
        Some(file) => {
            env_file::rewrite(file, &lines).map(|()| eprintln!("atoll: {} has the new name", file.display()))?
        }
        None => lines.iter().for_each(|(name, value)| print!("{}", env_file::line(name, value))),
    }
    let names = renamed.map(|domain| format!(" and *{}", domain.as_str())).unwrap_or_default();
    eprintln!(
        "atoll: point {}{names} at this host in DNS, restart every node with these settings, and repeat this command",
        new.host()
    );
    Ok(())
}

async fn move_accounts(app: &'static App, handles: Option<&Renaming>) -> Result<()> {
    let here = &app.config.server.public_url;
    ensure!(
        relocation::is_served(app.identities).await?,
        "no node has started as {here}; restart them, and repeat this"
    );
    if let Some(Renaming { to, .. }) = handles {
        let is_listed = app.config.identity.user_domains.contains(to);
        ensure!(is_listed, "{} is not in ATOLL_AVAILABLE_USER_DOMAINS; add it, or pass --keep-handles", to.as_str());
    }
    // A DID that names a host which nobody can reach takes its account off the network.
    super::doctor::require_reachable(app).await.map_err(|why| anyhow!("no DID was changed. {why}"))?;
    let tally = repoint(app, handles).await?;
    let mut report = json!(tally);
    if let Some(Renaming { from, .. }) = handles {
        report["oldHandles"] = relocation::handles_under(app.identities, from).await?.into();
    }
    print(&report).and(tally.require_complete())?;
    if tally.manual > 0 {
        eprintln!("atoll: warning: the owners of the {} DIDs named above must point them to {here}", tally.manual);
    }
    eprintln!("atoll: the accounts have moved; `atoll doctor` says what still needs the old name");
    Ok(())
}

async fn repoint(app: &'static App, handles: Option<&Renaming>) -> Result<Tally> {
    let line = Progress::default();
    let progress = move |so_far: &Tally| line.show(format_args!("{} DIDs", so_far.total()));
    Ok(relocation::repoint(app.identities, handles, progress).await?)
}
