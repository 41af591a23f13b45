//! The protocol's interoperability files, read from the folder that `ATOLL_TEST_VECTORS` names.

use std::path::PathBuf;

use protocol::lexicon::{Catalog, Document, Format, Status};
use serde_json::Value;

use super::validate;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ATOLL_TEST_VECTORS").expect("ATOLL_TEST_VECTORS is set")).join("interop").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn cases(name: &str) -> Vec<Value> {
    let cases: Vec<Value> = serde_json::from_str(&read(&format!("lexicon/{name}.json"))).unwrap();
    assert!(!cases.is_empty());
    cases
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn string_formats_follow_the_vectors() {
    for (format, files) in [
        (Format::AtUri, "aturi_syntax_valid aturi_syntax_invalid"),
        (Format::Cid, "cid_syntax_valid cid_syntax_invalid"),
        (Format::Datetime, "datetime_syntax_valid datetime_syntax_invalid datetime_parse_invalid"),
        (Format::Language, "language_syntax_valid language_syntax_invalid language_parse_invalid"),
        (Format::Uri, "uri_syntax_valid uri_syntax_invalid"),
    ] {
        for name in files.split(' ') {
            let file = read(&format!("syntax/{name}.txt"));
            let mut lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
            assert!(lines.peek().is_some());
            lines.for_each(|line| assert_eq!(format.allows(line), name.ends_with("_valid"), "{name}: {line:?}"));
        }
    }
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn documents_follow_the_vectors() {
    for (name, valid) in [("lexicon-valid", true), ("lexicon-invalid", false)] {
        for case in cases(name) {
            assert_eq!(case["lexicon"].to_string().parse::<Document>().is_ok(), valid, "{}", case["name"]);
        }
    }
    let catalog = atoll::resolve::lexicon::load(Some(&path("lexicon/catalog")), &[]).unwrap();
    assert!(catalog.knows(&"example.lexicon.record".parse().unwrap()));
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn records_follow_the_vectors() {
    let catalog: Catalog = [read("lexicon/catalog/record.json").parse().unwrap()].into_iter().collect();
    let check = |case: &Value| validate(&catalog, case["rkey"].as_str().unwrap(), &case["data"]);
    for case in cases("record-data-valid") {
        assert_eq!(check(&case), Ok(Status::Valid), "{}", case["name"]);
    }
    for mut case in cases("record-data-invalid") {
        // Some cases also lack the required field, which would hide the fault that they are about.
        if case["name"].as_str().unwrap().starts_with("unknown") {
            case["data"]["integer"] = 1.into();
        }
        assert!(check(&case).is_err(), "{}", case["name"]);
    }
}
