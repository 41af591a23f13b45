//! `atoll init`: the environment file of a new host.

use std::{io::ErrorKind, path::Path};

use anyhow::{Result, anyhow};
use codec::Handle;
use data_encoding::BASE64;
use protocol::crypto::{Curve, SigningKey, random};

use super::print;
use crate::base::config::{env_file, secrets};

/// The parts of the file that depend on who ends TLS.
struct Edge {
    listener: &'static str,
    blobs: &'static str,
}

const HTTPS: Edge = Edge {
    listener: "\
# Atoll serves HTTPS itself, with certificates from Let's Encrypt. To use it is to accept its terms of service.
PORT=80
ATOLL_HTTPS_PORT=443
#ATOLL_ACME_EMAIL=ops@{hostname}

# Without a wildcard certificate, only 40 new handles a week get one. For a wildcard, put this machine's public
# address here, and add this DNS record: _acme-challenge.{hostname}. IN NS {hostname}.
#ATOLL_ACME_DNS_LISTEN=192.0.2.1:53
",
    blobs: "\
# Blobs are kept in this folder. Several nodes must share it, or use S3.
ATOLL_BLOB_STORAGE=disk
ATOLL_DATA_DIRECTORY=/var/lib/atoll
",
};

const BEHIND_PROXY: Edge = Edge {
    listener: "\
# Behind a reverse proxy on this machine.
PORT=4000
ATOLL_LISTEN_IP=127.0.0.1
ATOLL_TRUSTED_PROXY_CIDRS=127.0.0.1/32,::1/128
",
    blobs: "\
# Blobs are kept in PostgreSQL. With much media, choose disk or S3; `atoll blobs move` takes the old ones along.
#ATOLL_BLOB_STORAGE=disk
#ATOLL_DATA_DIRECTORY=/var/lib/atoll
",
};

pub fn run(hostname: &Handle, https: bool, file: Option<&Path>) -> Result<()> {
    let file = file.unwrap_or(Path::new("atoll.env"));
    let secrets = secrets::generate()
        + &env_file::line("ATOLL_PLC_ROTATION_KEY", &BASE64.encode(&*SigningKey::generate(Curve::K256).secret()))
        + &env_file::line("ATOLL_METRICS_PASSWORD", &random::hex::<24>());
    let Edge { listener, blobs } = if https { HTTPS } else { BEHIND_PROXY };
    let text = include_str!("init.env").replace("{listener}", listener).replace("{blobs}", blobs);
    let text = text.replace("{hostname}", hostname.as_str()).replace("{secrets}", &secrets);
    env_file::write_new(file, &text).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{} exists, and may hold a host's only keys", file.display())
        }
        _ => error.into(),
    })?;
    let file = file.to_string_lossy();
    let next = ["migrate", "doctor", "serve"].map(|command| format!("atoll --env-file {file} {command}"));
    print(&serde_json::json!({ "file": file, "next": next }))
}

/// A DNS name, also when it is pasted as a URL.
pub fn hostname(text: &str) -> Result<Handle, &'static str> {
    let name = text.trim().trim_start_matches("https://").trim_end_matches(['/', '.']);
    name.parse().map_err(|_| "expected a DNS name such as pds.example.com, without a port")
}
