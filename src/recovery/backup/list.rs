//! A backup's list of blobs: a line with the CID, size and backend of each, in the order of the CID's text.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek},
    iter,
};

use anyhow::{Result, anyhow};
use codec::Cid;

use crate::{
    base::config::Setting,
    store::blob::{Backend, objects::Object},
};

pub(super) fn line(Object { cid, size, backend }: Object) -> String {
    format!("{cid} {size} {}\n", backend.as_str())
}

/// The folder for a blob, among those of its kind.
pub(super) fn shard(cid: &Cid) -> String {
    format!("{:02x}/", cid.digest()[0])
}

/// Each shard with its blobs. They lie together in the list, so memory holds a 256th of it.
pub(super) fn by_shard(mut file: File) -> Result<impl Iterator<Item = Result<(String, Vec<Object>)>>> {
    file.rewind()?;
    let lines = BufReader::new(file).lines();
    let mut objects = lines.map(|line| parse(&line?).ok_or_else(|| anyhow!("the list of blobs is damaged"))).peekable();
    Ok(iter::from_fn(move || {
        let shard = objects.next()?.map(|first| {
            let is_beside =
                |next: &Result<Object>| next.as_ref().is_ok_and(|it| it.cid.digest()[0] == first.cid.digest()[0]);
            let others = iter::from_fn(|| objects.next_if(is_beside)?.ok());
            (shard(&first.cid), iter::once(first).chain(others).collect())
        });
        Some(shard)
    }))
}

fn parse(line: &str) -> Option<Object> {
    let mut words = line.split(' ');
    let cid = words.next()?.parse().ok()?;
    let size = words.next()?.parse().ok()?;
    Some(Object { cid, size, backend: Backend::parse(words.next()?).ok()? })
}
