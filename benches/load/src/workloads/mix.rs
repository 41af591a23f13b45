//! Our assumption of a host's day, over HTTPS and HTTP/2.

use std::cell::Cell;

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::writes::{BLOB_TYPE, CREATE, UPLOAD, create};
use super::{Bench, https, random_blob, reads};
use crate::Result;
use crate::data::{Account, POST};
use crate::firehose::Subscriber;
use crate::measure::Sample;
use crate::oauth::Grant;
use crate::stand_in::{TIMELINE, TLS_APPVIEW};

pub const ACCOUNTS: usize = 1000;
const CONNECTIONS: usize = 256;
const RELAYS: usize = 2;
const BLOB_BYTES: usize = 200_000;
const LIKE: &str = "app.bsky.feed.like";

struct User<'a> {
    account: &'a Account,
    grant: Option<&'a Grant<'a>>,
}

impl User<'_> {
    fn auth(&self, method: &str, path: &str) -> String {
        self.grant.map_or_else(|| self.account.auth.clone(), |grant| grant.headers(method, path))
    }
}

pub async fn real_mix(bench: &Bench<'_>) -> Result<Sample> {
    let sign_ups = stream::iter(0..ACCOUNTS).map(|_| Account::sign_up(bench.host, bench.domain));
    let accounts: Vec<_> = sign_ups.buffered(4).try_collect().await?;
    let (under_oauth, others) = accounts.split_at(ACCOUNTS / 2);
    over(bench, under_oauth, others, bench.small()).await
}

/// Of 100 requests, 80 are proxied, 8 write, 7 read records, 4 download a blob and 1 uploads one. Half of those that
/// need a user come from `under_oauth`, and half from `others`. Lists are of the posts of `authors`.
pub async fn over(
    bench: &Bench<'_>,
    under_oauth: &[Account],
    others: &[Account],
    authors: &[Account],
) -> Result<Sample> {
    let (host, nonce) = (bench.host, Cell::default());
    let grants = stream::iter(under_oauth).map(|account| Grant::obtain(host, account, &nonce));
    let grants: Vec<_> = grants.buffered(4).try_collect().await?;
    let any_user = || {
        if fastrand::bool() {
            return User { account: &others[fastrand::usize(..others.len())], grant: None };
        }
        let n = fastrand::usize(..grants.len());
        User { account: &under_oauth[n], grant: Some(&grants[n]) }
    };
    let downloads = reads::downloads(bench, BLOB_BYTES).await?;
    let any_list = || {
        let did = &authors[fastrand::usize(..authors.len())].did;
        host.get(&format!("/xrpc/com.atproto.repo.listRecords?repo={did}&collection={POST}&limit=50"), "")
    };
    let proxied = format!("atproto-proxy: {TLS_APPVIEW}#bsky_appview\r\naccept-encoding: gzip\r\n");
    let blob = &random_blob()[..BLOB_BYTES - 8];
    // HTTP/2 replies are not read for a nonce, and a fresh one outlasts the run.
    let fresh = host.fetch(&host.get(TIMELINE, &grants[0].headers("GET", TIMELINE))).await?;
    nonce.set(fresh.header("dpop-nonce").ok_or("the server gave no nonce")?.to_owned());

    let build = |_, out: &mut Vec<u8>| {
        let user = any_user();
        match fastrand::u32(..1000) {
            ..800 => out.extend(host.get(TIMELINE, &(user.auth("GET", TIMELINE) + &proxied))),
            800..856 => create(host, user.account, &user.auth("POST", CREATE), LIKE, out),
            856..880 => create(host, user.account, &user.auth("POST", CREATE), POST, out),
            880..915 => reads::ask_for_post(bench, reads::GET_RECORD, "", out),
            915..950 => out.extend(any_list()),
            950..990 => out.extend(&downloads[fastrand::usize(..downloads.len())]),
            _ => {
                let new = [blob, &fastrand::u64(..).to_le_bytes()].concat();
                out.extend(host.post(UPLOAD, &user.auth("POST", UPLOAD), BLOB_TYPE, &new));
            }
        }
    };
    let follow = async |_| -> Result<()> {
        let mut relay = Subscriber::open(host).await?;
        loop {
            relay.next_message().await?;
        }
    };
    tokio::select! {
        Err(error) = try_join_all((0..RELAYS).map(follow)) => Err(error),
        sample = https::closed_loop(bench, CONNECTIONS, build) => sample,
    }
}
