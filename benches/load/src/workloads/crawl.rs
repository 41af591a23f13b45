//! A crawler that pages through `listRepos` and exports each small repository.

use std::cell::RefCell;
use std::collections::HashSet;

use futures_util::future::try_join_all;

use super::Bench;
use crate::Result;
use crate::data::SMALL_POSTS;
use crate::http::{Connection, form};
use crate::measure::{Sample, exchange};

const CONNECTIONS: usize = 16;
const REPOSITORIES_PER_PASS: usize = 10_000;

/// A pass goes on where the last one ended, so no repository is exported twice before the list starts again.
pub async fn crawl(bench: &Bench<'_>) -> Result<Sample> {
    let small = bench.accounts.iter().filter(|account| account.posts <= SMALL_POSTS);
    let small: HashSet<_> = small.map(|account| account.did.as_str()).collect();
    let mut cursor = String::new();
    let pass = async || {
        let mut connections = try_join_all((0..CONNECTIONS).map(|_| bench.host.connect())).await?;
        let mut exported = 0;
        loop {
            let page = bench.host.query(&format!("com.atproto.sync.listRepos?limit=1000{cursor}")).await?;
            let listed = page["repos"].as_array().ok_or("listRepos gave no list")?;
            let mut dids = Vec::from_iter(listed.iter().filter_map(|repo| small.get(repo["did"].as_str()?).copied()));
            dids.truncate(REPOSITORIES_PER_PASS - exported);
            exported += dids.len();
            cursor = page["cursor"].as_str().map(|next| format!("&{}", form(&[("cursor", next)]))).unwrap_or_default();
            export(bench, &mut connections, dids).await?;
            if (cursor.is_empty() && exported > 0) || exported == REPOSITORIES_PER_PASS {
                return Ok(exported);
            }
        }
    };
    bench.passes(pass).await
}

async fn export(bench: &Bench<'_>, connections: &mut [Connection], dids: Vec<&str>) -> Result<()> {
    let waiting = RefCell::new(dids.into_iter());
    let next = || waiting.borrow_mut().next();
    let clients = connections.iter_mut().map(async |connection| {
        while let Some(did) = next() {
            let request = bench.host.get(&format!("/xrpc/com.atproto.sync.getRepo?did={did}"), "");
            exchange(connection, &request, &[], None).await??;
        }
        Ok(())
    });
    try_join_all(clients).await.map(drop)
}
