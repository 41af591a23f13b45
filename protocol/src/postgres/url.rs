//! A connection URL, taken apart as libpq does it.

use std::collections::BTreeMap;

const SHAPE: &str = "must be a URL such as postgres://user:password@host/database";

/// The parts of a URL by libpq's names for them. An empty one counts as absent. A later value replaces an earlier one,
/// so the query overrides the rest. A refusal completes a sentence that starts with the setting's name.
pub fn keys(text: &str) -> Result<BTreeMap<String, String>, String> {
    let rest = text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")).ok_or(SHAPE)?;
    let (credentials, rest) = rest.split_once('@').filter(|(start, _)| is_credentials(start)).unwrap_or(("", rest));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let servers: Option<(Vec<_>, Vec<_>)> = servers.split(',').map(host_and_port).collect();
    let (hosts, ports) = servers.map(|(hosts, ports)| (hosts.join(","), ports.join(","))).ok_or(SHAPE)?;
    let mut pairs =
        vec![("user", user), ("password", password), ("host", &*hosts), ("port", &*ports), ("dbname", database)];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        // libpq takes this one from JDBC.
        let pair = if pair == "ssl=true" { "sslmode=require" } else { pair };
        pairs.push(pair.split_once('=').ok_or("has a key without `=` and a value")?);
    }
    pairs.into_iter().map(|(key, value)| Ok((decoded(key)?, decoded(value)?))).collect()
}

/// Whether the text before the first `@` is a user and a password. For libpq a `/` ends them. A password may hold one
/// here, where libpq would find no port before it and fail.
fn is_credentials(text: &str) -> bool {
    let Some((start, _)) = text.split_once('/') else { return true };
    let has_port =
        |server| host_and_port(server).is_some_and(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    !start.contains('?') && !start.split(',').all(has_port)
}

fn host_and_port(server: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else { return server.split_once(':').or(Some((server, ""))) };
    bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")))
}

fn decoded(text: &str) -> Result<String, String> {
    let text = percent_encoding::percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    text.map(String::from).ok_or_else(|| "has a percent-encoded part that is not text".to_owned())
}
