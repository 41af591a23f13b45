//! `atoll import reference`.

mod faults;
mod large;
mod live;
pub mod reference;
mod settings;
mod whole;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::harness::Pds;

/// Gives the server the settings that the command printed.
fn apply(pds: &mut Pds, printed: &str) {
    for (name, value) in parse(printed) {
        pds.set(&name, value);
    }
}

fn parse(printed: &str) -> BTreeMap<String, String> {
    dotenvy::from_read_iter(printed.as_bytes()).map(Result::unwrap).collect()
}

/// Every file and folder under `path`, with its time and the hash of its content.
fn snapshot(path: &Path) -> BTreeMap<PathBuf, (SystemTime, Option<[u8; 32]>)> {
    let state =
        (path.metadata().unwrap().modified().unwrap(), fs::read(path).ok().map(|b| protocol::crypto::sha256(&b)));
    let below = fs::read_dir(path).into_iter().flatten().flat_map(|entry| snapshot(&entry.unwrap().path()));
    below.chain([(path.to_owned(), state)]).collect()
}
