//! Warnings about variables that were meant as settings, but have no effect.

use std::path::Path;

use super::{env_file::Entry, rows};

const PREFIX: &str = "ATOLL_";

/// For an `ATOLL_*` variable that is no setting, the setting with the nearest name.
pub fn misspelt(variable: &str) -> Option<&'static str> {
    let typed = variable.strip_prefix(PREFIX).filter(|typed| !typed.starts_with("TEST_"))?;
    // The first measure finds slips of the finger, and the second finds words that were left out.
    let likeness = |name: &str| {
        let name = name.trim_start_matches(PREFIX);
        strsim::normalized_damerau_levenshtein(name, typed).max(strsim::sorensen_dice(name, typed))
    };
    let names = rows().map(|row| row.name).filter(|_| !is_setting(variable));
    names.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The environment is full of other programs' variables, so only names that look like a PDS's get a warning.
pub fn warning(variable: &str) -> Option<String> {
    if variable.starts_with("PDS_") {
        return Some(format!("{variable} is a setting of the reference PDS, which Atoll does not read"));
    }
    let upper = variable.to_ascii_uppercase();
    let is_ours = upper != variable && upper.starts_with(PREFIX) && is_setting(&upper);
    Some(suggest(variable, if is_ours { &upper } else { misspelt(&upper)? }))
}

/// Each names its line.
pub fn file_warnings(file: &Path, entries: &[Entry]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, Entry { line, name, .. }) in entries.iter().enumerate() {
        let earlier = entries[..index].iter().rfind(|earlier| earlier.name == *name);
        let repeated = earlier.map(|earlier| format!("{name} is set twice, and this replaces line {}", earlier.line));
        let problems = repeated.into_iter().chain(warning(name).or_else(|| warning_in_file(name)));
        warnings.extend(problems.map(|problem| format!("{}, line {line}: {problem}", file.display())));
    }
    warnings
}

fn warning_in_file(name: &str) -> Option<String> {
    let upper = name.to_ascii_uppercase();
    match [upper.clone(), format!("{PREFIX}{upper}")].into_iter().find(|meant| is_setting(meant)) {
        Some(meant) => (meant != name).then(|| suggest(name, &meant)),
        None => (upper != name).then(|| format!("{name} is not a setting; their names are in upper case")),
    }
}

fn suggest(variable: &str, meant: &str) -> String {
    format!("{variable} is not a setting; did you mean {meant}?")
}

pub fn is_setting(name: &str) -> bool {
    rows().any(|row| row.name == name)
}
