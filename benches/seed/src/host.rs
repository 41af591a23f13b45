//! The accounts of the large host, and the rows that grow with them.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use atoll::{
    app::App,
    base::{
        error::{Error, Result},
        runtime::Pool,
    },
    store::{
        account::{
            adopt::{Account, RefreshToken},
            password_hash,
        },
        blob,
        firehose::{self, Event, Hosting},
        repo::{self, import::adopt::Adoption},
    },
};
use bytes::Bytes;
use codec::Cid;
use futures_util::{future::try_join_all, stream};
use jiff::Timestamp;
use protocol::crypto::{self, Curve, SigningKey};

use crate::{
    records::{LARGE_POSTS, PASSWORD, SMALL_ACCOUNTS, SMALL_POSTS, any_did},
    repository::{IMAGE_BYTES, IMAGE_TYPE, Repository},
};

const ACCOUNTS: usize = 100_000;
const RECORDS: usize = 10_000_000;
const LARGEST: usize = 1_000_000;
/// The accounts at the start of `sizes` whose size the workloads rely on.
pub const SET_SIZES: usize = SMALL_ACCOUNTS + 2;
/// Posts share this many images.
const IMAGES: usize = 1_000;
const SESSION_LIFE: Duration = Duration::from_secs(90 * 24 * 3600);
const PREFERENCE: &str = r#"{"$type":"app.bsky.actor.defs#adultContentPref","enabled":false}"#;

/// Each account's number of records: the small ones, the largest, one of a tenth of that, and then a crowd in which,
/// as on real hosts, a few accounts hold much and most hold little.
pub fn sizes() -> Vec<usize> {
    let mut sizes = [[SMALL_POSTS; SMALL_ACCOUNTS].as_slice(), &[LARGEST, LARGE_POSTS]].concat();
    let weights: Vec<_> = (1..=ACCOUNTS - SET_SIZES).map(|rank| (rank as f64).powf(-0.75)).collect();
    let left = RECORDS - sizes.iter().sum::<usize>();
    let scale = left as f64 / weights.iter().sum::<f64>();
    let mut crowd: Vec<_> = weights.iter().map(|weight| (weight * scale) as usize).collect();
    let rounded_off = left - crowd.iter().sum::<usize>();
    crowd[..rounded_off].iter_mut().for_each(|size| *size += 1);
    fastrand::Rng::with_seed(1).shuffle(&mut crowd);
    sizes.extend(crowd);
    sizes
}

pub fn handle(n: usize) -> String {
    format!("user{n}.test")
}

pub async fn fill(app: &'static App, sizes: &[usize]) -> Result<()> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let images: Vec<Bytes> = (0..IMAGES).map(|n| format!("{n:IMAGE_BYTES$}").into()).collect();
    let cids: &[Cid] = images.iter().map(|image| Cid::of_raw(image)).collect::<Vec<_>>().leak();
    let (sizes, password_hash): (&[usize], &str) = (sizes.to_vec().leak(), password_hash::hash(PASSWORD).leak());
    let work = async move || loop {
        let n = NEXT.fetch_add(1, Relaxed);
        let Some(&size) = sizes.get(n) else { return Ok(()) };
        add(app, account(n, password_hash)?, Repository::of(size, cids)?).await?;
        if n.is_multiple_of(ACCOUNTS / 10) {
            eprintln!("seeded {n} of {ACCOUNTS} accounts");
        }
    };
    let threads = (app.config.server.thread_count() + 1).min(app.config.database.pool_size);
    let pool = Pool::new("seeders", threads, 0);
    try_join_all((0..threads).map(|_| pool.run_async(work))).await?;

    let uploader = app.db.query_one("SELECT min(id) FROM accounts", &[]).await?.get(0);
    for image in images {
        blob::upload(app.blobs, uploader, IMAGE_TYPE, stream::iter([Ok(image)]), None).await?;
    }
    let tx = app.db.begin_within(Duration::from_secs(60), Duration::from_secs(600)).await?;
    tx.batch(include_str!("finish.sql")).await?;
    tx.commit().await
}

fn account(n: usize, password_hash: &str) -> Result<Account> {
    let now = Timestamp::now();
    let session = |_| RefreshToken {
        id: crypto::random::token::<32>(),
        successor_id: None,
        app_password: None,
        expires_at: now + SESSION_LIFE,
    };
    Ok(Account {
        did: any_did().parse().map_err(Error::internal)?,
        handle: handle(n).parse().map_err(Error::internal)?,
        email: format!("user{n}@example.com"),
        email_confirmed_at: Some(now),
        password_hash: password_hash.to_owned(),
        takedown_ref: None,
        deactivated_at: None,
        delete_after: None,
        invites_disabled: false,
        created_at: now,
        app_passwords: Vec::new(),
        refresh_tokens: (0..2).map(session).collect(),
        codes: Vec::new(),
    })
}

async fn add(app: &App, account: Account, repository: Repository) -> Result<()> {
    let (key, did) = (SigningKey::generate(Curve::K256), &account.did);
    let adoption = Adoption::begin(did, &key, repository.commit, repo::next_tid(), repository, None)?;
    let tx = app.db.begin().await?;
    // The last transaction flushes these, and a seeding that is cut short is thrown away.
    tx.batch("SET LOCAL synchronous_commit = off").await?;
    let id = account.insert(app.accounts, &tx, &key, &[PREFERENCE.to_owned()]).await?;
    let mut events = vec![Event::identity(id, did, Some(&account.handle)), Event::account(id, did, Hosting::Active)];
    let is_signed_anew = adoption.is_signed_anew;
    adoption.store(&tx, id).await?;
    if is_signed_anew {
        events.push(repo::sync_event(atoll::store::account::Lock::take(&tx, id).await?, did).await?);
    }
    firehose::commit(app.firehose, tx, &events).await
}
