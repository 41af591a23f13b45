//! A file as a stream of mapped windows. Its bytes reach a socket without a copy in user space, and at most two
//! windows of a transfer are resident at a time.

use std::{fs::File, io, ops::Range, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use memmap2::{Advice, Mmap, MmapOptions};

use super::Chunks;
use crate::base::{
    fair::{Hold, memory},
    runtime::Pool,
};

pub(super) const WINDOW: u64 = 1 << 20;
const SMALLEST_PAGE: usize = 4096;
const LARGEST_PAGE: u64 = 64 * 1024;

/// Whole windows, for which the caller has room. `file` has `size` bytes and is no longer written.
pub(super) fn stream(pool: &'static Pool, file: Arc<File>, size: u64, range: Range<u64>) -> Chunks {
    windows(pool, file, size, range, |wanted| (wanted, memory::nothing()))
}

/// As `stream`, but each window holds its own room, and is smaller when memory is short.
pub(super) fn counted(pool: &'static Pool, file: Arc<File>, size: u64, range: Range<u64>) -> Chunks {
    windows(pool, file, size, range, memory::piece)
}

fn windows(
    pool: &'static Pool,
    file: Arc<File>,
    size: u64,
    range: Range<u64>,
    piece: fn(u64) -> (u64, Hold),
) -> Chunks {
    let next = move |(file, range): (Arc<File>, Range<u64>)| async move {
        if range.is_empty() {
            return Ok(None);
        }
        let (length, room) = piece((WINDOW - range.start % WINDOW).min(range.end - range.start));
        let start = range.start - range.start % LARGEST_PAGE;
        let end = (range.start + length).min(size);
        let mut window = map(&file, start..end)?;
        if is_cached(&window) {
            load(&window)?;
        } else {
            window = pool.run(move || Ok(load(&window).map(|()| window)?)).await?;
        }
        let bytes = Bytes::from_owner(window).slice((range.start - start) as usize..);
        Ok(Some((memory::attach(bytes, room), (file, end..range.end))))
    };
    stream::try_unfold((file, range), next).boxed()
}

fn map(file: &File, range: Range<u64>) -> io::Result<Mmap> {
    // SAFETY: the range lies within the file, and blob files are replaced or unlinked but never changed in place.
    unsafe { MmapOptions::new().offset(range.start).len((range.end - range.start) as usize).map(file) }
}

/// Whether reading the window would not wait for the disk.
fn is_cached(window: &Mmap) -> bool {
    let mut pages = [1; WINDOW as usize / SMALLEST_PAGE];
    // SAFETY: the window is a live, page-aligned mapping of at most `WINDOW` bytes, and the kernel writes one byte
    // for each of its pages.
    let status = unsafe { libc::mincore(window.as_ptr().cast_mut().cast(), window.len(), pages.as_mut_ptr()) };
    status == 0 && pages.iter().all(|page| page & 1 == 1)
}

/// Maps every page in one call, and makes a failing disk an error here instead of a signal later.
fn load(window: &Mmap) -> io::Result<()> {
    match window.advise(Advice::PopulateRead) {
        // Linux before 5.14 does not know this advice, and loads the pages as they are used.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        other => other,
    }
}
