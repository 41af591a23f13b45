//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use tokio_postgres::{Config, config::Host};

/// The password for the connection's hosts. As in libpq, a file that is missing or open to others gives none, and
/// `localhost` also stands for the `usual_socket`.
pub(super) fn find(file: &Path, connection: &Config, usual_socket: &str) -> Result<Option<String>, String> {
    let is_private = fs::metadata(file).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o077 == 0);
    let Some(bytes) = is_private.then(|| fs::read(file).ok()).flatten() else { return Ok(None) };
    let text = String::from_utf8_lossy(&bytes);
    let entries: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).map(fields).collect();

    let user = connection.get_user().map(str::to_owned).or_else(|| std::env::var("USER").ok()).unwrap_or_default();
    let database = connection.get_dbname().unwrap_or(&user);
    let mut passwords = connection.get_hosts().iter().zip(connection.get_ports()).map(|(host, port)| {
        let host = match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(folder) if folder == Path::new(usual_socket) => "localhost".to_owned(),
            Host::Unix(folder) => folder.display().to_string(),
        };
        let port = port.to_string();
        let wanted = [host.as_str(), port.as_str(), database, user.as_str()];
        let fits =
            |entry: &&Vec<String>| wanted.iter().zip(*entry).all(|(value, field)| field == "*" || field == value);
        entries.iter().filter(fits).find_map(|entry| entry.get(wanted.len()))
    });
    let first = passwords.next().flatten();
    if passwords.any(|other| other != first) {
        return Err(format!("names hosts that do not share one password in {}", file.display()));
    }
    Ok(first.cloned())
}

/// A backslash keeps the next character from ending a field.
fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
