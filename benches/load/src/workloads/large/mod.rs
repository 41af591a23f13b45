//! The workloads of the large host, and their bounds.

mod beside;
mod sizes;

use std::cell::Cell;

use super::{Bench, Bound, Workload, crawl, mix, reads, replay, workers, writes};
use crate::Result;
use crate::data::{Account, SMALL_ACCOUNTS};
use crate::large_host::ROOM;
use crate::measure::{Sample, Tally};
use crate::records::MIX;
use crate::servers::Settings;
use crate::stand_in::TIMELINE;

const HALF_THE_RATE: Bound = Bound {
    what: "of the baseline's rate",
    figure: |own, base| Some(own.rate / base?.rate),
    allowed: 0.5..=f64::INFINITY,
};
const TWICE_THE_TIME: Bound =
    Bound { what: "times the baseline's p50", figure: |own, base| Some(own.p50_ms / base?.p50_ms), allowed: 0.0..=2.0 };
/// For ten times the records, within the noise of a fifth.
const LINEAR: Bound = Bound { allowed: 0.0..=12.0, ..TWICE_THE_TIME };
const FLAT_MEMORY: Bound = Bound {
    what: "MB added",
    figure: |own, _| Some(own.peak_memory_mb? - own.figures.get(sizes::MEMORY_BEFORE)?),
    allowed: 0.0..=64.0,
};
const UNDISTURBED: Bound = Bound { what: "ms at p99", figure: |own, _| Some(own.p99_ms), allowed: 0.0..=20.0 };
const QUICK: Bound = Bound { what: "ms", figure: |own, _| Some(own.p50_ms), allowed: 0.0..=1000.0 };
const HALF_A_MINUTE: Bound = Bound {
    what: beside::TAKEDOWN_SECONDS,
    figure: |own, _| own.figures.get(beside::TAKEDOWN_SECONDS).copied(),
    allowed: 0.0..=30.0,
};
const KEEPS_UP: Bound = Bound {
    what: "deleted for each one written",
    figure: |own, _| Some(own.figures.get(beside::DELETED)? / own.rate),
    allowed: 1.0..=f64::INFINITY,
};

macro_rules! workers {
    ($compaction:literal) => {
        &[
            ROOM,
            ("ATOLL_WORKER_START_DELAY_SECONDS", "5"),
            ("ATOLL_EVENT_RETENTION_SECONDS", "3600"),
            ("ATOLL_HISTORY_RETENTION_SECONDS", "3600"),
            ("ATOLL_HISTORY_COMPACTION_ENABLED", $compaction),
        ]
    };
}

/// Compaction is off, so that its backlog is left for the next workload.
const RETENTION: Settings = workers!("false");
const COMPACTION: Settings = workers!("true");

workloads! {
    start_up: start_up, bounds = &[QUICK];
    export_million: sizes::export::<{ sizes::LARGEST }>, baseline = Some("export_100k"), bounds = &[LINEAR, FLAT_MEMORY];
    export_100k: sizes::export::<{ sizes::TENTH }>;
    write_many: writes::write_many, quiet_disk = true;
    write_cold: write_cold, baseline = Some("write_many"), bounds = &[HALF_THE_RATE], quiet_disk = true;
    get_record_cold: reads::get_record;
    proof_cold: reads::proof;
    proxy_cold: proxy_cold;
    crawl: crawl::crawl;
    create_small: sizes::create::<{ sizes::SMALL }>;
    create_largest: sizes::create::<{ sizes::LARGEST }>, baseline = Some("create_small"), bounds = &[TWICE_THE_TIME];
    update_small: sizes::update::<{ sizes::SMALL }>;
    update_largest: sizes::update::<{ sizes::LARGEST }>, baseline = Some("update_small"), bounds = &[TWICE_THE_TIME];
    beside_nothing: beside::nothing, quiet_disk = true;
    beside_export: beside::export, bounds = &[UNDISTURBED], quiet_disk = true;
    beside_sign_ins: beside::sign_ins, bounds = &[UNDISTURBED], quiet_disk = true;
    import_100k: sizes::import::<{ sizes::TENTH }>;
    import_million: sizes::import::<{ sizes::LARGEST }>, baseline = Some("import_100k"), bounds = &[LINEAR], quiet_disk = true;
    beside_import: beside::import, bounds = &[UNDISTURBED], quiet_disk = true;
    real_mix: real_mix, https = true, mixed = true, quiet_disk = true;
    workers: workers::batches, atoll = Some(workers::SETTINGS);
    beside_backup: beside::backup, baseline = Some("write_many"), bounds = &[HALF_THE_RATE];
    beside_takedowns: beside::takedowns, baseline = Some("write_many"), bounds = &[HALF_A_MINUTE];
    beside_retention: beside::retention, atoll = Some(RETENTION), baseline = Some("write_many"), bounds = &[KEEPS_UP];
    beside_compaction: beside::compaction, atoll = Some(COMPACTION), baseline = Some("write_many"), bounds = &[KEEPS_UP];
    replay_million: replay::from_start::<1_000_000>, edits_data = true;
}

impl Bench<'_> {
    fn crowd(&self) -> &[Account] {
        &self.accounts[SMALL_ACCOUNTS + 2..]
    }

    fn stranger(&self) -> &Account {
        &self.crowd()[fastrand::usize(..self.crowd().len())]
    }

    /// A like, follow, repost or post, as often as accounts write each.
    fn create_any(&self, account: &Account, out: &mut Vec<u8>) {
        let mut collections = MIX.iter().flat_map(|&(name, percent)| std::iter::repeat_n(name, percent));
        let collection = collections.nth(fastrand::usize(..100)).unwrap_or_default();
        writes::create(self.host, account, &account.auth, collection, out);
    }
}

async fn start_up(bench: &Bench<'_>) -> Result<Sample> {
    Ok(Tally::of(vec![bench.atoll()?.started_in]))
}

/// No account writes twice before all have written, so the server has none of them in a cache.
async fn write_cold(bench: &Bench<'_>) -> Result<Sample> {
    let (mut order, turn): (Vec<_>, _) = (bench.crowd().iter().collect(), Cell::new(0));
    fastrand::shuffle(&mut order);
    bench.closed_loop(64, |_, out| bench.create_any(order[turn.replace(turn.get() + 1) % order.len()], out)).await
}

/// Each grant costs a sign-in, so only a sample of the crowd uses OAuth.
async fn real_mix(bench: &Bench<'_>) -> Result<Sample> {
    let under_oauth = Vec::from_iter((0..mix::ACCOUNTS / 2).map(|_| bench.stranger().clone()));
    mix::over(bench, &under_oauth, bench.crowd(), bench.crowd()).await
}

async fn proxy_cold(bench: &Bench<'_>) -> Result<Sample> {
    bench.closed_loop(64, |_, out| out.extend(bench.host.get(TIMELINE, &bench.stranger().auth))).await
}
