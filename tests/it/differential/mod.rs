//! The same requests to Atoll and to the reference PDS. `cases.txt` has the ordinary ones, `odd` varies them, and
//! `kept.txt` has the differences that the manual lists. `ATOLL_TEST_SEED` chooses the odd values.

mod odd;
mod side;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
};

use rand::{SeedableRng, rngs::StdRng};
use side::{Outcome, Sides};

use crate::harness::*;

/// A request, with `{names}` for what differs between the servers.
#[derive(Clone)]
struct Case {
    nsid: String,
    is_query: bool,
    caller: String,
    /// An object, `null` for no body, or the type and text of an upload.
    input: Value,
    content_type: &'static str,
    /// A JSON pointer into the input, and what happens there once the names are filled in.
    change: Option<(String, odd::Change)>,
}

fn read(path: &str) -> String {
    fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The rows of a table beside this file.
fn rows<const N: usize>(name: &str) -> Vec<[String; N]> {
    let text = read(&format!("tests/it/differential/{name}"));
    let row = |line: &str| Vec::from_iter(line.splitn(N, " | ").map(|cell| cell.trim().to_owned())).try_into().unwrap();
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(row).collect()
}

/// Whether `text` fits one of the patterns, which commas separate. A `*` stands for any start or end.
fn fits(patterns: &str, text: &str) -> bool {
    patterns.split(", ").any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => text.starts_with(start) && text.ends_with(end),
        None => text == pattern,
    })
}

/// What only Atoll has and what only the reference has, if they differ.
fn contrast([ours, theirs]: [Outcome; 2]) -> Option<[String; 2]> {
    let only = |one: &Outcome, other: &Outcome| match Vec::from_iter(one.shape.difference(&other.shape).cloned()) {
        _ if one.status != other.status => one.status.clone(),
        fields if fields.is_empty() => "-".to_owned(),
        fields => fields.join(" "),
    };
    (ours != theirs).then(|| [only(&ours, &theirs), only(&theirs, &ours)])
}

#[test]
#[ignore = "needs Node and the reference PDS"]
fn every_difference_from_the_reference_is_in_the_manual() {
    let mut random = StdRng::seed_from_u64(env::var("ATOLL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let (manual, kept) = (read("docs/differences.md"), rows::<5>("kept.txt"));
    for [.., words] in &kept {
        assert!(manual.contains(words), "docs/differences.md does not say {words:?}");
    }
    let endpoints = atoll::serve::api::endpoints();
    let is_query: BTreeMap<_, _> =
        endpoints.iter().filter_map(|endpoint| Some((endpoint.nsid()?, endpoint.method() == "GET"))).collect();
    let mut untried: BTreeSet<_> = is_query.keys().copied().collect();

    let mut sides = Sides::start();
    let (mut unlisted, mut met) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for [method, how, caller, input] in rows("cases.txt") {
        let nsid = is_query.keys().find(|nsid| nsid.trim_start_matches("com.atproto.") == method).expect(&method);
        untried.remove(nsid);
        let (input, content_type) = (serde_json::from_str(&input).expect(&input), "application/json");
        let case = Case { nsid: (*nsid).into(), is_query: is_query[nsid], caller, input, content_type, change: None };
        let mut trials = match &*how {
            "mail" => {
                sides.fetch_code(&case);
                continue;
            }
            "vary" => odd::variations(&case, &mut random),
            _ => Vec::new(),
        };
        // The ordinary request is last, as it may use up what the others need.
        trials.push((how, case));
        for (name, case) in trials {
            let Some([ours, theirs]) = contrast(sides.send(&case)) else { continue };
            let found = [&method, &name, &ours, &theirs];
            match kept.iter().position(|row| row.iter().zip(found).all(|(patterns, text)| fits(patterns, text))) {
                Some(row) => drop(met.insert(row)),
                None => unlisted.entry(format!("{method} | {ours} | {theirs}")).or_default().push(name),
            }
        }
    }

    let lines = Vec::from_iter(unlisted.iter().map(|(difference, names)| format!("{difference} | {names:?}")));
    assert!(lines.is_empty(), "method | Atoll | the reference | requests\n{}", lines.join("\n"));
    let gone = Vec::from_iter(kept.iter().enumerate().filter(|(row, _)| !met.contains(row)));
    assert!(gone.is_empty(), "kept.txt has differences that are gone: {gone:?}");
    let only_here = manual.lines().find(|line| line.starts_with("| More methods")).unwrap();
    untried.retain(|nsid| !only_here.contains(&format!("`{}`", nsid.rsplit('.').next().unwrap())));
    assert!(untried.is_empty(), "cases.txt lacks {untried:?}");
}
