//! The accounts of the large host, and the rows that grow with them.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use atoll::{
    app::App,
    base::{
        db::AccountId,
        error::{Error, Result},
    },
    store::{
        account::{adopt, password_hash},
        blob,
        firehose::{self, Event, Hosting},
    },
};
use bytes::Bytes;
use codec::{Cid, Did, Handle};
use futures_util::{future::try_join3, stream};
use jiff::Timestamp;
use protocol::crypto::{Curve, SigningKey};

use crate::{
    records::{LARGE_POSTS, PASSWORD, SMALL_ACCOUNTS, SMALL_POSTS, any_did},
    repository::{self, IMAGE_BYTES, IMAGE_TYPE, Repository},
    rows::{self, Rows, Table},
};

const LARGEST: usize = 1_000_000;
/// The accounts at the start of `sizes` whose size the workloads rely on.
pub const SET_SIZES: usize = SMALL_ACCOUNTS + 2;
/// Posts share this many images.
const IMAGES: usize = 1_000;
const EVENTS_PER_TRANSACTION: usize = 30_000;
/// PostgreSQL counts time from the year 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
const ACCOUNTS: Table = Table {
    name: "accounts",
    columns: "id, did, handle, email, password_hash, signing_key, invite_code, created_at, email_confirmed_at",
};

/// Each account's number of records: the small ones, the largest, one of a tenth of that, and then a crowd in which,
/// as on real hosts, a few accounts hold much and most hold little. None is empty.
pub fn sizes(accounts: usize, records: usize) -> anyhow::Result<Vec<usize>> {
    let mut sizes = [[SMALL_POSTS; SMALL_ACCOUNTS].as_slice(), &[LARGEST, LARGE_POSTS]].concat();
    anyhow::ensure!(accounts > SET_SIZES, "there must be more than {SET_SIZES} accounts");
    let weights: Vec<_> = (1..=accounts - SET_SIZES).map(|rank| (rank as f64).powf(-0.75)).collect();
    let least = sizes.iter().sum::<usize>() + weights.len();
    anyhow::ensure!(records >= least, "{accounts} accounts need at least {least} records");
    let scale = (records - least) as f64 / weights.iter().sum::<f64>();
    let mut crowd: Vec<_> = weights.iter().map(|weight| 1 + (weight * scale) as usize).collect();
    let rounded_off = records - sizes.iter().chain(&crowd).sum::<usize>();
    crowd.iter_mut().take(rounded_off).for_each(|size| *size += 1);
    fastrand::Rng::with_seed(1).shuffle(&mut crowd);
    sizes.extend(crowd);
    Ok(sizes)
}

pub async fn fill(app: &'static App, sizes: &[usize], interleave: bool) -> Result<()> {
    if adopt::any_exists(&app.db.conn().await?).await? {
        return Err(Error::invalid("the instance has accounts already"));
    }
    let images: Vec<Bytes> = (0..IMAGES).map(|n| format!("{n:IMAGE_BYTES$}").into()).collect();
    let (rows, events) = make(app, sizes, &Vec::from_iter(images.iter().map(|image| Cid::of_raw(image))), interleave)?;
    let trees_and_events = async {
        rows.replace(app.db, repository::NODES).await?;
        for events in events.chunks(EVENTS_PER_TRANSACTION) {
            firehose::commit(app.firehose, rows::begin(app.db).await?, events).await?;
        }
        Ok(())
    };
    let the_rest = async {
        rows.append(app.db, ACCOUNTS).await?;
        for table in [repository::REPOS, repository::COMMITS, repository::COLLECTIONS, repository::BLOB_REFS] {
            rows.replace(app.db, table).await?;
        }
        run(app, include_str!("accounts.sql")).await
    };
    try_join3(rows.replace(app.db, repository::RECORDS), trees_and_events, the_rest).await?;
    // An upload reads `records`, which was locked until now.
    for image in images {
        blob::upload(app.blobs, AccountId(1), IMAGE_TYPE, stream::iter([Ok(image)]), None).await?;
    }
    run(app, include_str!("finish.sql")).await
}

async fn run(app: &App, script: &str) -> Result<()> {
    let tx = rows::begin(app.db).await?;
    tx.batch(script).await?;
    tx.commit().await
}

/// Makes every account and its repository, on all cores.
fn make(app: &App, sizes: &[usize], images: &[Cid], interleave: bool) -> Result<(Rows, Vec<Event>)> {
    let (next, password_hash) = (AtomicUsize::new(0), password_hash::hash(PASSWORD));
    let work = || -> Result<(Rows, Vec<Event>)> {
        let (mut rows, mut events) = (Rows::default(), Vec::new());
        loop {
            let n = next.fetch_add(1, Relaxed);
            let Some(&records) = sizes.get(n) else { return Ok((rows, events)) };
            let (id, key) = (AccountId(n as i64 + 1), SigningKey::generate(Curve::K256));
            let did: Did = any_did().parse().map_err(Error::internal)?;
            let handle: Handle = format!("user{n}.test").parse().map_err(Error::internal)?;
            let now = (Timestamp::now().as_microsecond() - EPOCH_MICROS).to_be_bytes();
            let (email, invite) = (format!("user{n}@example.com"), format!("seeded-{id}"));
            let account: [&[u8]; 9] = [
                &id.0.to_be_bytes(),
                did.as_str().as_bytes(),
                handle.as_str().as_bytes(),
                email.as_bytes(),
                password_hash.as_bytes(),
                &app.vault.seal_key(&key, &did),
                invite.as_bytes(),
                &now,
                &now,
            ];
            rows.add(ACCOUNTS, id.0 as u32, &account.map(Some));
            let commit = Repository { id, did: &did, key: &key, records, images, interleave }.add_to(&mut rows)?;
            events.push(Event::identity(id, &did, Some(&handle)));
            events.push(Event::account(id, &did, Hosting::Active));
            events.push(Event::sync(id, &did, commit.head.rev, &commit.block));
            if (n + 1).is_multiple_of(sizes.len() / 10) {
                eprintln!("made {} of {} accounts", n + 1, sizes.len());
            }
        }
    };
    let (rows, events): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let threads = Vec::from_iter((0..app.config.server.thread_count()).map(|_| scope.spawn(work)));
        threads.into_iter().map(|thread| thread.join().expect("a seeder panicked")).collect::<Result<_>>()
    })?;
    Ok((Rows::merge(rows), events.into_iter().flatten().collect()))
}
