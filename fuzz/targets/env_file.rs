//! A settings file is read as a shell reads it, and a rewrite changes only the values that it is given.
//!
//! An input is the file, and then new values for `A`, `B` and `C`, each after a NUL.
#![no_main]

use std::collections::HashMap;

use libfuzzer_sys::fuzz_target;
use protocol::operator::env_file::{Entry, line, parse, rewritten};

const SEEDS: [&str; 4] = [
    "# Ours\nA=Ann's PDS  # A name.\nexport B = \"50 MB\"\nD='pa$s\\word'\n\0new\0it's $5\\\0#",
    "A='two\nlines'\nD=\"two\nlines\" # kept\nA=a'b c'\"d\"\n\0two\nlines",
    "; Windows\r\nB=$x\r\nB=a\\ b\\n\r\nC=\r\n\0\0b\0 ",
    "A=1\rD=#0b7285\rB='2'",
];

fuzz_target!(init: fuzz::sow("env_file", SEEDS), |input: &[u8]| {
    check(input);
});

fn check(input: &[u8]) -> Option<()> {
    let mut pieces = str::from_utf8(input).ok()?.split('\0');
    let text = pieces.next()?;
    let changes = Vec::from_iter(["A", "B", "C"].map(String::from).into_iter().zip(pieces.map(String::from)));
    for (name, value) in &changes {
        let written = line(name, value);
        assert_eq!(values(&parse(&written).unwrap()), HashMap::from([(name.clone(), value.clone())]));
        assert_eq!(shlex::split(&written), Some(vec![format!("{name}={value}")]));
    }
    let entries = parse(text).ok()?;
    assert!(entries.is_sorted_by(|earlier, later| earlier.last_line < later.line));
    check_against_shell(text, &entries);
    check_rewrite(text, &entries, &changes);
    Some(())
}

fn values(entries: &[Entry]) -> HashMap<String, String> {
    entries.iter().map(|entry| (entry.name.clone(), entry.value.clone())).collect()
}

/// Escapes are those of release 0.1.0 and not a shell's, and a shell knows fewer kinds of blanks.
fn check_against_shell(text: &str, entries: &[Entry]) {
    if text.contains(|c: char| c == '\\' || (c.is_whitespace() && !" \t\n".contains(c))) {
        return;
    }
    let lines = Vec::from_iter(text.lines());
    for Entry { line, last_line, name, value } in entries {
        if let Some([word]) = shlex::split(&lines[line - 1..*last_line].join("\n")).as_deref() {
            assert_eq!(*word, format!("{name}={value}"));
        }
    }
}

fn check_rewrite(text: &str, entries: &[Entry], changes: &[(String, String)]) {
    let new_text = rewritten(text, entries, changes);
    let new_entries = parse(&new_text).unwrap();
    let mut expected = values(entries);
    expected.extend(changes.iter().cloned());
    assert_eq!(values(&new_entries), expected);

    let mut replaced_lines = 0;
    for (name, value) in changes {
        assert_eq!(new_entries.iter().filter(|entry| entry.name == *name).count(), 1);
        let replaced = entries.iter().filter(|old| old.name == *name && old.value != *value && !old.value.is_empty());
        replaced_lines += replaced.map(|old| 1 + old.last_line - old.line).sum::<usize>();
    }
    assert!(new_text.lines().filter(|line| line.starts_with("# Before: ")).count() >= replaced_lines);
    assert_eq!(rewritten(&new_text, &new_entries, changes), new_text);
}
