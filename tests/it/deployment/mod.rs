//! `atoll init`, `atoll doctor`, and the files in `ops/`.

pub mod caddy;
mod doctor;
mod https;

use std::{fs, os::unix::fs::MetadataExt, path::Path, process::Command};

use crate::harness::{Output, Pds, atoll, run, scratch};

fn init(folder: &Path, hostname: &str) -> Output {
    let mut command = atoll();
    command.current_dir(folder).args(["init", "--hostname", hostname]);
    run(command, "")
}

#[test]
fn init_writes_fresh_secrets_privately_and_never_overwrites() {
    let folders = [scratch(), scratch()];
    let [first, second] = folders.each_ref().map(|folder| {
        assert_eq!(init(folder.path(), " https://PDS.example.com/").ok()["file"], "atoll.env");
        fs::read_to_string(folder.path().join("atoll.env")).unwrap()
    });
    let differing =
        first.lines().zip(second.lines()).filter(|(a, b)| a != b).map(|(a, _)| a.split('=').next().unwrap());
    let secrets = "ATOLL_KEY_ENCRYPTION_KEY ATOLL_SESSION_SIGNING_KEY ATOLL_OAUTH_NONCE_SECRET SECRET_KEY_BASE \
                   ATOLL_ADMIN_PASSWORD ATOLL_PLC_ROTATION_KEY ATOLL_METRICS_PASSWORD";
    assert_eq!(differing.collect::<Vec<_>>().join(" "), secrets);
    assert!(first.contains("\nATOLL_PUBLIC_URL=https://pds.example.com\n"));

    let file = folders[0].path().join("atoll.env");
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    init(folders[0].path(), "other.example.com").fails("atoll.env exists");
    assert_eq!(fs::read_to_string(&file).unwrap(), first);
    assert_eq!(folders[0].path().read_dir().unwrap().count(), 1);

    // The lines that wait behind a `#` are real settings too.
    let names = first.lines().filter_map(|line| line.trim_start_matches('#').split_once('=')).map(|(name, _)| name);
    assert_eq!(names.filter(|name| atoll::base::config::misspelt(name).is_some()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn init_refuses_what_is_no_hostname() {
    let folder = scratch();
    for hostname in ["", "localhost", "pds.example.com:443", "192.0.2.1", "a.example.com\nPORT=1"] {
        init(folder.path(), hostname).fails("expected a DNS name");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_node_that_could_take_no_upload_does_not_start() {
    let mut pds = Pds::builder().production().stopped();
    pds.cli(&["migrate"]).ok();
    let absent = pds.dir.join("absent").display().to_string();
    pds.set("ATOLL_DATA_DIRECTORY", absent).refuses_to_start("cannot write to ATOLL_DATA_DIRECTORY");
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit() {
    let folder = scratch();
    let unit = folder.path().join("atoll.service");
    let text = include_str!("../../../ops/systemd/atoll.service");
    fs::write(&unit, text.replace("/usr/local/bin/atoll", env!("CARGO_BIN_EXE_atoll"))).unwrap();
    let socket = unit.with_extension("socket");
    fs::write(&socket, include_str!("../../../ops/systemd/atoll.socket")).unwrap();
    let mut verify = Command::new("systemd-analyze");
    verify.arg("verify").arg(&unit).arg(&socket);
    let output = run(verify, "");
    output.succeeds();
    // A misspelt directive is only a warning.
    assert!(!output.stderr.contains("atoll.s"), "{}", output.stderr);
}

#[test]
fn a_url_is_never_taken_for_a_path() {
    const URL: &str = "s3://bucket/x";
    let (mut pds, folder) = (Pds::builder().production().stopped(), scratch());
    pds.cli(&["migrate"]).ok();
    let in_folder = |pds: &Pds, line: &str| {
        let mut command = pds.command(&Vec::from_iter(line.split(' ')));
        command.current_dir(&folder);
        run(command, "")
    };
    for start in [
        "dev --data-dir",
        "init --hostname pds.example.com --env-file",
        "import reference --from",
        "import reference --from . --pds-env",
    ] {
        in_folder(&pds, &format!("{start} {URL}")).fails("not a URL");
    }
    in_folder(&pds, &format!("backup create {URL}")).fails("ATOLL_BACKUP_RECIPIENTS");
    for action in ["create", "verify", "restore"] {
        in_folder(&pds, &format!("backup {action} gs://bucket/x")).fails("not a URL");
    }
    for name in ["ATOLL_DATA_DIRECTORY", "ATOLL_BLOB_DIRECTORY", "ATOLL_LEXICON_DIRECTORY"] {
        in_folder(pds.set(name, URL), "migrate").fails(&format!("{name} must be a path"));
        pds.unset(name);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    for name in ["2027-01-02T10:30", "daily:1", "./s3:/x"] {
        in_folder(&pds, &format!("backup create {name}")).ok();
    }
    let url = format!("{}?sslrootcert=https://example.com/ca.pem", pds.database().url());
    in_folder(pds.set("DATABASE_URL", url), "migrate").fails("not a URL");
}

#[test]
fn the_guide_has_a_relay_following_before_the_first_sign_up() {
    let guide = include_str!("../../../docs/deployment.md");
    let steps = ["atoll relays request-crawl", "atoll relays status", "atoll invites create"];
    assert!(steps.map(|step| guide.find(step).unwrap()).is_sorted());
}
