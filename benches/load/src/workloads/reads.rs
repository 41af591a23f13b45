use std::net::Ipv4Addr;

use futures_util::future::try_join_all;
use serde_json::json;

use super::{Bench, random_blob, writes};
use crate::Result;
use crate::data::{self, POST, post_key};
use crate::http::{form, text};
use crate::measure::{Sample, exchange};
use crate::stand_in::{LAGGING_TIMELINE, SLOW_TIMELINE, SLOWNESS, TIMELINE, TLS_APPVIEW};

pub const GET_RECORD: &str = "com.atproto.repo.getRecord?repo";
const SLOW_REQUESTS: u32 = 5000;
const PAGES_PER_ACCOUNT: usize = 4;
/// Forwarded addresses come from the range that is set aside for benchmarks. Nothing is sent to them.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const ADDRESSES: u32 = 100_000;

pub async fn get_record(bench: &Bench<'_>) -> Result<Sample> {
    any_post(bench, GET_RECORD, &[String::new()]).await
}

/// `get_record` while thousands of proxied requests wait for a slow AppView.
pub async fn beside_slow_proxy(bench: &Bench<'_>) -> Result<Sample> {
    let wait = async |n: u32| -> Result<Sample> {
        tokio::time::sleep(SLOWNESS * n / SLOW_REQUESTS).await;
        let request = bench.host.get(SLOW_TIMELINE, &bench.small()[n as usize % bench.small().len()].auth);
        let mut connection = bench.host.connect().await?;
        loop {
            exchange(&mut connection, &request, &[], None).await??;
        }
    };
    tokio::select! {
        Err(error) = try_join_all((0..SLOW_REQUESTS).map(wait)) => Err(error),
        sample = get_record(bench) => sample,
    }
}

/// `get_record` through a reverse proxy.
pub async fn forwarded(bench: &Bench<'_>) -> Result<Sample> {
    let header = |n| format!("x-forwarded-for: {}\r\n", Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + n));
    any_post(bench, GET_RECORD, &(0..ADDRESSES).map(header).collect::<Vec<_>>()).await
}

pub async fn proof(bench: &Bench<'_>) -> Result<Sample> {
    any_post(bench, "com.atproto.sync.getRecord?did", &[String::new()]).await
}

/// Asks for a random post of a random account, with any of `headers`.
async fn any_post(bench: &Bench<'_>, method: &str, headers: &[String]) -> Result<Sample> {
    bench.closed_loop(64, |_, out| ask_for_post(bench, method, &headers[fastrand::usize(..headers.len())], out)).await
}

pub fn ask_for_post(bench: &Bench<'_>, method: &str, header: &str, out: &mut Vec<u8>) {
    let account = &bench.accounts[fastrand::usize(..bench.accounts.len())];
    let key = post_key(fastrand::usize(..account.posts)).text();
    let line = ["GET /xrpc/", method, "=", &account.did, "&collection=", POST, "&rkey=", &key, " HTTP/1.1\r\n"];
    for part in line.into_iter().chain(["host: ", &bench.host.0, "\r\n", header, "\r\n"]) {
        out.extend(part.as_bytes());
    }
}

pub async fn list_records(bench: &Bench<'_>) -> Result<Sample> {
    let mut requests = Vec::new();
    for account in bench.accounts {
        let first = format!("com.atproto.repo.listRecords?repo={}&collection={POST}&limit=50", account.did);
        let mut page = first.clone();
        for _ in 0..PAGES_PER_ACCOUNT {
            requests.push(bench.host.get(&format!("/xrpc/{page}"), ""));
            page = format!("{first}&{}", form(&[("cursor", &text(&bench.host.query(&page).await?, "cursor")?)]));
        }
    }
    bench.any_of(64, &requests).await
}

pub async fn get_session(bench: &Bench<'_>) -> Result<Sample> {
    signed_in(bench, "/xrpc/com.atproto.server.getSession", "").await
}

pub async fn proxy(bench: &Bench<'_>) -> Result<Sample> {
    signed_in(bench, TIMELINE, "").await
}

/// The AppView is reached over TLS.
pub async fn proxy_tls(bench: &Bench<'_>) -> Result<Sample> {
    signed_in(bench, TIMELINE, &format!("atproto-proxy: {TLS_APPVIEW}#bsky_appview\r\n")).await
}

pub async fn proxy_oauth(bench: &Bench<'_>) -> Result<Sample> {
    bench.under_oauth(|_, grant, out| out.extend(bench.host.get(TIMELINE, &grant.headers("GET", TIMELINE)))).await
}

/// Read-after-write: each account has a post that the AppView has not seen, for the server to splice in.
pub async fn proxy_own_writes(bench: &Bench<'_>) -> Result<Sample> {
    bench.stand_in.lag_at(data::now());
    for account in bench.small() {
        let mut request = Vec::new();
        writes::create_post(bench.host, account, &account.auth, &mut request);
        bench.host.fetch(&request).await?.success("createRecord")?;
        let timeline = bench.host.fetch(&bench.host.get(LAGGING_TIMELINE, &account.auth)).await?.json("getTimeline")?;
        if timeline["feed"][0]["post"]["author"]["did"] != account.did {
            return Err("the server did not add the account's own post to its timeline".into());
        }
    }
    signed_in(bench, LAGGING_TIMELINE, "").await
}

/// The same request from each small account, on a connection of its own.
async fn signed_in(bench: &Bench<'_>, path: &str, headers: &str) -> Result<Sample> {
    let requests: Vec<_> =
        bench.small().iter().map(|account| bench.host.get(path, &(account.auth.clone() + headers))).collect();
    bench.closed_loop(requests.len(), |n, out| out.extend(&requests[n])).await
}

pub async fn export(bench: &Bench<'_>) -> Result<Sample> {
    let request = bench.host.get(&format!("/xrpc/com.atproto.sync.getRepo?did={}", bench.large().did), "");
    let archive = bench.host.fetch(&request).await?.success("getRepo")?.body;
    if codec::car::Reader::new(&archive)?.try_fold(0, |count, block| block.map(|_| count + 1))? < bench.large().posts {
        return Err("the export is incomplete".into());
    }
    bench.any_of(1, &[request]).await
}

pub async fn blob_get(bench: &Bench<'_>) -> Result<Sample> {
    bench.any_of(16, &downloads(bench, 512 * 1024).await?).await
}

/// Gives each small account a blob, and makes the requests for them.
pub async fn downloads(bench: &Bench<'_>, bytes: usize) -> Result<Vec<Vec<u8>>> {
    let (host, mut requests) = (bench.host, Vec::new());
    for account in bench.small() {
        let upload = host.post(writes::UPLOAD, &account.auth, writes::BLOB_TYPE, &random_blob()[..bytes]);
        let blob = &host.fetch(&upload).await?.json("uploadBlob")?["blob"];
        // A blob is served once a record cites it.
        let record = json!({ "$type": "com.example.file", "file": blob });
        let input = json!({ "repo": account.did, "collection": record["$type"], "record": record });
        host.procedure("com.atproto.repo.createRecord", &account.auth, &input).await?;
        let path = format!("/xrpc/com.atproto.sync.getBlob?did={}&cid={}", account.did, text(&blob["ref"], "$link")?);
        requests.push(host.get(&path, ""));
    }
    Ok(requests)
}
