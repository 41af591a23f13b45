//! Signing up, signing in and staying signed in.

use std::cell::Cell;

use futures_util::future::try_join_all;

use super::Bench;
use crate::Result;
use crate::data::{Account, sign_up_request};
use crate::http::{Connection, text};
use crate::measure::{Run, Sample};
use crate::oauth::Grant;

/// Each of these requests hashes a password, so more connections would only wait.
const HASHING_CONNECTIONS: usize = 16;

pub async fn sign_up(bench: &Bench<'_>) -> Result<Sample> {
    bench.closed_loop(HASHING_CONNECTIONS, |_, out| *out = sign_up_request(bench.host, bench.domain)).await
}

/// It has accounts of its own, since many new sessions would end those that other workloads use.
pub async fn sign_in(bench: &Bench<'_>) -> Result<Sample> {
    let mut requests = Vec::new();
    for _ in 0..HASHING_CONNECTIONS {
        requests.push(Account::sign_up(bench.host, bench.domain).await?.sign_in_request(bench.host));
    }
    bench.closed_loop(requests.len(), |n, out| out.extend(&requests[n])).await
}

pub async fn refresh(bench: &Bench<'_>) -> Result<Sample> {
    let (host, mut tokens) = (bench.host, Vec::new());
    for account in bench.small() {
        tokens.push(text(&host.fetch(&account.sign_in_request(host)).await?.json("createSession")?, "refreshJwt")?);
    }
    let renew = async |token: &mut String, connection: &mut Connection| {
        let headers = format!("authorization: Bearer {token}\r\ncontent-length: 0\r\n");
        let request = host.bare("POST", "/xrpc/com.atproto.server.refreshSession", &headers);
        *token = text(&connection.fetch(&request).await?.json("refreshSession")?, "refreshJwt")?;
        Ok(())
    };
    rotate(bench, tokens, renew).await
}

pub async fn oauth_token(bench: &Bench<'_>) -> Result<Sample> {
    let nonce = Cell::default();
    rotate(bench, bench.grants(&nonce).await?, Grant::refresh).await
}

/// A connection for each session. A request needs the token from the reply before it, so one error ends the workload.
async fn rotate<T>(
    bench: &Bench<'_>,
    sessions: Vec<T>,
    renew: impl AsyncFn(&mut T, &mut Connection) -> Result<()>,
) -> Result<Sample> {
    let run = Run::begin(bench.timing);
    let clients = sessions.into_iter().map(async |mut session| {
        let mut connection = bench.host.connect().await?;
        run.repeat(async || renew(&mut session, &mut connection).await.map(Ok)).await
    });
    tokio::try_join!(try_join_all(clients), run.watch_cpu(bench.pid))?;
    Ok(run.finish())
}
