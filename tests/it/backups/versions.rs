//! Machines whose `pg_dump` and `pg_restore` are not of the server's version.

use std::{fs, os::unix::fs::PermissionsExt};

use data_encoding::HEXLOWER;
use protocol::crypto::sha256;

use super::Shelf;
use crate::harness::{Pds, Value, json, scratch};

fn server_version(pds: &Pds) -> i32 {
    pds.sql().value("SELECT current_setting('server_version_num')::int / 10000", &[])
}

#[test]
fn programs_that_the_server_could_not_restore_from_are_passed_over() {
    let (folder, shelf) = (scratch(), Shelf::new());
    for program in ["pg_dump", "pg_restore"] {
        let script = format!("#!/bin/sh\necho '{program} (PostgreSQL) 99.1'; [ \"$1\" = --version ]");
        fs::write(folder.path().join(program), script).unwrap();
        fs::set_permissions(folder.path().join(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let pds = Pds::builder().env("PATH", &path).start();
    pds.sign_up("alice.test");
    let server = server_version(&pds);
    assert_eq!(shelf.run(&pds, "create").ok()["postgres"], json!({ "server": server, "pgDump": server }));
    let report = pds.cli(&["doctor"]).stdout;
    assert!(report.contains(&format!("pg_dump {server} and pg_restore {server} suit PostgreSQL {server}")), "{report}");
    assert_eq!(shelf.run(&Pds::builder().env("PATH", &path).stopped(), "restore").ok()["accounts"], 1);
}

#[test]
fn a_dump_that_its_own_server_cannot_load_fails_its_check_and_is_not_restored() {
    let (pds, shelf) = (Pds::start(), Shelf::new());
    let mut manifest: Value = shelf.run(&pds, "create").ok();
    // As 0.1.0 left it with a newer pg_dump: only the dump's header tells. The second version in it is pg_dump's.
    manifest.as_object_mut().unwrap().remove("postgres");
    let (mut dump, version) = (fs::read(shelf.file("database.dump")).unwrap(), format!("\0{}.", server_version(&pds)));
    let place = (0..dump.len()).filter(|&at| dump[at..].starts_with(version.as_bytes())).nth(1).unwrap();
    dump[place + 1..place + 3].copy_from_slice(b"99");
    let mut sums = fs::read_to_string(shelf.file("SHA256SUMS")).unwrap();
    for (name, bytes) in [("manifest.json", manifest.to_string().into_bytes()), ("database.dump", dump)] {
        let old = sha256(&fs::read(shelf.file(name)).unwrap());
        sums = sums.replace(&HEXLOWER.encode(&old), &HEXLOWER.encode(&sha256(&bytes)));
        fs::write(shelf.file(name), bytes).unwrap();
    }
    fs::write(shelf.file("SHA256SUMS"), sums).unwrap();

    assert_eq!(shelf.run(&pds, "verify").fails("PostgreSQL 99 or later").json()["postgres"]["pgDump"], 99);
    let target = Pds::builder().stopped();
    shelf.run(&target, "restore").fails("PostgreSQL 99 or later");
    assert_eq!(target.sql().count("pg_tables WHERE schemaname = 'public'"), 0);
}
