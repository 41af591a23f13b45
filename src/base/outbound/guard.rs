//! The address guard: where a URL that someone else supplied may lead.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};
use url::{Host, Url};

use super::Error;

/// Who chose a destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Trust {
    /// A user, a DID document or a client's metadata: the [`Policy`] applies.
    Stranger,
    /// The configuration, which may name any address, over HTTP or HTTPS.
    Operator,
}

/// The networks that a stranger's URL may reach. Private networks are never among them.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    /// Public unicast addresses, over HTTPS.
    pub public: bool,
    /// This machine, over plain HTTP too.
    pub loopback: bool,
}

impl Policy {
    /// What can be told without DNS. A host name must still pass [`Self::allows`] with each of its addresses.
    pub fn check_url(self, url: &Url, trust: Trust) -> Result<(), Error> {
        let plain = match url.scheme() {
            "https" => false,
            "http" => true,
            _ => return Err(Error::Refused("only HTTPS is allowed")),
        };
        if trust == Trust::Operator {
            return Ok(());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::Refused("the URL holds credentials"));
        }
        let address = match url.host().ok_or(Error::Refused("the URL has no host"))? {
            Host::Ipv4(ip) => Some(IpAddr::V4(ip)),
            Host::Ipv6(ip) => Some(IpAddr::V6(ip).to_canonical()),
            Host::Domain(name) => is_localhost(name).then_some(IpAddr::V4(Ipv4Addr::LOCALHOST)),
        };
        if address.is_some_and(|ip| !self.allows(ip)) {
            return Err(self.refusal());
        }
        if plain && !address.is_some_and(|ip| ip.is_loopback()) {
            return Err(Error::Refused("only HTTPS is allowed"));
        }
        Ok(())
    }

    pub fn allows(self, ip: IpAddr) -> bool {
        if ip.to_canonical().is_loopback() { self.loopback } else { self.public && is_public(ip) }
    }

    pub(super) fn refusal(self) -> Error {
        Error::Refused(if self.public { "the address is not public" } else { "ATOLL_OUTBOUND_PUBLIC is false" })
    }
}

pub(super) fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

const fn v4(a: u8, b: u8, c: u8, length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), length)
}

const fn v6(a: u16, b: u16, length: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), length)
}

/// From IANA's special-purpose registries; `IpAddr::is_global` is not stable.
const SPECIAL_V4: [Ipv4Net; 14] = [
    v4(0, 0, 0, 8),       // this network
    v4(10, 0, 0, 8),      // private
    v4(100, 64, 0, 10),   // carrier-grade NAT
    v4(127, 0, 0, 8),     // loopback
    v4(169, 254, 0, 16),  // link-local
    v4(172, 16, 0, 12),   // private
    v4(192, 0, 0, 24),    // protocol assignments
    v4(192, 0, 2, 24),    // documentation
    v4(192, 88, 99, 24),  // 6to4 relays
    v4(192, 168, 0, 16),  // private
    v4(198, 18, 0, 15),   // benchmarking
    v4(198, 51, 100, 24), // documentation
    v4(203, 0, 113, 24),  // documentation
    v4(224, 0, 0, 3),     // multicast, reserved and broadcast
];
const UNICAST_V6: Ipv6Net = v6(0x2000, 0, 3);
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),     // protocol assignments, Teredo among them
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4
    v6(0x3fff, 0, 20),     // documentation
];
/// How a host without IPv4 reaches the IPv4 address in the last 32 bits.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => !SPECIAL_V4.iter().any(|net| net.contains(&ip)),
        IpAddr::V6(ip) if NAT64.contains(&ip) => is_public(Ipv4Addr::from_bits(ip.to_bits() as u32).into()),
        IpAddr::V6(ip) => UNICAST_V6.contains(&ip) && !SPECIAL_V6.iter().any(|net| net.contains(&ip)),
    }
}
