//! Keeps bulk work from filling a core's run queue.
//!
//! A core runs whatever is ready, in order. If a hundred large bodies are ready, a small request waits for them all,
//! and again at each of its steps. In the slow lane they go a few at a time, and the core serves the rest in between.

use std::time::Duration;

use tokio::sync::Mutex;

/// The lane lets this much through, and then pauses.
const BURST_BYTES: u64 = 512 << 10;
/// The shortest sleep. A task that only yields would run again before the core has looked at its sockets.
const PAUSE: Duration = Duration::from_millis(1);

thread_local! {
    /// The bytes that have passed since the last pause.
    static PASSED: &'static Mutex<u64> = super::forever(Mutex::new(0));
}

/// Waits until the current core has time to work on `bytes`.
pub async fn slow_lane(bytes: u64) {
    let mut passed = PASSED.with(|passed| *passed).lock().await;
    if *passed >= BURST_BYTES {
        super::sleep(PAUSE).await;
        *passed = 0;
    }
    *passed += bytes;
}
