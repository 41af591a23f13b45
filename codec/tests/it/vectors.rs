//! The protocol's interoperability files, read from the folder that `ATOLL_TEST_VECTORS` names.

use std::str::FromStr;

use codec::{AtIdentifier, AtUri, Cid, Did, Handle, Nsid, RecordKey, SyntaxError, Tid, cbor, json};
use data_encoding::BASE64_NOPAD;
use serde_json::Value;

use crate::json_of;

fn read(path: &str) -> String {
    let folder = std::env::var("ATOLL_TEST_VECTORS").expect("ATOLL_TEST_VECTORS names the folder of test vectors");
    std::fs::read_to_string(format!("{folder}/interop/{path}")).unwrap()
}

fn cases(name: &str) -> Vec<Value> {
    let cases: Vec<Value> = serde_json::from_str(&read(&format!("data-model/data-model-{name}.json"))).unwrap();
    assert!(!cases.is_empty());
    cases
}

fn syntax<T: FromStr<Err = SyntaxError> + ToString>(name: &str, check: fn(&str) -> Result<(), SyntaxError>) {
    for (verdict, valid) in [("valid", true), ("invalid", false)] {
        let file = read(&format!("syntax/{name}_syntax_{verdict}.txt"));
        let lines: Vec<_> = file.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")).collect();
        assert!(!lines.is_empty());
        for line in lines {
            assert_eq!(check(line).is_ok(), valid, "{name} {line:?}");
            // Parsing a handle trims it first.
            if line == line.trim() {
                let printed = line.parse::<T>().map(|parsed| parsed.to_string());
                assert_eq!(printed.is_ok_and(|printed| printed.eq_ignore_ascii_case(line)), valid, "{name} {line:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn identifiers_follow_the_syntax_vectors() {
    syntax::<Did>("did", Did::check);
    syntax::<Handle>("handle", Handle::check);
    syntax::<Nsid>("nsid", Nsid::check);
    syntax::<RecordKey>("recordkey", RecordKey::check);
    syntax::<AtIdentifier>("atidentifier", AtIdentifier::check);
    syntax::<AtUri>("aturi", AtUri::check);
    syntax::<Tid>("tid", |text| text.parse::<Tid>().map(drop));
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn fixtures_have_their_published_bytes_and_cids() {
    for case in cases("fixtures") {
        let block = json::to_cbor(&case["json"].to_string()).unwrap();
        assert_eq!(BASE64_NOPAD.encode(&block), case["cbor_base64"]);
        assert_eq!(Cid::of_cbor(&block).to_string(), case["cid"]);
        assert_eq!(serde_json::from_str::<Value>(&json_of(&block)).unwrap(), case["json"]);
    }
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn only_values_of_the_data_model_are_encoded() {
    for case in cases("valid") {
        assert_eq!(json::to_cbor(&case["json"].to_string()).map(|block| cbor::validate(&block)), Ok(Ok(())), "{case}");
    }
    for case in cases("invalid") {
        assert!(json::to_cbor(&case["json"].to_string()).is_err(), "{case}");
    }
}
