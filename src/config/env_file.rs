//! Files of `NAME=value` lines.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    path::Path,
};

use crate::error::{Error, Result};

pub fn read(path: &Path) -> Result<HashMap<String, String>> {
    let refused = |problem: String| Error::invalid(format!("cannot read {}: {problem}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|error| refused(error.to_string()))?;
    let values = parse(&text).map_err(refused)?;
    // Shells expand `$name` and systemd does not. Either guess could cut a secret short without a word.
    let masked = parse(&text.replace('$', "\u{e000}").replace("\\\u{e000}", "\\$")).map_err(refused)?;
    match masked.iter().find(|&(name, value)| values.get(name) != Some(&value.replace('\u{e000}', "$"))) {
        Some((name, _)) => Err(refused(format!("the value of {name} holds `$`, so it must be inside single quotes"))),
        None => Ok(values),
    }
}

fn parse(text: &str) -> Result<HashMap<String, String>, String> {
    // Without a final newline, the parser refuses a last line that ends in a space.
    let text = format!("{}\n", text.trim_start_matches('\u{feff}'));
    dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| match error {
        // The library's message quotes the line, which may hold a secret.
        dotenvy::Error::LineParse(content, _) => {
            let first = content.lines().next().unwrap_or_default().trim();
            let line = text.lines().position(|line| line.contains(first)).map_or(0, |index| index + 1);
            format!("line {line} is not NAME=value (put a value with spaces or quotes inside quotes)")
        }
        other => other.to_string(),
    })
}

/// A line that a shell and `read` take alike.
pub fn line(name: &str, value: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./#-".contains(c);
    if value.chars().all(is_plain) && !value.starts_with('#') {
        return format!("{name}={value}\n");
    }
    format!("{name}='{}'\n", value.replace('\'', "\0").replace('\\', r"'\\'").replace('\0', r"'\''"))
}

/// Writes a file that only its owner can read: whole or not at all, durably, and never over another.
pub fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let write = || {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
