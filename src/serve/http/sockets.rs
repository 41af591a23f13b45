//! Listening sockets: the ones that systemd hands over, or else one for each core and address.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::fd::FromRawFd,
};

use anyhow::{Context, Result, anyhow, bail};
use socket2::{Domain, Socket, Type};

use crate::base::config::{Config, server::ServerSettings};

const BACKLOG: i32 = 4096;

/// What one core listens on.
pub struct Listeners {
    pub(super) plain: Vec<TcpListener>,
    pub(super) encrypted: Vec<TcpListener>,
}

/// Gives each of `cores` its listeners. Call it once in a process.
pub fn bind(config: &Config, cores: usize) -> Result<Vec<Listeners>> {
    let plain = config.server.port;
    let encrypted = config.tls.port;
    if encrypted == Some(plain) {
        bail!("ATOLL_HTTPS_PORT must differ from PORT");
    }
    let inherited = inherit()?;
    if let Some((port, _)) = inherited.iter().find(|&&(port, _)| port != plain && Some(port) != encrypted) {
        bail!("systemd passed a socket on port {port}, which is neither PORT nor ATOLL_HTTPS_PORT");
    }
    let on_port = |port, setting| -> Result<Vec<Vec<TcpListener>>> {
        let shared: Vec<_> = inherited.iter().filter(|(given, _)| *given == port).map(|(_, socket)| socket).collect();
        if shared.is_empty() {
            return bind_own(&config.server, port, setting, cores);
        }
        (0..cores).map(|_| shared.iter().map(|socket| Ok(socket.try_clone()?)).collect()).collect()
    };
    let plain = on_port(plain, "PORT")?;
    let mut encrypted = encrypted.map(|port| on_port(port, "ATOLL_HTTPS_PORT")).transpose()?.unwrap_or_default();
    Ok(plain.into_iter().map(|plain| Listeners { plain, encrypted: encrypted.pop().unwrap_or_default() }).collect())
}

/// The sockets of socket activation, each after its port. They outlive this process, and queue connections meanwhile.
fn inherit() -> Result<Vec<(u16, TcpListener)>> {
    let adopt = |descriptor| {
        // SAFETY: `LISTEN_PID` says that these descriptors were opened for this process, and nothing else takes them.
        let socket = unsafe { Socket::from_raw_fd(descriptor) };
        let address = socket.local_addr().ok().and_then(|address| address.as_socket());
        let address = address.filter(|_| socket.is_listener().unwrap_or(false));
        let address = address.context("systemd passed a socket that is not a TCP listener")?;
        socket.set_tcp_nodelay(true)?;
        Ok((address.port(), socket.into()))
    };
    sd_notify::listen_fds()?.map(adopt).collect()
}

/// The kernel spreads connections among the sockets of an address.
fn bind_own(settings: &ServerSettings, port: u16, setting: &str, cores: usize) -> Result<Vec<Vec<TcpListener>>> {
    let has_ipv6 = std::net::UdpSocket::bind("[::1]:0").is_ok();
    let usable = settings.listen.iter().filter_map(|&ip| match ip {
        ip if ip.is_ipv4() || has_ipv6 => Some(ip),
        ip => ip.is_unspecified().then_some(Ipv4Addr::UNSPECIFIED.into()),
    });
    let mut all: Vec<Vec<_>> = (0..cores).map(|_| Vec::new()).collect();
    for address in usable.map(|ip| SocketAddr::new(ip, port)) {
        let refused = |error| anyhow!("cannot listen on {address} (see {setting}): {error}");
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

fn listen(address: SocketAddr, shared: bool) -> io::Result<TcpListener> {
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
