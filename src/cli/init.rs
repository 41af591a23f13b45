//! `atoll init`: the environment file of a new host.

use std::{io::ErrorKind, path::Path};

use anyhow::{Result, anyhow};
use codec::Handle;
use data_encoding::BASE64;
use protocol::crypto::{Curve, SigningKey, random};

use super::print;
use crate::base::config::{env_file, secrets};

pub fn run(hostname: &Handle, file: Option<&Path>) -> Result<()> {
    let file = file.unwrap_or(Path::new("atoll.env"));
    let secrets = secrets::generate()
        + &env_file::line("ATOLL_PLC_ROTATION_KEY", &BASE64.encode(&*SigningKey::generate(Curve::K256).secret()))
        + &env_file::line("ATOLL_METRICS_PASSWORD", &random::hex::<24>());
    let text = include_str!("init.env").replace("{hostname}", hostname.as_str()).replace("{secrets}", &secrets);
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
