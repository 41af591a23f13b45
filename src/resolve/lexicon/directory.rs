//! The operator's own lexicon files.

use std::{
    collections::BTreeMap,
    error::Error,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use codec::Nsid;
use protocol::lexicon::{Document, Lexicons};

const FILES_MAX: usize = 10_000;
const FILE_BYTES_MAX: u64 = 1 << 20;
/// A lexicon tree has a folder for each part of a name. This also ends a loop of symbolic links.
const DEPTH_MAX: usize = 16;

/// Adds every `.json` file under `directory`, or says everything that is wrong with them. A file replaces a bundled
/// document of the same name.
pub(super) fn add(lexicons: &mut Lexicons, directory: &Path) -> Result<(), Vec<String>> {
    let mut files = Vec::new();
    list(directory, 0, &mut files).map_err(|problem| vec![problem])?;
    files.sort();

    let mut problems = Vec::new();
    let mut sources = BTreeMap::<Nsid, &Path>::new();
    for path in &files {
        match read(path) {
            Ok(document) => {
                if let Some(earlier) = sources.insert(document.id().clone(), path) {
                    problems.push(format!(
                        "{} and {} both define {}",
                        earlier.display(),
                        path.display(),
                        document.id()
                    ));
                }
                lexicons.add(document);
            }
            Err(error) => problems.push(format!("{}: {error}", path.display())),
        }
    }
    // A broken file would also be reported once for each reference to it.
    if problems.is_empty() {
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

fn read(path: &Path) -> Result<Document, Box<dyn Error>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(format!("it is larger than {FILE_BYTES_MAX} bytes").into());
    }
    let text = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}').parse()?)
}
