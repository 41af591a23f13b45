//! Pebble, with its own name server and a mock in front of it, and hosts that use it.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    sync::Arc,
};

use atoll::base::outbound::{self, Outbound, Policy};
use data_encoding::BASE64URL_NOPAD;
use rustls::{
    ClientConfig, ClientConnection, StreamOwned,
    client::Resumption,
    pki_types::{CertificateDer, pem::PemObject},
};
use tempfile::TempDir;

use crate::{harness::*, identity::stage::NameServer};

pub const HOST: &str = "pds.example.com";
pub const WILDCARD: &str = "*.pds.example.com";
pub const ZONE: &str = "_acme-challenge.pds.example.com";

pub struct Authority {
    pub dns: NameServer,
    /// Every request passes it.
    pub front: Mock,
    pub pebble: Pebble,
    /// Where Pebble looks for the answers to HTTP challenges.
    http_port: u16,
    trust: Arc<ClientConfig>,
    _process: Process,
    _folder: TempDir,
}

#[derive(Clone)]
pub struct Pebble {
    port: u16,
    client: Arc<Outbound>,
}

impl Pebble {
    /// The `Host` header stays, so that the URLs in the reply lead back to the front.
    pub fn pass(&self, request: &Received) -> Reply {
        self.pass_and_edit(request, |_| {})
    }

    pub fn pass_and_edit(&self, request: &Received, edit: impl FnOnce(&mut Value)) -> Reply {
        let url = format!("https://localhost:{}{}", self.port, request.path).parse().unwrap();
        let onward = outbound::Request::new(request.method.parse().unwrap(), url, request.body.clone().into());
        let onward =
            request.headers.iter().fold(onward, |onward, (name, value)| onward.header(name.clone(), value.clone()));
        let (head, body) = self.send(onward).into_parts();
        let body = serde_json::from_slice(&body).map_or(body.to_vec(), |mut value| {
            edit(&mut value);
            value.to_string().into()
        });
        let kept =
            head.headers.iter().filter(|(name, _)| !["content-length", "transfer-encoding"].contains(&name.as_str()));
        let reply = Reply::status(head.status.as_u16()).chunk(Default::default(), body);
        kept.fold(reply, |reply, (name, value)| reply.header(name.as_str(), value.to_str().unwrap()))
    }

    fn send(&self, request: outbound::Request) -> http::Response<bytes::Bytes> {
        RUNTIME.block_on(self.client.send(request.trusted().timeout(TIMEOUT))).unwrap()
    }
}

fn trusting(pem: &[u8]) -> ClientConfig {
    let mut config = outbound::tls::trusting([CertificateDer::from_pem_slice(pem).unwrap()]);
    // A resumed session would report the certificate of the first one.
    config.resumption = Resumption::disabled();
    config
}

impl Authority {
    pub fn start() -> Self {
        let (dns, folder, [port, management, http_port]) =
            (NameServer::start(), scratch(), [(); 3].map(|()| free_port()));
        dns.set_addresses(HOST, &["127.0.0.1"]);
        let (certificate, key) = tls::certificate(&["localhost"]);
        let config = json!({ "pebble": {
            "listenAddress": format!("127.0.0.1:{port}"), "managementListenAddress": format!("127.0.0.1:{management}"),
            "certificate": "chain.pem", "privateKey": "key.pem", "httpPort": http_port, "tlsPort": free_port(),
            "certificateValidityPeriod": 90 * 86_400,
        } });
        for (name, text) in [("chain.pem", certificate), ("key.pem", key), ("pebble.json", config.to_string())] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut command = Command::new("pebble");
        command.current_dir(&folder).args(["-config", "pebble.json", "-dnsserver", &dns.address.to_string()]);
        command.envs([("PEBBLE_VA_NOSLEEP", "1"), ("PEBBLE_WFE_NONCEREJECT", "0"), ("PEBBLE_AUTHZREUSE", "0")]);
        let mut process = Process::spawn(command);
        [port, management].into_iter().for_each(|port| process.wait_for_port(port));

        let tls = trusting(&std::fs::read(tls::authority()).unwrap());
        let client =
            RUNTIME.block_on(async { Outbound::new(Policy { public: false, loopback: true }, &[dns.address], &tls) });
        let pebble = Pebble { port, client: client.into() };
        let root =
            pebble.send(outbound::Request::get(format!("https://localhost:{management}/roots/0").parse().unwrap()));
        let (front, trust) = (Mock::tls(|_| Reply::status(503)), trusting(root.body()).into());
        let authority = Self { dns, front, pebble, http_port, trust, _process: process, _folder: folder };
        authority.restore();
        authority
    }

    /// Has the front pass everything on.
    pub fn restore(&self) {
        let pebble = self.pebble.clone();
        self.front.answer(move |request| pebble.pass(request));
    }

    pub fn directory(&self) -> String {
        format!("{}/dir", self.front.url)
    }

    pub fn host(&self) -> Builder {
        let host = Pds::builder().production().env("ATOLL_HTTPS_PORT", free_port()).env("ATOLL_METRICS_ENABLED", true);
        host.env("ATOLL_ACME_DIRECTORY_URL", self.directory()).env("ATOLL_DNS_SERVERS", self.dns.address)
    }

    /// Leads the authority's HTTP challenges to this node.
    pub fn visits(&self, node: Builder) -> Builder {
        node.port(self.http_port)
    }

    /// What each request to `path` has said.
    pub fn payloads(&self, path: &str) -> Vec<Value> {
        self.front.requests().iter().filter(|request| request.path.starts_with(path)).map(payload).collect()
    }

    /// The name in each order so far, sorted.
    pub fn orders(&self) -> Vec<String> {
        let mut names: Vec<_> = self.payloads(ORDERS).iter().map(|it| text(&it["identifiers"][0]["value"])).collect();
        names.sort();
        names
    }

    /// The certificate of a connection that was verified against the authority's root, and got a reply.
    pub fn served(&self, node: &Pds, name: &str) -> Option<Vec<u8>> {
        let socket = TcpStream::connect(format!("127.0.0.1:{}", node.variable("ATOLL_HTTPS_PORT"))).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        let client = ClientConnection::new(self.trust.clone(), name.to_owned().try_into().unwrap()).unwrap();
        let (mut stream, mut start) = (StreamOwned::new(client, socket), [0; 8]);
        write!(stream, "GET /.well-known/atproto-did HTTP/1.1\r\nhost: {name}\r\n\r\n").ok()?;
        stream.read_exact(&mut start).ok()?;
        assert_eq!(&start, b"HTTP/1.1");
        Some(stream.conn.peer_certificates()?[0].to_vec())
    }

    #[track_caller]
    pub fn wait_for(&self, node: &Pds, name: &str) -> Vec<u8> {
        eventually_some(format!("a certificate for {name}"), || self.served(node, name))
    }

    /// Fails if the name goes without a certificate meanwhile.
    #[track_caller]
    pub fn wait_for_another(&self, node: &Pds, name: &str, old: &[u8]) -> Vec<u8> {
        eventually_some("a new certificate", || Some(self.served(node, name).unwrap()).filter(|new| new != old))
    }
}

pub const ORDERS: &str = "/order-plz";

pub fn payload(request: &Received) -> Value {
    serde_json::from_slice(&BASE64URL_NOPAD.decode(text(&request.json()["payload"]).as_bytes()).unwrap()).unwrap()
}

pub fn another_node(host: &Pds) -> Builder {
    host.node().env("ATOLL_HTTPS_PORT", free_port())
}

/// The name's entry in `atoll certificates status`, or null.
pub fn status(host: &Pds, name: &str) -> Value {
    let all = host.cli(&["certificates", "status"]).ok()["certificates"].take();
    all.as_array().unwrap().iter().find(|entry| entry["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
pub fn wait_for_error(host: &Pds, name: &str, words: &str) -> Value {
    let (sql, count) = (host.sql(), "SELECT count(*) FROM certificates WHERE name = $1 AND strpos(last_error, $2) > 0");
    eventually(format!("{name} to fail with {words:?}"), || sql.value::<i64>(count, &[&name, &words]) == 1);
    status(host, name)
}

pub fn doctor(host: &Pds) -> Value {
    let checks = host.cli(&["doctor"]).json()["checks"].take();
    checks.as_array().unwrap().iter().find(|entry| entry["check"] == "certificates").unwrap().clone()
}

pub fn gauge(host: &Pds, series: &str) -> i64 {
    let text = host.admin().get("/metrics").send().expect(200).text();
    text.lines().find_map(|line| line.strip_prefix(series)).unwrap().trim().parse().unwrap()
}

pub fn time(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

/// The whole hours from now to a time, to the nearest.
pub fn hours_until(value: &Value) -> i64 {
    (time(value).as_second() - jiff::Timestamp::now().as_second() + 1800) / 3600
}
