use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::{Bench, random_blob};
use crate::Result;
use crate::data::{Account, Archive, LARGE_POSTS, POST, SMALL_ACCOUNTS, SMALL_POSTS, write_post};
use crate::firehose::Subscriber;
use crate::http::{Host, JSON, end_head};
use crate::measure::{Load, Run, Sample, Tally, exchange};
use crate::records::write_record;
use crate::usage::Cpu;

pub const UPLOAD: &str = "/xrpc/com.atproto.repo.uploadBlob";
pub const BLOB_TYPE: &str = "application/octet-stream";
pub const CREATE: &str = "/xrpc/com.atproto.repo.createRecord";
const SUBSCRIBERS: usize = 200;
/// Time for a server to attach new subscribers, and to send out what earlier workloads wrote.
const SETTLE: Duration = Duration::from_secs(1);

pub fn create_post(host: &Host, account: &Account, auth: &str, out: &mut Vec<u8>) {
    create(host, account, auth, POST, out);
}

pub fn create(host: &Host, account: &Account, auth: &str, collection: &str, out: &mut Vec<u8>) {
    let mut body = String::with_capacity(512);
    body.extend([r#"{"repo":""#, &account.did, r#"","collection":""#, collection, r#"","record":"#]);
    write_record(collection, &mut body);
    body.push('}');
    out.extend(host.post_head(CREATE, auth, JSON));
    end_head(out, body.len());
    out.extend(body.as_bytes());
}

impl Bench<'_> {
    /// Makes posts as the account that `author` picks for a connection.
    pub(super) fn posts(&self, author: impl Fn(usize) -> usize) -> impl Fn(usize, &mut Vec<u8>) {
        move |connection, out| {
            let account = &self.accounts[author(connection)];
            create_post(self.host, account, &account.auth, out);
        }
    }
}

pub fn anyone(_connection: usize) -> usize {
    fastrand::usize(..SMALL_ACCOUNTS)
}

pub async fn write_many(bench: &Bench<'_>) -> Result<Sample> {
    bench.closed_loop(64, bench.posts(|connection| connection)).await
}

pub async fn write_many_oauth(bench: &Bench<'_>) -> Result<Sample> {
    bench.under_oauth(|account, grant, out| create_post(bench.host, account, &grant.headers("POST", CREATE), out)).await
}

pub async fn write_big(bench: &Bench<'_>) -> Result<Sample> {
    bench.closed_loop(8, bench.posts(|_| SMALL_ACCOUNTS)).await
}

pub async fn write_serial(bench: &Bench<'_>) -> Result<Sample> {
    bench.closed_loop(1, bench.posts(anyone)).await
}

pub async fn apply_200(bench: &Bench<'_>) -> Result<Sample> {
    let build = |connection: usize, out: &mut Vec<u8>| {
        let account = &bench.accounts[connection];
        let mut body = format!(r#"{{"repo":"{}","writes":["#, account.did);
        for n in 1..=200 {
            body.extend([r#"{"$type":"com.atproto.repo.applyWrites#create","collection":""#, POST, r#"","value":"#]);
            write_post(&mut body);
            body.push_str(if n < 200 { "}," } else { "}]}" });
        }
        *out = bench.host.post("/xrpc/com.atproto.repo.applyWrites", &account.auth, JSON, body.as_bytes());
    };
    bench.closed_loop(8, build).await
}

pub async fn write_to_frame(bench: &Bench<'_>) -> Result<Sample> {
    tokio::time::sleep(SETTLE).await;
    let (mut subscriber, mut connection) = (Subscriber::open(bench.host).await?, bench.host.connect().await?);
    // A frame of an earlier write would make each write seem to arrive with its predecessor's.
    while let Ok(message) = tokio::time::timeout(SETTLE, subscriber.next_message()).await {
        message?;
    }
    let (run, build, mut request) = (Run::begin(bench.timing), bench.posts(anyone), Vec::new());
    let step = async || {
        request.clear();
        build(0, &mut request);
        let outcome = exchange(&mut connection, &request, &[], None).await?;
        if outcome.is_ok() {
            subscriber.next_message().await?;
        }
        Ok(outcome)
    };
    tokio::try_join!(run.repeat(step), run.watch_cpu(bench.pid))?;
    Ok(run.finish())
}

/// The rate is of frames delivered, and the latency is the writers'. All subscribers join before the first write and
/// get the same bytes, so one of them finds where messages end, and the others only count what they discard.
pub async fn fan_out(bench: &Bench<'_>) -> Result<Sample> {
    tokio::time::sleep(SETTLE).await;
    let mut subscribers = Vec::new();
    for _ in 0..SUBSCRIBERS {
        subscribers.push(Subscriber::open(bench.host).await?);
    }
    tokio::time::sleep(SETTLE).await;
    let writers = Load::open(bench.host, 16, bench.posts(|connection| connection)).await?;
    let (offsets, ends) = (vec![Cell::new(0); SUBSCRIBERS], RefCell::new(Vec::new()));
    let listen = async |(n, subscriber): (usize, &mut Subscriber)| -> Result<()> {
        loop {
            if n == 0 {
                subscriber.next_message().await?;
                ends.borrow_mut().push(subscriber.offset);
            } else {
                subscriber.offset += subscriber.connection.discard(1 << 30).await?;
            }
            offsets[n].set(subscriber.offset);
        }
    };
    let run = Run::begin(bench.timing);
    let write = async {
        let edges = async { Ok(run.at_edges(|| offsets.clone()).await) };
        let ((), (), edges) = tokio::try_join!(writers.drive(&run), run.watch_cpu(bench.pid), edges)?;
        // The subscriber that finds the ends may be behind the others.
        tokio::time::sleep(SETTLE).await;
        Result::<_>::Ok(edges)
    };
    let (before, after) = tokio::select! {
        edges = write => edges?,
        Err(error) = try_join_all(subscribers.iter_mut().enumerate().map(listen)) => return Err(error),
    };
    let frames = |offsets: &[Cell<usize>]| -> usize {
        offsets.iter().map(|offset| ends.borrow().partition_point(|&end| end <= offset.get())).sum()
    };
    run.tally.borrow_mut().done = (frames(&after) - frames(&before)) as f64;
    Ok(run.finish())
}

pub async fn blob_put(bench: &Bench<'_>) -> Result<Sample> {
    let blob = random_blob();
    let (opening, tail) = blob.split_at(16);
    let build = |connection, out: &mut Vec<u8>| {
        out.extend(bench.host.post_head(UPLOAD, &bench.accounts[anyone(connection)].auth, BLOB_TYPE));
        end_head(out, blob.len());
        // Every blob is a new one.
        out.extend(opening[..8].iter().chain(&fastrand::u64(..).to_le_bytes()));
    };
    bench.measure(Load::open(bench.host, 8, build).await?.with_tail(tail)).await
}

pub async fn import(bench: &Bench<'_>) -> Result<Sample> {
    let of = async |posts, window| {
        let archive = Archive::of(posts)?;
        imports(bench, |account| archive.import(bench.host, account), &archive.blocks, window).await
    };
    of(SMALL_POSTS, Duration::ZERO).await?;
    of(LARGE_POSTS, bench.timing.window).await
}

/// Imports into one new account after another, at least once, until the imports alone have taken `window`. Each is
/// the `request` for that account, followed by `tail`.
pub async fn imports(
    bench: &Bench<'_>,
    request: impl Fn(&Account) -> Vec<u8>,
    tail: &[u8],
    window: Duration,
) -> Result<Sample> {
    let (mut tally, mut spent) = (Tally::default(), Duration::ZERO);
    while spent <= window {
        let request = request(&Account::sign_up(bench.host, bench.domain).await?);
        let mut connection = bench.host.connect().await?;
        let (before, began) = (Cpu::now(bench.pid), Instant::now());
        exchange(&mut connection, &request, tail, None).await??;
        let elapsed = began.elapsed();
        tally.cpu.add(before, Cpu::now(bench.pid));
        tally.latencies.push(elapsed);
        tally.done += 1.0;
        spent += elapsed;
    }
    Ok(tally.over(spent))
}
