//! Bounds on what a transfer keeps in memory.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::Chunks;
use crate::base::fair::Hold;

/// Bytes that a reader holds, and a claim that ends when it lets go of them.
struct Piece<C> {
    bytes: Bytes,
    _claim: C,
}

impl<C> AsRef<[u8]> for Piece<C> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Fetches each piece only once the last has been dropped, so a reader that gathers several would wait for ever.
pub(super) fn one_at_a_time(pieces: Chunks) -> Chunks {
    let next = |(turns, mut pieces): (Arc<Mutex<()>>, Chunks)| async move {
        let turn = turns.clone().lock_owned().await;
        let bytes = pieces.try_next().await?;
        Ok(bytes.map(|bytes| (Bytes::from_owner(Piece { bytes, _claim: turn }), (turns, pieces))))
    };
    stream::try_unfold((Arc::default(), pieces), next).boxed()
}

/// Keeps `room` until the stream and all of its pieces have been dropped.
pub(super) fn holding(pieces: Chunks, room: Hold) -> Chunks {
    let room = Arc::new(room);
    pieces.map_ok(move |bytes| Bytes::from_owner(Piece { bytes, _claim: room.clone() })).boxed()
}
