//! The same work on repositories of different sizes. `ACCOUNT` is the index of one.

use crate::Result;
use crate::data::{POST, SMALL_ACCOUNTS, post_key, write_post};
use crate::http::{JSON, end_head};
use crate::measure::Sample;
use crate::usage::megabytes;
use crate::workloads::{Bench, writes};

pub const SMALL: usize = 0;
pub const LARGEST: usize = SMALL_ACCOUNTS;
pub const TENTH: usize = SMALL_ACCOUNTS + 1;
pub const MEMORY_BEFORE: &str = "MB before";

pub async fn create<const ACCOUNT: usize>(bench: &Bench<'_>) -> Result<Sample> {
    bench.closed_loop(1, |_, out| bench.create_any(&bench.accounts[ACCOUNT], out)).await
}

/// Rewrites posts all over the tree, where no cache has the path.
pub async fn update<const ACCOUNT: usize>(bench: &Bench<'_>) -> Result<Sample> {
    let account = &bench.accounts[ACCOUNT];
    let build = |_, out: &mut Vec<u8>| {
        let rkey = post_key(fastrand::usize(..account.posts));
        let mut body = format!(r#"{{"repo":"{}","collection":"{POST}","rkey":"{rkey}","record":"#, account.did);
        write_post(&mut body);
        *out = bench.host.post("/xrpc/com.atproto.repo.putRecord", &account.auth, JSON, (body + "}").as_bytes());
    };
    bench.closed_loop(1, build).await
}

pub fn export_request(bench: &Bench<'_>, account: usize) -> Vec<u8> {
    bench.host.get(&format!("/xrpc/com.atproto.sync.getRepo?did={}", bench.accounts[account].did), "")
}

pub async fn export<const ACCOUNT: usize>(bench: &Bench<'_>) -> Result<Sample> {
    let before = bench.pid.and_then(|pid| megabytes(&format!("/proc/{pid}/status"), "VmRSS:"));
    let sample = bench.any_of(1, &[export_request(bench, ACCOUNT)]).await?;
    Ok(sample.with(MEMORY_BEFORE, before.ok_or("the server's memory cannot be read")?))
}

pub async fn archive(bench: &Bench<'_>, account: usize) -> Result<Vec<u8>> {
    Ok(bench.host.fetch(&export_request(bench, account)).await?.success("getRepo")?.body)
}

pub async fn import<const ACCOUNT: usize>(bench: &Bench<'_>) -> Result<Sample> {
    import_archive(bench, &archive(bench, ACCOUNT).await?).await
}

pub async fn import_archive(bench: &Bench<'_>, archive: &[u8]) -> Result<Sample> {
    let request = |account: &crate::data::Account| {
        let mut head =
            bench.host.post_head("/xrpc/com.atproto.repo.importRepo", &account.auth, "application/vnd.ipld.car");
        end_head(&mut head, archive.len());
        head
    };
    writes::imports(bench, request, archive, bench.timing.window).await
}
