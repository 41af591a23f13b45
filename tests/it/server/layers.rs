//! `ops/check-layers`, on small source trees with a fault planted in them.

use std::{fs, process::Command};

const BASE: (&str, &str) = ("base/mod.rs", "pub struct Db;");
const ACCOUNT: (&str, &str) = ("store/account.rs", "use crate::base::Db;");
const REPO: (&str, &str) = ("store/repo.rs", "use super::account::Account;");

/// The complaints, if the check fails. A later file replaces an earlier one of its name.
fn check(planted: &[(&str, &str)]) -> Result<(), String> {
    let root = tempfile::tempdir().unwrap();
    for (name, code) in [("lib.rs", ""), ("store/mod.rs", ""), BASE, ACCOUNT, REPO].iter().chain(planted) {
        let path = root.path().join("src").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, code).unwrap();
    }
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/ops/check-layers");
    let output = Command::new(program).current_dir(root.path()).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

#[test]
#[ignore = "needs Python"]
fn an_upward_import_a_circle_and_a_stray_monoio_each_fail_the_check() {
    assert_eq!(check(&[]), Ok(()));
    for (file, code, complaint) in [
        ("base/log.rs", "use crate::{store::repo::Head};", "src/base/log.rs imports upward, from store::repo"),
        ("store/account.rs", "fn head() { crate::store::repo::head() }", "a circle: "),
        ("store/repo.rs", "use monoio::spawn;", "src/store/repo.rs names monoio"),
    ] {
        let complaints = check(&[(file, code)]).unwrap_err();
        assert!(complaints.contains(complaint), "{complaints}");
    }
}
