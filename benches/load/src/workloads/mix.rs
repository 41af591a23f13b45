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

const ACCOUNTS: usize = 1000;
const CONNECTIONS: usize = 256;
const RELAYS: usize = 2;
const BLOB_BYTES: usize = 200_000;
const LIKE: &str = "app.bsky.feed.like";

/// Every other one is signed in by OAuth.
struct User<'a> {
    account: Account,
    grant: Option<Grant<'a>>,
}

impl User<'_> {
    fn auth(&self, method: &str, path: &str) -> String {
        self.grant.as_ref().map_or_else(|| self.account.auth.clone(), |grant| grant.headers(method, path))
    }
}

/// Of 100 requests, 80 are proxied, 8 write, 7 read records, 4 download a blob and 1 uploads one.
pub async fn real_mix(bench: &Bench<'_>) -> Result<Sample> {
    let (host, nonce) = (bench.host, Cell::default());
    let user = async |n: usize| -> Result<User> {
        let account = Account::sign_up(host, bench.domain).await?;
        let grant = if n.is_multiple_of(2) { Some(Grant::obtain(host, &account, &nonce).await?) } else { None };
        Ok(User { account, grant })
    };
    let users: Vec<_> = stream::iter(0..ACCOUNTS).map(user).buffered(4).try_collect().await?;
    let downloads = reads::downloads(bench, BLOB_BYTES).await?;
    let lists = Vec::from_iter(bench.small().iter().map(|account| {
        host.get(&format!("/xrpc/com.atproto.repo.listRecords?repo={}&collection={POST}&limit=50", account.did), "")
    }));
    let proxied = format!("atproto-proxy: {TLS_APPVIEW}#bsky_appview\r\naccept-encoding: gzip\r\n");
    let blob = &random_blob()[..BLOB_BYTES - 8];
    // HTTP/2 replies are not read for a nonce, and a fresh one outlasts the run.
    let fresh = host.fetch(&host.get(TIMELINE, &users[0].auth("GET", TIMELINE))).await?;
    nonce.set(fresh.header("dpop-nonce").ok_or("the server gave no nonce")?.to_owned());

    let build = |_, out: &mut Vec<u8>| {
        let user = &users[fastrand::usize(..users.len())];
        match fastrand::u32(..1000) {
            ..800 => out.extend(host.get(TIMELINE, &(user.auth("GET", TIMELINE) + &proxied))),
            800..856 => create(host, &user.account, &user.auth("POST", CREATE), LIKE, out),
            856..880 => create(host, &user.account, &user.auth("POST", CREATE), POST, out),
            880..915 => reads::ask_for_post(bench, reads::GET_RECORD, "", out),
            915..950 => out.extend(&lists[fastrand::usize(..lists.len())]),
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
