//! Starts and stops the servers under test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::Result;
use crate::http::Host;
use crate::http2;
use crate::instance::Instance;
use crate::process::{Process, free_port};
use crate::stand_in::{APPVIEW, StandIn};
use crate::stores;

pub const ADMIN_PASSWORD: &str = "the-password-of-a-benchmark-s-admin";

pub enum Program {
    /// With `shared_buffers_mb`, it starts only in a folder in which it has run without.
    Atoll { binary: PathBuf, shared_buffers_mb: Option<u32> },
    /// The folder with `start.mjs` and its modules.
    Reference(PathBuf),
}

/// Variables beyond the defaults.
pub type Settings = &'static [(&'static str, &'static str)];

/// Among the settings, it gives Atoll a port for HTTPS and a certificate.
pub const ENDS_TLS: (&str, &str) = ("ATOLL_HTTPS_PORT", "any free port");
/// Among the settings, it gives Atoll a bucket on SeaweedFS.
pub const BLOBS_IN_S3: (&str, &str) = ("ATOLL_BLOB_STORAGE", "s3");

impl Program {
    pub fn atoll(binary: &Path) -> Self {
        Self::Atoll { binary: binary.to_owned(), shared_buffers_mb: None }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Atoll { .. } => "atoll",
            Self::Reference(_) => "reference",
        }
    }

    pub fn version(&self) -> Result<String> {
        match self {
            Self::Atoll { binary, .. } => {
                let output = Command::new(binary).arg("--version").output();
                Ok(crate::http::lossy(
                    output.map_err(|error| format!("{}: {error}", binary.display()))?.stdout.trim_ascii(),
                ))
            }
            Self::Reference(folder) => {
                let manifest = folder.join("node_modules/@atproto/pds/package.json");
                let manifest = fs::read(&manifest).map_err(|error| format!("{}: {error}", manifest.display()))?;
                crate::http::text(&serde_json::from_slice(&manifest)?, "version")
                    .map(|version| format!("pds {version}"))
            }
        }
    }

    /// Starts it on `port` with its data in `dir`, and waits until it answers.
    pub async fn start(&self, dir: &Path, port: u16, stand_in: &StandIn, settings: Settings) -> Result<Server> {
        fs::create_dir_all(dir)?;
        let certificate = dir.with_extension("pem");
        fs::write(&certificate, &stand_in.certificate)?;
        let mut command = match self {
            Self::Atoll { binary, .. } => atoll(binary, dir, port, stand_in),
            Self::Reference(folder) => reference(folder, dir, port, stand_in),
        };
        command
            .env("SSL_CERT_FILE", &certificate)
            .env("NODE_EXTRA_CA_CERTS", &certificate)
            .envs(settings.iter().copied());
        let https = settings.contains(&ENDS_TLS).then(free_port).transpose()?;
        if let Some(port) = https {
            let pair = write_key_pair(dir)?;
            command.env(ENDS_TLS.0, port.to_string()).env("ATOLL_TLS_CERTIFICATE", &pair).env("ATOLL_TLS_KEY", &pair);
        }
        let mut stores = Vec::new();
        if settings.contains(&("ATOLL_RATE_LIMIT_BACKEND", "redis")) {
            stores.push(stores::redis(dir, &mut command).await?);
        }
        if settings.contains(&BLOBS_IN_S3) {
            stores.push(stores::seaweed(dir, &mut command).await?);
        }
        let began = Instant::now();
        if let Self::Atoll { shared_buffers_mb: Some(megabytes), .. } = self {
            stores.push(stores::postgres(dir, *megabytes, &mut command).await?);
        }
        let variables = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        let host = Host(format!("localhost:{port}"));
        let mut process = Process::spawn(command, &dir.with_extension("log"))?;
        process.wait_for(async || host.query("_health").await.is_ok()).await?;
        let instance = match self {
            Self::Atoll { binary, .. } => {
                Some(Instance { binary: binary.clone(), dir: dir.to_owned(), variables, started_in: began.elapsed() })
            }
            Self::Reference(_) => None,
        };
        Ok(Server { pid: process.id(), host, https, settings, instance, _processes: (process, stores) })
    }
}

fn atoll(binary: &Path, dir: &Path, port: u16, stand_in: &StandIn) -> Command {
    let mut command = Command::new(binary);
    command.arg("dev").arg("--data-dir").arg(dir).env("PORT", port.to_string());
    command.env("ATOLL_EMAIL_SMTP_URL", &stand_in.mailbox.url);
    // A run must never fill a developer's own database.
    command.env_remove("DATABASE_URL").env("ATOLL_PLC_DIRECTORY_URL", &stand_in.url);
    command.env("ATOLL_APPVIEW_PROXY", format!("{APPVIEW}#bsky_appview"));
    command
}

fn reference(folder: &Path, dir: &Path, port: u16, stand_in: &StandIn) -> Command {
    let mut command = Command::new("node");
    command.arg(folder.join("start.mjs")).env("PDS_DATA_DIRECTORY", dir);
    command.env("PDS_BLOBSTORE_DISK_LOCATION", dir.join("blobs")).envs([
        ("NODE_ENV", "production"),
        ("PDS_HOSTNAME", "localhost"),
        ("PDS_PORT", &port.to_string()),
        ("PDS_VERSION", "bench"),
        // These two allow plain HTTP and loopback neighbours.
        ("PDS_DEV_MODE", "true"),
        ("PDS_DISABLE_SSRF_PROTECTION", "true"),
        ("PDS_DID_PLC_URL", &stand_in.url),
        ("PDS_BSKY_APP_VIEW_URL", &stand_in.url),
        ("PDS_BSKY_APP_VIEW_DID", APPVIEW),
        ("PDS_SERVICE_HANDLE_DOMAINS", ".test"),
        ("PDS_INVITE_REQUIRED", "false"),
        ("PDS_MAX_REPO_IMPORT_SIZE", "1073741824"),
        ("PDS_EMAIL_SMTP_URL", &stand_in.mailbox.url),
        ("PDS_EMAIL_FROM_ADDRESS", "pds@example.com"),
        ("PDS_ADMIN_PASSWORD", "bench"),
        ("PDS_JWT_SECRET", "bench"),
        ("PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX", &"5a".repeat(32)),
    ]);
    command
}

/// One file with a new P-256 key and its certificate.
fn write_key_pair(dir: &Path) -> Result<PathBuf> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = rcgen::CertificateParams::new(["localhost".to_owned()])?.self_signed(&key)?;
    let file = dir.with_extension("tls.pem");
    fs::write(&file, certificate.pem() + &key.serialize_pem())?;
    Ok(file)
}

/// What ends TLS for the reference: a plain `reverse_proxy`, as its installer sets up. It is stopped on drop.
pub struct Caddy {
    pub port: u16,
    _process: Process,
}

impl Caddy {
    pub async fn start(dir: &Path, upstream: u16) -> Result<Self> {
        let (port, pair, file) = (free_port()?, write_key_pair(dir)?, dir.join("Caddyfile"));
        let options = "admin off\nauto_https off\nservers {\nprotocols h1 h2\n}";
        let site = format!("bind 127.0.0.1\ntls {pair:?} {pair:?}\nreverse_proxy 127.0.0.1:{upstream}");
        fs::write(&file, format!("{{\n{options}\n}}\nhttps://localhost:{port} {{\n{site}\n}}\n"))?;
        let mut command = Command::new("caddy");
        command.args(["run", "--adapter", "caddyfile", "--config"]).arg(file);
        command.env("XDG_CONFIG_HOME", dir).env("XDG_DATA_HOME", dir);
        let mut process = Process::spawn(command, &dir.with_extension("caddy.log"))?;
        process.wait_for(async || http2::Connection::open_small(port).await.is_ok()).await?;
        Ok(Self { port, _process: process })
    }
}

/// A running server, stopped on drop.
pub struct Server {
    pub host: Host,
    pub https: Option<u16>,
    pub pid: u32,
    pub settings: Settings,
    pub instance: Option<Instance>,
    _processes: (Process, Vec<Process>),
}
