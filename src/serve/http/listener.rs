//! Accepts the connections of one core, from its start to the end of its last request.

use std::{
    io,
    os::fd::AsRawFd,
    rc::Rc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::join_all};
use tokio::io::AsyncWriteExt;

pub use super::sockets::{Listeners, bind};
use super::{
    Service, connection,
    handshake::Handshakes,
    refusal::Refusal,
    watchdog::{SWEEP, Watchdog},
};
use crate::{
    base::{
        config::{Config, server::ServerSettings},
        runtime::{self, Acceptor, Canceller},
    },
    service::certificates::Certificates,
};

/// How long requests in flight may take once the server has stopped listening.
const DRAIN_MAX: Duration = Duration::from_secs(25);

/// Serves on the current core until `stop` completes, then lets requests in flight finish.
pub async fn serve(
    listeners: Listeners,
    config: &'static Config,
    certificates: &'static Certificates,
    service: impl Service,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let settings = &config.server;
    let cores = config.server.thread_count();
    let watchdog = Rc::new(Watchdog::new(connection_capacity(settings).div_ceil(cores)));
    let handshakes = Rc::new(Handshakes::new(certificates, &config.keys.encryption));
    let canceller = Canceller::new();
    let mut accepting = Vec::new();
    for (sockets, tls) in [(listeners.plain, None), (listeners.encrypted, Some(handshakes))] {
        for socket in sockets {
            accepting.push(accept(Acceptor::new(socket, &canceller)?, tls.clone(), config, &watchdog, service));
        }
    }
    let sweeper = watchdog.clone();
    runtime::spawn(async move {
        loop {
            runtime::sleep(SWEEP).await;
            sweeper.sweep(settings, cores);
        }
    });
    tokio::join!(join_all(accepting), stop.map(|()| drop(canceller.cancel())));
    watchdog.drain();
    let started = Instant::now();
    while watchdog.count() > 0 && started.elapsed() < DRAIN_MAX {
        runtime::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

async fn accept(
    listener: Acceptor,
    tls: Option<Rc<Handshakes>>,
    config: &'static Config,
    watchdog: &Rc<Watchdog>,
    service: impl Service,
) {
    while let Some(accepted) = listener.accept().await {
        let (mut socket, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                watchdog.make_room();
                runtime::sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        if watchdog.is_full() && !watchdog.make_room() {
            // Over TLS, saying so would cost a handshake.
            if tls.is_none() {
                drop(socket.write_all(Refusal::FULL.text().as_bytes()).await);
            }
            continue;
        }
        let place = watchdog.watch(socket.as_raw_fd());
        let served = connection::serve((socket, address.to_canonical()), place, tls.clone(), config, service);
        runtime::spawn(served.map(drop));
    }
}

/// The configured limit, or less if descriptors would run out first. Upstream sockets and files need some too.
fn connection_capacity(settings: &ServerSettings) -> usize {
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    settings.max_connections.min((descriptors / 4 * 3) as usize)
}
