//! A connection's password from libpq's password file.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use protocol::postgres::password_file::password;
use tokio_postgres::{Config, config::Host};

/// The password for the connection's hosts. As in libpq, a file that is missing or open to others gives none, and
/// `localhost` also stands for the `usual_socket`.
pub(super) fn find(file: &Path, connection: &Config, usual_socket: &str) -> Result<Option<String>, String> {
    let is_private = fs::metadata(file).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o077 == 0);
    let Some(bytes) = is_private.then(|| fs::read(file).ok()).flatten() else { return Ok(None) };
    let text = String::from_utf8_lossy(&bytes);

    let user = connection.get_user().map(str::to_owned).or_else(|| std::env::var("USER").ok()).unwrap_or_default();
    let database = connection.get_dbname().unwrap_or(&user);
    let mut passwords = connection.get_hosts().iter().zip(connection.get_ports()).map(|(host, port)| {
        let host = match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(folder) if folder == Path::new(usual_socket) => "localhost".to_owned(),
            Host::Unix(folder) => folder.display().to_string(),
        };
        password(&text, [&host, &port.to_string(), database, &user])
    });
    let first = passwords.next().flatten();
    if passwords.any(|other| other != first) {
        return Err(format!("names hosts that do not share one password in {}", file.display()));
    }
    Ok(first)
}
