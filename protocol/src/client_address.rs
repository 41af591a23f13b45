//! Who sent a request: the peer, or whom a trusted proxy says.

use std::net::{IpAddr, Ipv6Addr};

use http::{HeaderMap, HeaderName};
use smallvec::SmallVec;

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const HEADER_MAX_BYTES: usize = 2048;
const HOPS_MAX: usize = 32;

/// `None` if a trusted proxy passes on a header that cannot be read, which any client can cause.
pub fn resolve(peer: IpAddr, headers: &HeaderMap, trusted: &Networks) -> Option<IpAddr> {
    if !trusted.contains(peer) {
        return Some(peer);
    }
    let mut fields = headers.get_all(FORWARDED_FOR).into_iter();
    match (fields.next(), fields.next()) {
        (None, _) => Some(peer),
        (Some(only), None) => walk(only.as_bytes(), trusted),
        _ => None,
    }
}

/// The rightmost hop that is not trusted, or the leftmost if all are. `None` if any part is malformed.
fn walk(header: &[u8], trusted: &Networks) -> Option<IpAddr> {
    let header = str::from_utf8(header).ok().filter(|header| header.len() <= HEADER_MAX_BYTES)?;
    let hops = header.split(',').map(|hop| hop.trim_ascii().parse().ok().map(|hop: IpAddr| hop.to_canonical()));
    let hops = hops.collect::<Option<SmallVec<[_; 4]>>>().filter(|hops| hops.len() <= HOPS_MAX)?;
    hops.iter().rfind(|&&hop| !trusted.contains(hop)).or(hops.first()).copied()
}

/// What limits count by: an IPv4 address, or an IPv6 client's /64, in which it can pick any address.
pub fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64)).into(),
    }
}

/// A set of IP addresses and CIDR networks.
#[derive(Default)]
pub struct Networks(Vec<ipnet::IpNet>);

impl Networks {
    pub fn new(networks: Vec<ipnet::IpNet>) -> Self {
        Self(networks)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }
}
