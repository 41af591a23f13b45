//! Lets timers fire on a core that never runs out of work.
//!
//! monoio looks at its timers, and at wake-ups from other threads, only when its run queue is empty. Under load that
//! may be never. So each burst of work sets a timer of its own. If that is overdue, each task that has had a turn
//! in the burst steps aside, which empties the queue. The timer then fires along with all others that are due, and
//! calls them back. A task that has had no turn gets one, as one that wakes itself would otherwise take them all.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    task::{Poll, Waker},
    time::{Duration, Instant},
};

/// A burst's timer is due after this long, and overdue after twice that.
const BURST: Duration = Duration::from_millis(10);

thread_local! {
    static BURST_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    static ASIDE: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

/// Every task of a core must run inside this, as one that does not can keep the queue from emptying.
pub fn taking_turns<F: Future>(task: F) -> impl Future<Output = F::Output> {
    // An `async` block would hold the task twice, once as its argument and once pinned.
    let mut task = Box::pin(task);
    let mut last_burst = None;
    poll_fn(move |cx| {
        let began = BURST_BEGAN.get().unwrap_or_else(begin_burst);
        if last_burst.replace(began) == Some(began) && began.elapsed() > 2 * BURST {
            ASIDE.with_borrow_mut(|aside| aside.push(cx.waker().clone()));
            return Poll::Pending;
        }
        task.as_mut().poll(cx)
    })
}

fn begin_burst() -> Instant {
    let began = Instant::now();
    BURST_BEGAN.set(Some(began));
    monoio::spawn(async move {
        monoio::time::sleep_until((began + BURST).into()).await;
        BURST_BEGAN.set(None);
        ASIDE.take().into_iter().for_each(Waker::wake);
    });
    began
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::base::{config::server::IoDriver, runtime};

    #[test]
    fn a_timer_fires_beside_a_task_that_is_always_ready() {
        let background = runtime::background().unwrap();
        let _entered = background.enter();
        for driver in [IoDriver::Epoll, IoDriver::Auto] {
            let (report, fired) = mpsc::channel();
            let serve = async |_, report: mpsc::Sender<()>| {
                let has_fired = runtime::forever(Cell::new(false));
                runtime::spawn(std::future::poll_fn(|cx| {
                    cx.waker().wake_by_ref();
                    if has_fired.get() { Poll::Ready(()) } else { Poll::Pending }
                }));
                runtime::sleep(5 * BURST).await;
                has_fired.set(true);
                report.send(()).unwrap();
                std::future::pending().await
            };
            runtime::start_cores(driver, vec![report], serve).unwrap();
            fired.recv_timeout(Duration::from_secs(30)).expect("the timer never fired");
        }
    }
}
