//! The operator's own lexicon files.

use std::{
    collections::{BTreeMap, BTreeSet},
    error::Error,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use protocol::lexicon::{Document, Lexicons};
use serde_json::Value;

const FILES_MAX: usize = 10_000;
const FILE_BYTES_MAX: u64 = 1 << 20;
/// A lexicon tree has a folder for each part of a name. This also ends a loop of symbolic links.
const DEPTH_MAX: usize = 16;

/// Adds every lexicon under `directory`, or says everything that is wrong with them. A file replaces a bundled document
/// only if `overrides` names it, because published trees carry old copies of what their own types refer to.
pub(super) fn add(lexicons: &mut Lexicons, directory: &Path, overrides: &[String]) -> Result<(), Vec<String>> {
    let mut files = Vec::new();
    list(directory, 0, &mut files).map_err(|problem| vec![problem])?;
    files.sort();

    let mut problems = Vec::new();
    let mut sources = BTreeMap::<String, &Path>::new();
    let mut kept = lexicons.documents();
    kept.retain(|id| !overrides.contains(id));
    for path in &files {
        match read(path, &kept) {
            Ok(Content::Own(document)) => {
                let id = document.id();
                if let Some(earlier) = sources.insert(id.to_string(), path) {
                    problems.push(format!("{} and {} both define {id}", earlier.display(), path.display()));
                }
                lexicons.add(document);
            }
            Ok(Content::Copy(document)) => {
                tracing::info!(id = %document.id(), "keeping a bundled lexicon that ATOLL_LEXICON_OVERRIDES does not name");
                lexicons.supplement(document);
            }
            Ok(Content::Other) => {}
            Err(error) => problems.push(format!("{}: {error}", path.display())),
        }
    }
    // A broken file would also be reported once for each reference to it.
    if problems.is_empty() {
        let absent = overrides.iter().filter(|id| !sources.contains_key(*id));
        problems.extend(absent.map(|id| format!("ATOLL_LEXICON_OVERRIDES names {id}, which no file defines")));
        // Only what records need has to be defined, so a whole published tree, methods and all, can be used as it is.
        let dangling = lexicons.dangling_references();
        problems.extend(
            dangling.map(|(record_type, name)| format!("{record_type} refers to {name}, which no file defines")),
        );
    }
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

/// Hidden entries are skipped: editors, Git and Kubernetes volumes keep copies there.
fn list(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<(), String> {
    let failed = |error: io::Error| format!("{}: {error}", folder.display());
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if depth > DEPTH_MAX || files.len() > FILES_MAX {
            return Err(format!("{}: past the limit of {FILES_MAX} files or {DEPTH_MAX} levels", path.display()));
        }
        if path.is_dir() {
            list(&path, depth + 1, files)?;
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            files.push(path);
        }
    }
    Ok(())
}

enum Content {
    Own(Document),
    /// A copy of a bundled document that stays. It may be newer, with definitions that the folder's types need.
    Copy(Document),
    /// A manifest or the like, or a copy that cannot be used.
    Other,
}

fn read(path: &Path, kept: &BTreeSet<String>) -> Result<Content, Box<dyn Error>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(format!("it is larger than {FILE_BYTES_MAX} bytes").into());
    }
    let text = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8 text")?;
    let text = text.trim_start_matches('\u{feff}');
    let json: Value = serde_json::from_str(text)?;
    Ok(if json["id"].as_str().is_some_and(|id| kept.contains(id)) {
        text.parse().map_or(Content::Other, Content::Copy)
    } else if json["lexicon"].is_number() || json["defs"].is_object() {
        Content::Own(text.parse()?)
    } else {
        Content::Other
    })
}
