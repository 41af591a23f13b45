//! The header with which a TCP balancer names its client.

use std::{io, net::IpAddr};

use ppp::{v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};

/// No header of either version is shorter.
const MIN_BYTES: usize = 15;
const TEXT_MAX_BYTES: usize = 107;

/// Reads a header of either version, and not a byte more. It names nobody if the balancer is checking our health.
pub(super) async fn read_client(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<IpAddr>> {
    let mut header = vec![0; MIN_BYTES];
    socket.read_exact(&mut header).await?;
    if header.starts_with(v2::PROTOCOL_PREFIX) {
        header.push(socket.read_u8().await?);
        let rest = u16::from_be_bytes([header[MIN_BYTES - 1], header[MIN_BYTES]]);
        socket.take(rest.into()).read_to_end(&mut header).await?;
        let header = v2::Header::try_from(&header[..]).map_err(|_| io::ErrorKind::InvalidData)?;
        return Ok(match (header.command, header.addresses) {
            (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => Some(ends.source_address.into()),
            (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => Some(ends.source_address.into()),
            _ => None,
        });
    }
    while header.starts_with(b"PROXY ") && !header.ends_with(b"\n") && header.len() < TEXT_MAX_BYTES {
        header.push(socket.read_u8().await?);
    }
    Ok(match v1::Header::try_from(&header[..]).map_err(|_| io::ErrorKind::InvalidData)?.addresses {
        v1::Addresses::Tcp4(ends) => Some(ends.source_address.into()),
        v1::Addresses::Tcp6(ends) => Some(ends.source_address.into()),
        v1::Addresses::Unknown => None,
    })
}
