//! Listening sockets: one for each core and address, among which the kernel spreads connections.

use std::{
    future::poll_fn,
    io,
    net::{Ipv4Addr, Shutdown, SocketAddr},
    os::fd::AsRawFd,
    panic::AssertUnwindSafe,
    rc::Rc,
    task::Poll,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use futures_util::FutureExt;
use socket2::{Domain, SockRef, Socket, Type};
use tokio::io::AsyncWriteExt;

use super::{
    Service, connection,
    watchdog::{SWEEP, Watchdog},
};
use crate::base::{config::server::ServerSettings, runtime};

const BACKLOG: i32 = 4096;
/// How long requests in flight may take once the server has stopped listening.
const DRAIN_MAX: Duration = Duration::from_secs(25);
const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
    access-control-allow-origin: *\r\ncontent-type: application/json\r\n\r\n\
    {\"error\":\"ServiceUnavailable\",\"message\":\"The server has too many connections; try again shortly\"}";

pub type Listeners = Vec<std::net::TcpListener>;

/// Binds the configured addresses once for each of `cores`.
pub fn bind(settings: &ServerSettings, cores: usize) -> Result<Vec<Listeners>> {
    let has_ipv6 = std::net::UdpSocket::bind("[::1]:0").is_ok();
    let usable = settings.listen.iter().filter_map(|&ip| match ip {
        ip if ip.is_ipv4() || has_ipv6 => Some(ip),
        ip => ip.is_unspecified().then_some(Ipv4Addr::UNSPECIFIED.into()),
    });
    let mut all: Vec<Listeners> = (0..cores).map(|_| Vec::new()).collect();
    for address in usable.map(|ip| SocketAddr::new(ip, settings.port)) {
        let refused = |error| anyhow!("cannot listen on {address} (see PORT): {error}");
        // With port sharing on, a second server would bind silently and take half of the traffic.
        drop(listen(address, false).map_err(refused)?);
        for listeners in &mut all {
            listeners.push(listen(address, true).map_err(refused)?);
        }
    }
    if all.iter().any(Vec::is_empty) {
        bail!("ATOLL_LISTEN_IP names only IPv6 addresses, and this host has no IPv6");
    }
    Ok(all)
}

fn listen(address: SocketAddr, shared: bool) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(shared)?;
    // Accepted sockets inherit this.
    socket.set_tcp_nodelay(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// Serves on the current core until `stop` completes, then lets requests in flight finish.
pub async fn serve(
    listeners: Listeners,
    settings: &'static ServerSettings,
    service: impl Service,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let watchdog = Rc::new(Watchdog::default());
    for listener in &listeners {
        runtime::spawn(accept(runtime::Acceptor::new(listener)?, settings, watchdog.clone(), service));
    }
    let (sweeper, cores) = (watchdog.clone(), settings.thread_count());
    runtime::spawn(async move {
        loop {
            runtime::sleep(SWEEP).await;
            sweeper.sweep(settings, cores);
        }
    });
    stop.await;
    // This ends the pending `accept`, which would leak a descriptor if it were cancelled.
    listeners.iter().try_for_each(|listener| SockRef::from(listener).shutdown(Shutdown::Read))?;
    watchdog.drain();
    let started = Instant::now();
    while watchdog.count() > 0 && started.elapsed() < DRAIN_MAX {
        runtime::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

async fn accept(listener: runtime::Acceptor, settings: &ServerSettings, watchdog: Rc<Watchdog>, service: impl Service) {
    let capacity = connection_capacity(settings).div_ceil(settings.thread_count());
    let (batch, stall_max) = (capacity.div_ceil(50), settings.client_timeout);
    loop {
        let (mut stream, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                watchdog.make_room(batch);
                runtime::sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        if watchdog.count() >= capacity && !watchdog.make_room(batch) {
            drop(stream.write_all(FULL).await);
            continue;
        }
        let watchdog = watchdog.clone();
        runtime::spawn(async move {
            let watched = watchdog.watch(stream.as_raw_fd(), poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
            let served = connection::serve(stream, address.to_canonical(), &watched, stall_max, service);
            drop(AssertUnwindSafe(served).catch_unwind().await);
            watchdog.forget(&watched);
        });
    }
}

/// The configured limit, or less if descriptors would run out first. Upstream sockets and files need some too.
fn connection_capacity(settings: &ServerSettings) -> usize {
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    settings.max_connections.min((descriptors / 4 * 3) as usize)
}
