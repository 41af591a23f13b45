//! Closed and open loops, and what is recorded while they run.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use serde::Serialize;
use tokio::time::sleep_until;

use crate::Result;
use crate::http::{Connection, Host, lossy};
use crate::usage::Cpu;

#[derive(Clone, Copy)]
pub struct Timing {
    pub warm_up: Duration,
    pub window: Duration,
}

#[derive(Clone, Serialize)]
pub struct Sample {
    /// Per second.
    pub rate: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub errors: usize,
    pub first_error: Option<String>,
    /// Per unit of the rate.
    pub cpu_micros: Cpu,
    pub peak_memory_mb: Option<f64>,
    /// What else the workload found.
    pub figures: BTreeMap<&'static str, f64>,
}

impl Sample {
    pub fn with(mut self, name: &'static str, figure: f64) -> Self {
        self.figures.insert(name, figure);
        self
    }
}

/// What a number of requests came to.
#[derive(Default)]
pub struct Tally {
    pub done: f64,
    pub latencies: Vec<Duration>,
    pub cpu: Cpu,
    errors: usize,
    first_error: Option<String>,
}

impl Tally {
    /// Of things that were done one after the other.
    pub fn of(latencies: Vec<Duration>) -> Sample {
        let spent = latencies.iter().sum();
        Self { done: latencies.len() as f64, latencies, ..Self::default() }.over(spent)
    }

    pub fn fail(&mut self, error: impl ToString) {
        self.errors += 1;
        self.first_error.get_or_insert_with(|| error.to_string());
    }

    pub fn over(mut self, elapsed: Duration) -> Sample {
        self.latencies.sort_unstable();
        let percentile = |part: f64| {
            let rank = (self.latencies.len() as f64 * part).ceil() as usize;
            self.latencies.get(rank.saturating_sub(1)).map_or(f64::NAN, |latency| latency.as_secs_f64() * 1e3)
        };
        Sample {
            rate: self.done / elapsed.as_secs_f64(),
            p50_ms: percentile(0.5),
            p99_ms: percentile(0.99),
            errors: self.errors,
            cpu_micros: self.cpu.per(self.done),
            peak_memory_mb: None,
            figures: BTreeMap::new(),
            first_error: self.first_error,
        }
    }
}

/// A warm-up that begins now, and the measured window after it.
pub struct Run {
    start: Instant,
    end: Cell<Instant>,
    /// In an open loop, the mean time between arrivals, and the next of them.
    arrivals: Option<(Duration, Cell<Instant>)>,
    pub tally: RefCell<Tally>,
}

impl Run {
    pub fn begin(timing: Timing) -> Self {
        let start = Instant::now() + timing.warm_up;
        Self { start, end: Cell::new(start + timing.window), arrivals: None, tally: RefCell::default() }
    }

    /// Makes requests arrive at random, so many a second, however the server fares.
    pub fn at_rate(self, rate: f64) -> Self {
        Self { arrivals: Some((Duration::from_secs_f64(rate.recip()), Cell::new(Instant::now()))), ..self }
    }

    /// Repeats `step` until the window ends. A request that crosses an edge of the window counts by its share inside,
    /// or a slow server's rate would depend on where the edges fall. Errors count during the warm-up too.
    pub async fn repeat(&self, mut step: impl AsyncFnMut() -> Result<Result<(), String>>) -> Result<()> {
        let mut began = self.next_arrival(Instant::now()).await;
        while began < self.end.get() {
            let outcome = step().await?;
            let ended = Instant::now();
            match (outcome, &mut *self.tally.borrow_mut()) {
                (Err(refusal), tally) => tally.fail(refusal),
                (Ok(()), tally) if ended > self.start => {
                    tally.done += (ended.min(self.end.get()) - began.max(self.start)).div_duration_f64(ended - began);
                    tally.latencies.push(ended - began);
                }
                (Ok(()), _) => {}
            }
            began = self.next_arrival(ended).await;
        }
        Ok(())
    }

    /// A request that had to wait for a connection counts from when it was due. The timer's own lateness does not.
    async fn next_arrival(&self, now: Instant) -> Instant {
        let Some((gap, next)) = &self.arrivals else { return now };
        let due = next.replace(next.get() + gap.mul_f64(-(1.0 - fastrand::f64()).ln()));
        if due <= now {
            return due;
        }
        sleep_until(due.into()).await;
        Instant::now()
    }

    /// Reads `probe` at both edges of the window.
    pub async fn at_edges<T>(&self, probe: impl Fn() -> T) -> (T, T) {
        sleep_until(self.start.into()).await;
        let before = probe();
        sleep_until(self.end.get().into()).await;
        (before, probe())
    }

    pub async fn watch_cpu(&self, server: Option<u32>) -> Result<()> {
        let (before, after) = self.at_edges(|| Cpu::now(server)).await;
        self.tally.borrow_mut().cpu.add(before, after);
        Ok(())
    }

    /// Starts `work` with the window, and ends the window with it.
    pub async fn span<T>(&self, server: Option<u32>, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.end.set(self.start + Duration::from_secs(24 * 3600));
        sleep_until(self.start.into()).await;
        let (before, outcome) = (Cpu::now(server), work.await);
        self.end.set(Instant::now());
        self.tally.borrow_mut().cpu.add(before, Cpu::now(server));
        outcome
    }

    pub fn finish(self) -> Sample {
        self.tally.into_inner().over(self.end.get() - self.start)
    }
}

/// Keep-alive connections, and the way to make their requests.
pub struct Load<'a, F> {
    host: &'a Host,
    connections: Vec<Connection>,
    /// Appends the next request of connection `n`.
    build: F,
    tail: &'a [u8],
    nonce: Option<&'a Cell<String>>,
}

impl<'a, F: Fn(usize, &mut Vec<u8>)> Load<'a, F> {
    pub async fn open(host: &'a Host, connections: usize, build: F) -> Result<Self> {
        let connections = try_join_all((0..connections).map(|_| host.connect())).await?;
        Ok(Self { host, connections, build, tail: &[], nonce: None })
    }

    /// Ends every request with these bytes.
    pub fn with_tail(self, tail: &'a [u8]) -> Self {
        Self { tail, ..self }
    }

    /// Keeps the server's latest `DPoP-Nonce` there.
    pub fn with_nonce(self, nonce: &'a Cell<String>) -> Self {
        Self { nonce: Some(nonce), ..self }
    }

    pub async fn drive(self, run: &Run) -> Result<()> {
        let Self { host, connections, ref build, tail, nonce } = self;
        let loops = connections.into_iter().enumerate().map(async |(index, mut connection)| {
            let mut request = Vec::new();
            let step = async || {
                request.clear();
                build(index, &mut request);
                match exchange(&mut connection, &request, tail, nonce).await {
                    Ok(outcome) => Ok(outcome),
                    Err(error) => {
                        connection = host.connect().await?;
                        Ok(Err(error.to_string()))
                    }
                }
            };
            run.repeat(step).await
        });
        try_join_all(loops).await.map(drop)
    }
}

/// One request. Anything but a 200 is a refusal, and only then is the body looked at.
pub async fn exchange(
    connection: &mut Connection,
    request: &[u8],
    tail: &[u8],
    nonce: Option<&Cell<String>>,
) -> Result<Result<(), String>> {
    connection.send(request, tail).await?;
    let see_header = |name: &str, value: &[u8]| {
        if let Some(nonce) = nonce.filter(|_| name.eq_ignore_ascii_case("dpop-nonce")) {
            nonce.set(lossy(value));
        }
    };
    let (head, mut body) = (connection.head(see_header).await?, Vec::new());
    connection.body(&head, (head.status != 200).then_some(&mut body)).await?;
    Ok(if head.status == 200 { Ok(()) } else { Err(format!("{} {:.300}", head.status, lossy(&body))) })
}

/// Three digits or more, and a dash for nothing.
pub fn figure(value: f64) -> String {
    match value {
        100.0..f64::INFINITY => format!("{value:.0}"),
        10.0..100.0 => format!("{value:.1}"),
        0.001..10.0 => format!("{value:.2}"),
        _ => "-".to_owned(),
    }
}
