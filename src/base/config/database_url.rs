//! `DATABASE_URL`, with libpq's TLS parameters.

use std::path::PathBuf;

use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::{Setting, names_this_machine};

#[derive(Clone)]
pub struct DatabaseUrl {
    pub connection: tokio_postgres::Config,
    /// `sslrootcert`: authorities to trust instead of the system's.
    pub root_certificates: Option<PathBuf>,
}

impl Setting for DatabaseUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let (base, query) = text.split_once('?').unwrap_or((text, ""));
        let mut mode = None;
        let mut root_certificates = None;
        let mut rest = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((name, value)) if name == "sslmode" => mode = Some(value),
                Some((name, value)) if name == "sslrootcert" => {
                    let file = (value != "system").then(|| PathBuf::parse(&value)).transpose();
                    root_certificates = file.map_err(|problem| format!("has an sslrootcert that {problem}"))?;
                }
                _ => rest.push(pair),
            }
        }
        let mut connection = format!("{base}?{}", rest.join("&"))
            .parse::<tokio_postgres::Config>()
            .ok()
            .filter(|connection| base.starts_with("postgres") && !connection.get_hosts().is_empty())
            .ok_or("must be a URL such as postgres://user:password@host/database")?;
        // The certificate is always checked, and only this machine is reached in the clear unless the URL says so.
        connection.ssl_mode(match mode.as_deref() {
            None if connection.get_hosts().iter().all(is_local) => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some("prefer") => SslMode::Prefer,
            Some("disable") => SslMode::Disable,
            Some(_) => {
                return Err("has an sslmode other than disable, prefer, require, verify-ca or verify-full".into());
            }
        });
        if connection.get_hosts().len() > 1 {
            connection.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        Ok(Self { connection, root_certificates })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => names_this_machine(name),
        Host::Unix(_) => true,
    }
}
