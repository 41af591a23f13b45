//! The types that a setting can have.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use data_encoding::BASE64;
use protocol::{Words, client_address::Networks};
use url::Url;

pub trait Setting: Sized {
    /// `text` is trimmed and not empty. A refusal completes a sentence that starts with the variable's name.
    fn parse(text: &str) -> Result<Self, String>;

    /// What an absent or empty variable means. `None` makes the setting required.
    fn unset() -> Option<Self> {
        None
    }
}

macro_rules! from_str {
    ($($expected:literal: $($type:ty),+;)+) => {$($(
        impl Setting for $type {
            fn parse(text: &str) -> Result<Self, String> {
                text.parse().map_err(|_| concat!("must be ", $expected).to_owned())
            }
        }
    )+)+};
}

from_str! {
    "a whole number, 0 or more": u16, u32, u64, usize;
    "text": String;
    "an IP address": IpAddr;
    "an IP address and port, such as 192.0.2.1:53": std::net::SocketAddr;
    "an absolute URL": Url;
    "a DID, such as did:web:pds.example.com": codec::Did;
    "error, warn, info, debug or trace": tracing::Level;
}

impl Setting for bool {
    fn parse(text: &str) -> Result<Self, String> {
        text.to_ascii_lowercase().parse().map_err(|_| "must be true or false".to_owned())
    }
}

/// A URL is refused: `s3://bucket` would otherwise name a local folder `s3:`.
impl Setting for PathBuf {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_once(":/") {
            Some((scheme, _)) if !scheme.contains('/') && Url::parse(&format!("{scheme}://host")).is_ok() => {
                Err("must be a path on this machine, not a URL".to_owned())
            }
            _ => Ok(text.into()),
        }
    }
}

/// Whole seconds.
impl Setting for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        u32::parse(text).map(|seconds| Self::from_secs(seconds.into()))
    }
}

impl<T: Setting> Setting for Option<T> {
    fn parse(text: &str) -> Result<Self, String> {
        T::parse(text).map(Some)
    }

    fn unset() -> Option<Self> {
        Some(None)
    }
}

/// A comma-separated list.
impl<T: Setting> Setting for Vec<T> {
    fn parse(text: &str) -> Result<Self, String> {
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        (1..).zip(entries).map(|(n, entry)| T::parse(entry).map_err(|problem| format!("entry {n} {problem}"))).collect()
    }

    fn unset() -> Option<Self> {
        Some(Vec::new())
    }
}

/// An enum whose words a setting accepts, in any letter case.
pub trait Choice: Words {}

impl<T: Choice> Setting for T {
    fn parse(text: &str) -> Result<Self, String> {
        let chosen = T::WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        chosen.map(|&(_, variant)| variant).ok_or_else(|| {
            let words: Vec<_> = T::WORDS.iter().map(|&(word, _)| word).collect();
            format!("must be one of {}", words.join(", "))
        })
    }
}

/// 32 secret bytes, given as base64.
#[derive(Clone, Copy)]
pub struct Key(pub [u8; 32]);

impl Setting for Key {
    fn parse(text: &str) -> Result<Self, String> {
        let bytes = BASE64.decode(text.as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| "must be 32 bytes in base64; make one with `openssl rand -base64 32`".to_owned())
    }
}

/// An operator's password or another long secret: 32 to 1024 printable ASCII characters.
pub struct Secret(String);

impl Secret {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Compares in constant time.
    pub fn matches(&self, offered: &[u8]) -> bool {
        protocol::crypto::secrets_match(self.as_bytes(), offered)
    }
}

impl Setting for Secret {
    fn parse(text: &str) -> Result<Self, String> {
        if (32..=1024).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            Ok(Self(text.to_owned()))
        } else {
            Err("must be 32 to 1024 ASCII characters without spaces".to_owned())
        }
    }
}

/// A scheme, host and port. As text it has no trailing slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    url: Url,
}

impl Origin {
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn as_str(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The host, and the port unless it is the scheme's own.
    pub fn authority(&self) -> &str {
        self.url.authority()
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }
}

impl Setting for Origin {
    fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
        });
        let problem = "must be an origin such as https://example.com, without credentials, path, query or fragment";
        url.map(|url| Self { url }).ok_or_else(|| problem.to_owned())
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Whether `host` is `localhost` or a loopback address, so that traffic to it needs no TLS.
pub fn names_this_machine(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Setting for ipnet::IpNet {
    fn parse(text: &str) -> Result<Self, String> {
        let network = text.parse::<IpAddr>().map(Self::from).or_else(|_| text.parse());
        let network = network.map_err(|_| "must be an IP address or a CIDR network")?;
        match network.addr().to_canonical() {
            mapped if mapped != network.addr() => {
                let prefix = network.prefix_len().checked_sub(96);
                let network = prefix.and_then(|prefix| Self::new(mapped, prefix).ok());
                network.ok_or_else(|| "is IPv4-mapped, so its prefix must be at least 96".to_owned())
            }
            _ => Ok(network),
        }
    }
}

/// Up to 128 entries. IPv4-mapped IPv6 ones count as IPv4.
impl Setting for Networks {
    fn parse(text: &str) -> Result<Self, String> {
        let networks = Vec::parse(text)?;
        if text.len() > 8192 || networks.len() > 128 {
            return Err("may hold at most 128 entries and 8192 bytes".to_owned());
        }
        Ok(Self::new(networks))
    }

    fn unset() -> Option<Self> {
        Some(Self::default())
    }
}
