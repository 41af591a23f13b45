//! Development defaults never reach a production database.

use crate::harness::{Output, Pds, run, scratch};

const REFUSAL: &str = "this is a production database";

fn with_data_dir(pds: &Pds, args: &[&str]) -> Output {
    let mut command = pds.command(args);
    command.arg("--data-dir").arg(&pds.dir);
    run(command, "")
}

#[test]
fn no_command_applies_development_defaults_once_migrate_has_used_a_database() {
    let (pds, shelf) = (Pds::builder().production().stopped(), scratch());
    with_data_dir(&pds, &["serve"]).fails("run `atoll dev`");
    assert_eq!(pds.sql().count("pg_tables WHERE schemaname = 'public'"), 0);

    pds.cli(&["migrate"]).ok();
    let backup = shelf.path().to_str().unwrap();
    pds.cli(&["backup", "create", backup]).ok();
    with_data_dir(&pds, &["serve"]).fails("development defaults");
    for line in ["dev", "migrate", "accounts list", "invites create", "backup create copy"] {
        with_data_dir(&pds, &Vec::from_iter(line.split(' '))).fails(REFUSAL);
    }
    with_data_dir(&pds, &["backup", "restore", backup]).fails(REFUSAL);
    assert!(with_data_dir(&pds, &["doctor"]).fails("database").stdout.contains(REFUSAL));

    // A copy that is restored for development is not that database.
    let mut copy = Pds::builder().stopped();
    copy.cli(&["backup", "restore", backup]).ok();
    copy.restart();
}

#[test]
fn a_development_database_stays_one_until_serve_uses_it() {
    let (mut dev, shelf) = (Pds::start(), scratch());
    dev.stop();
    let backup = shelf.path().to_str().unwrap();
    let mut host = dev.node().production().stopped();
    host.cli(&["backup", "create", backup]).ok();
    dev.cli(&["migrate"]).ok();
    dev.restart();
    dev.stop();

    host.restart();
    host.stop();
    dev.refuses_to_start(REFUSAL);
    host.cli(&["backup", "restore", backup]).ok();
    dev.refuses_to_start(REFUSAL);
}
