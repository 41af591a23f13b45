//! The sockets on which the challenges' zones are served.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UdpSocket},
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{Acme, zone::Zones};
use crate::base::runtime::forever;

const QUERY_MAX: usize = 4096;
const CONNECTIONS_MAX: usize = 128;
const CONNECTION_LIFE: Duration = Duration::from_secs(5);
const AFTER_ERROR: Duration = Duration::from_millis(100);

/// Listens on ATOLL_ACME_DNS_LISTEN, which may be empty.
pub fn start(acme: &Acme) -> Result<()> {
    let addresses = &acme.stores.config.acme.dns_listen;
    if addresses.is_empty() {
        return Ok(());
    }
    let zones = forever(Zones::new(acme)?);
    for &address in addresses {
        let refused = || format!("cannot listen on {address} (see ATOLL_ACME_DNS_LISTEN)");
        let (udp, tcp) = bind(address).with_context(refused)?;
        tokio::spawn(serve_udp(udp, zones));
        tokio::spawn(serve_tcp(tcp, zones));
    }
    Ok(())
}

fn bind(address: SocketAddr) -> io::Result<(UdpSocket, TcpListener)> {
    let socket = |kind| {
        let socket = Socket::new(Domain::for_address(address), kind, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(kind == Type::STREAM)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into()).map(|()| socket)
    };
    let udp = socket(Type::DGRAM)?;
    let tcp = socket(Type::STREAM)?;
    tcp.listen(CONNECTIONS_MAX as i32)?;
    Ok((UdpSocket::from_std(udp.into())?, TcpListener::from_std(tcp.into())?))
}

async fn serve_udp(socket: UdpSocket, zones: &Zones) {
    let mut packet = vec![0; QUERY_MAX];
    loop {
        let Ok((length, peer)) = socket.recv_from(&mut packet).await else {
            sleep(AFTER_ERROR).await;
            continue;
        };
        if let Some(reply) = zones.reply(&packet[..length], true).await {
            drop(socket.send_to(&reply, peer).await);
        }
    }
}

async fn serve_tcp(listener: TcpListener, zones: &'static Zones) {
    let room = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    loop {
        let place = room.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            sleep(AFTER_ERROR).await;
            continue;
        };
        tokio::spawn(async move {
            drop(timeout(CONNECTION_LIFE, converse(stream, zones)).await);
            drop(place);
        });
    }
}

/// Each message follows its length.
async fn converse(mut stream: TcpStream, zones: &Zones) -> Option<()> {
    let mut buffer = vec![0; QUERY_MAX];
    loop {
        let packet = buffer.get_mut(..stream.read_u16().await.ok()?.into())?;
        stream.read_exact(packet).await.ok()?;
        let reply = zones.reply(packet, false).await?;
        stream.write_all(&[&u16::try_from(reply.len()).ok()?.to_be_bytes()[..], &reply].concat()).await.ok()?;
    }
}
