//! Follows `docs/deployment.md`, with everything moved to loopback.

use std::{fs, path::Path, process::Command, sync::Arc};

use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use tokio::net::TcpSocket;
use tokio_rustls::TlsConnector;

use super::init;
use crate::harness::{
    Account, Client, Database, Link, Pds, Process, atoll, eventually_some, free_port, post, run, scratch,
};

const HOST: &str = "pds.example.com";
const CADDYFILE: &str = include_str!("../../../ops/caddy/Caddyfile");

pub fn caddy(folder: &Path, verb: &str, caddyfile: &str) -> Command {
    fs::write(folder.join("Caddyfile"), caddyfile).unwrap();
    let mut command = Command::new("caddy");
    command.current_dir(folder).envs(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"].map(|name| (name, folder)));
    command.args([verb, "--config", "Caddyfile", "--adapter", "caddyfile"]);
    command
}

/// A client at the loopback address `source` that asks for `name` over TLS.
fn visitor(tls: &TlsConnector, port: u16, source: [u8; 4], name: &'static str) -> (Client, Link) {
    let tls = tls.clone();
    let link = Link::start(move || {
        let tls = tls.clone();
        async move {
            let socket = TcpSocket::new_v4()?;
            socket.bind((source, 0).into())?;
            tls.connect(ServerName::try_from(name).unwrap(), socket.connect(([127, 0, 0, 1], port).into()).await?).await
        }
    });
    (Client::new(&format!("http://localhost:{}", link.port)).with_header("host", name), link)
}

#[test]
#[ignore = "needs Caddy"]
fn the_manual_brings_up_a_host_behind_caddy() {
    let (folder, database, directory) = (scratch(), Database::create(), Pds::start());
    let (port, http_port, https_port) = (free_port(), free_port(), free_port());
    init(folder.path(), HOST).ok();
    let command = |args: &[&str]| {
        let mut command = atoll();
        command.current_dir(folder.path()).args(["--env-file", "atoll.env"]).args(args).envs([
            ("DATABASE_URL", &*database.url()),
            ("PORT", &port.to_string()),
            ("ATOLL_THREADS", "2"),
            ("ATOLL_AVAILABLE_USER_DOMAINS", ".pds.example.com,.example.net"),
            ("ATOLL_PLC_DIRECTORY_URL", &directory.plc_url()),
            ("ATOLL_APPVIEW_PROXY", ""),
            ("ATOLL_REPORT_SERVICE_PROXY", ""),
            ("ATOLL_OUTBOUND_PUBLIC", "false"),
            ("ATOLL_IDENTITY_RESOLUTION_RATE_LIMIT", "1"),
        ]);
        command
    };
    run(command(&["migrate"]), "").ok();
    let [invite, second_invite] = [(); 2].map(|()| run(command(&["invites", "create"]), "").ok());
    let mut server = Process::spawn(command(&["serve"]));
    server.wait_for_port(port);

    run(caddy(folder.path(), "validate", CADDYFILE), "").succeeds();
    let local = format!(
        "\n{{\nadmin off\nlocal_certs\nskip_install_trust\ndefault_bind 127.0.0.1\nhttp_port {http_port}\nhttps_port {https_port}\n"
    );
    assert!(CADDYFILE.contains("\n{\n"));
    let mut proxy = caddy(folder.path(), "run", &CADDYFILE.replacen("\n{\n", &local, 1));
    proxy.env("PDS_UPSTREAM", format!("127.0.0.1:{port}"));
    let mut proxy = Process::spawn(proxy);
    proxy.wait_for_port(https_port);
    let root = folder.path().join("caddy/pki/authorities/local/root.crt");
    let root = eventually_some("Caddy's authority", || CertificateDer::from_pem_file(&root).ok());
    let tls = TlsConnector::from(Arc::new(atoll::base::outbound::tls::trusting([root])));

    let (host, _link) = visitor(&tls, https_port, [127, 0, 0, 2], HOST);
    let health = host.get("/xrpc/_health");
    let health = eventually_some("a certificate", || health.try_send().ok()).expect(200);
    assert!(health.header("strict-transport-security").is_some());
    let sign_up = host.sign_up_request("alice.pds.example.com");
    sign_up.fails(400, "InvalidInviteCode");
    let alice = Account::from_session(&host, &sign_up.with("inviteCode", &invite["code"]).ok());

    let mut firehose = host.subscribe();
    let created = alice.create(post("through the proxy")).ok();
    assert_eq!(firehose.next_commit().verify(&alice.key()).cid.to_string(), created["commit"]["cid"]);

    // Only a handle that exists gets a certificate.
    let (handle, _link) = visitor(&tls, https_port, [127, 0, 0, 2], "alice.pds.example.com");
    assert_eq!(handle.get("/.well-known/atproto-did").bytes(), alice.did.as_bytes());
    let (nobody, _link) = visitor(&tls, https_port, [127, 0, 0, 2], "nobody.pds.example.com");
    assert!(nobody.get("/.well-known/atproto-did").try_send().is_err());

    // A handle domain need not be under the hostname.
    let bob = host.sign_up_request("bob.example.net").with("inviteCode", &second_invite["code"]).ok();
    let (handle, _link) = visitor(&tls, https_port, [127, 0, 0, 2], "bob.example.net");
    assert_eq!(handle.get("/.well-known/atproto-did").send().text(), bob["did"]);
    let (foreign, _link) = visitor(&tls, https_port, [127, 0, 0, 2], "bob.example.org");
    assert!(foreign.get("/").try_send().is_err());

    let plain = Client::new(&format!("http://localhost:{http_port}")).get("/").header("host", HOST).send().expect(308);
    assert!(plain.header("location").unwrap().starts_with("https://pds.example.com"));

    // Each client has its own budget, whatever address it claims.
    let resolve = |client: &Client| client.query("com.atproto.identity.resolveHandle", &[("handle", &alice.handle)]);
    resolve(&host).ok();
    resolve(&host).header("x-forwarded-for", "192.0.2.1").fails(429, "RateLimitExceeded");
    let (neighbour, _link) = visitor(&tls, https_port, [127, 0, 0, 3], HOST);
    resolve(&neighbour).ok();
}
