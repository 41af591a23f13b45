mod following;
mod monitoring;
mod scrape;

use std::collections::BTreeMap;

use crate::harness::*;

fn monitored() -> Builder {
    Pds::builder().env("ATOLL_METRICS_ENABLED", true)
}

/// Each series, as it is written without `atoll_`, and its value.
fn series(pds: &Pds) -> BTreeMap<String, f64> {
    let text = pds.admin().get("/metrics").send().expect(200).text();
    let samples = text.lines().filter_map(|line| line.strip_prefix("atoll_")?.rsplit_once(' '));
    samples.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
}

#[track_caller]
fn wait_for(pds: &Pds, name: &str, value: f64) -> BTreeMap<String, f64> {
    eventually_some(format!("{name} to be {value}"), || Some(series(pds)).filter(|all| all.get(name) == Some(&value)))
}
