//! The address guard. Addresses that are not loopback are only ever judged, never dialled.

use std::{net::SocketAddr, time::Duration};

use atoll::base::outbound::{Error, Outbound, Policy, Request, Trust, tls};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use url::Url;

use super::stage::NameServer;
use crate::harness::{self, Mock, RUNTIME, Reply, TIMEOUT};

const PRODUCTION: Policy = Policy { public: true, loopback: false };
const DEV: Policy = Policy { public: false, loopback: true };

fn outbound(policy: Policy, dns: &NameServer) -> Outbound {
    let authority = CertificateDer::from_pem_file(harness::tls::authority()).unwrap();
    Outbound::new(policy, &[dns.address], &tls::trusting([authority]))
}

fn get(url: &str) -> Request {
    Request::get(url.parse().unwrap()).timeout(TIMEOUT)
}

fn status(outbound: &Outbound, request: Request) -> Result<u16, Error> {
    RUNTIME.block_on(outbound.send(request)).map(|reply| reply.status().as_u16())
}

fn refused<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Refused(_)))
}

#[test]
fn only_public_unicast_addresses_pass() {
    let special = "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 127.255.0.1 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.8 \
        192.0.2.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 \
        ::ffff:10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 \
        2002:a00:1::1 3fff::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
    for ip in special.split_whitespace() {
        assert!(!PRODUCTION.allows(ip.parse().unwrap()), "{ip}");
    }
    let public =
        "11.0.0.1 100.128.0.1 172.15.255.255 172.32.0.1 223.255.255.1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2600::1";
    for ip in public.split(' ') {
        assert!(PRODUCTION.allows(ip.parse().unwrap()), "{ip}");
        assert!(!DEV.allows(ip.parse().unwrap()), "{ip}");
    }
    assert!(DEV.allows("::1".parse().unwrap()) && !DEV.allows("10.0.0.1".parse().unwrap()));
}

#[test]
fn a_strangers_url_is_https_however_its_host_is_spelt() {
    let check = |policy: Policy, url: &str, trust| policy.check_url(&url.parse().unwrap(), trust);
    let loopback = "localhost LOCALHOST. a.localhost 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 [::1] [::ffff:7f00:1]";
    for host in loopback.split(' ') {
        assert!(refused(check(PRODUCTION, &format!("https://{host}/"), Trust::Stranger)), "{host}");
        assert_eq!(check(DEV, &format!("http://{host}/"), Trust::Stranger), Ok(()), "{host}");
    }
    for url in
        ["http://site.test/", "ftp://site.test/", "file:///tmp/x", "https://user@site.test/", "https://10.0.0.1/"]
    {
        assert!(refused(check(PRODUCTION, url, Trust::Stranger)) && refused(check(DEV, url, Trust::Stranger)), "{url}");
    }
    assert_eq!(check(PRODUCTION, "https://site.test:8443/", Trust::Stranger), Ok(()));
    assert_eq!(check(PRODUCTION, "http://10.0.0.1/", Trust::Operator), Ok(()));
}

#[test]
fn a_name_yields_only_the_addresses_that_pass() {
    let dns = NameServer::start();
    dns.set_addresses("private.test", &["10.0.0.1", "fd00::1"]);
    dns.set_addresses("mixed.test", &["10.0.0.1", "127.0.0.1", "::1"]);
    let dev = outbound(DEV, &dns);
    let resolve =
        |host: &str, trust| RUNTIME.block_on(dev.resolve(&Url::parse(&format!("https://{host}:81")).unwrap(), trust));
    let addresses = |list: [&str; 2]| Ok(list.map(|address| address.parse::<SocketAddr>().unwrap()).to_vec());

    assert!(refused(resolve("private.test", Trust::Stranger)));
    assert_eq!(resolve("private.test", Trust::Operator), addresses(["10.0.0.1:81", "[fd00::1]:81"]));
    assert_eq!(resolve("mixed.test", Trust::Stranger), addresses(["127.0.0.1:81", "[::1]:81"]));
    assert_eq!(resolve("absent.test", Trust::Stranger), Err(Error::NoSuchHost));
}

#[test]
fn production_never_dials_loopback_for_a_stranger() {
    let (dns, site) = (NameServer::start(), Mock::tls_as(&["site.test", "localhost"], |_| Reply::status(200)));
    dns.set_addresses("site.test", &["127.0.0.1"]);
    let production = outbound(PRODUCTION, &dns);
    let urls = ["site.test", "localhost", "127.0.0.1"].map(|host| format!("https://{host}:{}/", site.port));
    for url in &urls {
        assert!(refused(status(&production, get(url))), "{url}");
    }
    assert!(site.requests().is_empty());

    // Nor does a stranger get the connection that the operator's request leaves in the pool.
    assert_eq!(status(&production, get(&urls[0]).trusted()), Ok(200));
    assert!(refused(status(&production, get(&urls[0]))));
    assert_eq!(status(&outbound(DEV, &dns), get(&urls[0])), Ok(200));
}

#[test]
fn a_certificate_must_name_the_host() {
    let (dns, site) = (NameServer::start(), Mock::tls_as(&["other.test"], |_| Reply::status(200)));
    let result = status(&outbound(DEV, &dns), get(&site.url));
    assert!(matches!(&result, Err(Error::Unreachable(why)) if why.contains("certificate")), "{result:?}");
}

#[test]
fn redirects_are_counted_and_each_passes_the_guard() {
    let (dns, plain) = (NameServer::start(), Mock::start(|_| Reply::status(200)));
    dns.set_addresses("plain.test", &["127.0.0.1"]);
    let downgrade = format!("http://plain.test:{}/", plain.port);
    let site = Mock::start(move |request| match request.path[1..].parse::<u32>() {
        Ok(0) => Reply::status(200),
        Ok(n) => Reply::status(302).header("location", n - 1),
        Err(_) => Reply::status(302).header("location", &downgrade),
    });
    let dev = outbound(DEV, &dns);
    let follow = |path: &str, redirects| status(&dev, get(&format!("{}/{path}", site.url)).redirects(redirects));
    assert_eq!((follow("3", 3), follow("4", 3), follow("1", 0)), (Ok(200), Ok(302), Ok(302)));
    assert!(refused(follow("away", 3)));
    assert!(plain.requests().is_empty());
}

#[test]
fn a_reply_is_bounded_in_size_and_time() {
    let site = Mock::start(|request| match request.path.as_str() {
        "/sized" => Reply::bytes(200, "text/plain", [0; 1001]),
        "/chunked" => Reply::status(200).chunk(Duration::ZERO, [0; 600]).chunk(Duration::ZERO, [0; 600]),
        "/stalled" => Reply::status(200).chunk(Duration::ZERO, "a").chunk(TIMEOUT, "b"),
        _ => Reply::never(),
    });
    let dns = NameServer::start();
    let (dev, at) = (outbound(DEV, &dns), |path: &str| get(&format!("{}{path}", site.url)));
    assert_eq!(status(&dev, at("/sized").max_bytes(1001)), Ok(200));
    for path in ["/sized", "/chunked"] {
        assert_eq!(status(&dev, at(path).max_bytes(1000)), Err(Error::TooLarge(1000)));
    }
    for path in ["/stalled", "/silent"] {
        assert_eq!(status(&dev, at(path).timeout(Duration::from_millis(200))), Err(Error::TimedOut));
    }
}
