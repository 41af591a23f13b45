//! The header of the PROXY protocol, with which a TCP balancer names its client.

use std::net::IpAddr;

use ppp::{v1, v2};

/// No header of either version is shorter.
const MIN_BYTES: usize = 15;
const TEXT_MAX_BYTES: usize = 107;
/// The fixed part of a binary header, which ends with the length of the rest.
const FIXED_BYTES: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub enum Reading {
    /// The header has at least this many more bytes, so to read them takes nothing of what follows it.
    Needs(usize),
    /// It names nobody if the balancer is checking our health.
    Client(Option<IpAddr>),
    Invalid,
}

/// Reads as much of a header of either version as has come.
pub fn read(header: &[u8]) -> Reading {
    let is_binary = header.starts_with(v2::PROTOCOL_PREFIX);
    let length = match header.first_chunk::<FIXED_BYTES>() {
        Some(&[.., high, low]) if is_binary => FIXED_BYTES + usize::from(u16::from_be_bytes([high, low])),
        None if is_binary => FIXED_BYTES,
        _ if header.starts_with(b"PROXY ") && !header.ends_with(b"\n") => (header.len() + 1).min(TEXT_MAX_BYTES),
        _ => MIN_BYTES,
    };
    match length.saturating_sub(header.len()) {
        0 if is_binary => binary(header),
        0 => text(header),
        more => Reading::Needs(more),
    }
}

fn binary(header: &[u8]) -> Reading {
    let Ok(header) = v2::Header::try_from(header) else { return Reading::Invalid };
    Reading::Client(match (header.command, header.addresses) {
        (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => Some(ends.source_address.into()),
        (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => Some(ends.source_address.into()),
        _ => None,
    })
}

fn text(header: &[u8]) -> Reading {
    // The library takes other endings too, after which it is unclear where the client's own bytes begin.
    let is_one_line = header.strip_suffix(b"\r\n").is_some_and(|line| !line.contains(&b'\r'));
    let (true, Ok(header)) = (is_one_line, v1::Header::try_from(header)) else { return Reading::Invalid };
    Reading::Client(match header.addresses {
        v1::Addresses::Tcp4(ends) => Some(ends.source_address.into()),
        v1::Addresses::Tcp6(ends) => Some(ends.source_address.into()),
        v1::Addresses::Unknown => None,
    })
}
