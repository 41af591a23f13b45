//! Files of `NAME=value` lines, as shells, systemd and Docker read them. Where those differ, a value is refused.

use std::collections::HashSet;

pub struct Entry {
    /// Counted from 1.
    pub line: usize,
    /// A quoted value may go on over several.
    pub last_line: usize,
    pub name: String,
    pub value: String,
}

fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' }))
}

/// A refusal never quotes the line, which may hold a secret.
pub fn parse(text: &str) -> Result<Vec<Entry>, String> {
    let mut lines = numbered_lines(text);
    let mut entries: Vec<Entry> = Vec::new();
    let mut with_dollar = Vec::new();
    while let Some((line, content)) = lines.next() {
        let content = content.trim_start();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let (name, written) = assignment(content).ok_or_else(|| format!("line {line} is not NAME=value"))?;
        let refused = |problem| format!("line {line}: the value of {name} {problem}");
        let (mut written, mut last_line) = (written.to_owned(), line);
        let value = loop {
            match Value::read(&written) {
                Ok(value) => break value,
                Err(Fault::OpenQuote) => {
                    written += lines.next().ok_or_else(|| refused("lacks its closing quote"))?.1;
                    last_line += 1;
                }
                Err(Fault::SecondWord) => return Err(refused("goes on after its closing quote; quote all of it")),
                Err(Fault::Backslash) => return Err(refused("holds `\\`, so it must be inside single quotes")),
            }
        };
        // Shells expand `$name` and systemd does not. Either guess could cut a secret short without a word.
        with_dollar.retain(|(earlier, _)| *earlier != name);
        if value.has_bare_dollar {
            with_dollar.push((name, refused("holds `$`, so it must be inside single quotes")));
        }
        entries.push(Entry { line, last_line, name: name.to_owned(), value: value.text });
    }
    with_dollar.into_iter().next().map_or(Ok(entries), |(_, refusal)| Err(refusal))
}

/// The name, and all that follows the `=`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (left, written) = line.split_once('=')?;
    let (["export", name] | [name]) = *left.split_whitespace().collect::<Vec<_>>() else { return None };
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    is_name.then_some((name, written))
}

#[derive(Default)]
struct Value {
    text: String,
    /// A `$` stands where a shell would expand it.
    has_bare_dollar: bool,
}

/// Why a value is not one word of a shell.
enum Fault {
    OpenQuote,
    SecondWord,
    Backslash,
}

impl Value {
    /// One word of a shell, or else unquoted text as it stands, such as `Ann's PDS`.
    fn read(written: &str) -> Result<Self, Fault> {
        let comment = written.match_indices('#').find(|&(at, _)| written[..at].ends_with(char::is_whitespace));
        let plain = written[..comment.map_or(written.len(), |(at, _)| at)].trim();
        if plain.is_empty() {
            return Ok(Self::default());
        }
        match Self::shell_word(written.trim()) {
            Err(fault) if plain.starts_with(['"', '\'']) => Err(fault),
            Err(_) if plain.contains('\\') => Err(Fault::Backslash),
            Err(_) => Ok(Self { text: plain.to_owned(), has_bare_dollar: plain.contains('$') }),
            word => word,
        }
    }

    fn shell_word(written: &str) -> Result<Self, Fault> {
        let mut word = Self::default();
        let mut open_quote = None;
        let mut chars = written.chars();
        while let Some(c) = chars.next() {
            match (open_quote, c) {
                (Some(quote), _) if c == quote => open_quote = None,
                (Some('\''), _) => word.text.push(c),
                (None, '\'' | '"') => open_quote = Some(c),
                (None, _) if c.is_whitespace() && chars.as_str().trim_start().starts_with('#') => break,
                // As at the end of a line, a backslash that has only blanks before the comment escapes nothing.
                (None, '\\') if is_blanks_and_comment(chars.as_str()) => break,
                (None, ' ' | '\t') => return Err(Fault::SecondWord),
                (_, '\\') => match chars.next() {
                    Some('n') => word.text.push('\n'),
                    Some(escaped @ ('\\' | '\'' | '"' | '$' | ' ')) => word.text.push(escaped),
                    Some(_) => return Err(Fault::Backslash),
                    None => {}
                },
                _ => {
                    word.has_bare_dollar |= c == '$';
                    word.text.push(c);
                }
            }
        }
        if open_quote.is_some() { Err(Fault::OpenQuote) } else { Ok(word) }
    }
}

/// The first blank is the escaped one, so it takes a second to start a comment.
fn is_blanks_and_comment(text: &str) -> bool {
    let comment = text.trim_start();
    comment.starts_with('#') && text.len() - comment.len() > 1
}

/// A line that a shell and `read` take alike.
pub fn line(name: &str, value: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./#-".contains(c);
    if value.chars().all(is_plain) && !value.starts_with('#') {
        return format!("{name}={value}\n");
    }
    format!("{name}='{}'\n", value.replace('\'', "\0").replace('\\', r"'\\'").replace('\0', r"'\''"))
}

/// Gives each name its value on one line, where it stood first or else at the end. The rest of `text`, which was parsed
/// into `entries`, stays. A value that is replaced stays as a comment, as it may be the only copy of a key.
pub fn rewritten(text: &str, entries: &[Entry], changes: &[(String, String)]) -> String {
    let (mut out, mut placed) = (String::new(), HashSet::new());
    for (number, with_end) in numbered_lines(text) {
        let content = with_end.trim_end_matches(['\r', '\n']);
        let entry = entries.iter().find(|entry| (entry.line..=entry.last_line).contains(&number));
        match entry.and_then(|entry| Some((entry, &changes.iter().find(|(name, _)| *name == entry.name)?.1))) {
            // Within quotes, the end of a line is part of the value.
            None if entry.is_some_and(|entry| number < entry.last_line) => out += with_end,
            None => out.extend([content, "\n"]),
            Some((entry, value)) => {
                if entry.value != *value && !entry.value.is_empty() {
                    out.extend(["# Before: ", content, "\n"]);
                }
                if number == entry.last_line && placed.insert(&entry.name) {
                    out += &line(&entry.name, value);
                }
            }
        }
    }
    let new: String =
        changes.iter().filter(|(name, _)| !placed.contains(name)).map(|(name, value)| line(name, value)).collect();
    if new.is_empty() { out } else { format!("{out}\n{new}") }
}
