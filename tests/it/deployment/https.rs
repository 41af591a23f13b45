//! Follows `docs/deployment.md` with `init --https`, with everything moved to loopback.

use std::fs;

use crate::{
    certificates::stage::{Authority, HOST},
    harness::*,
};

#[test]
#[ignore = "needs Pebble"]
fn the_manual_brings_up_a_host_with_its_own_certificate() {
    let (folder, authority) = (scratch(), Authority::start());
    let file = folder.path().join("atoll.env");
    let with_file = |args: &[&str]| {
        let mut command = atoll();
        command.arg("--env-file").arg(&file).args(args);
        command
    };
    run(with_file(&["init", "--https", "--hostname", HOST]), "").ok();
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.contains("\nPORT=80\nATOLL_HTTPS_PORT=443\n") && !text.contains(['{', '}']), "{text}");
    let names = text.lines().filter_map(|line| line.trim_start_matches('#').split_once('=')).map(|(name, _)| name);
    assert_eq!(names.filter_map(atoll::base::config::misspelt).collect::<Vec<_>>(), [""; 0]);

    // This server never starts. It lends its database and the addresses of this test.
    let place = authority.visits(authority.host()).stopped();
    let command = |verb| {
        let mut command = with_file(&[verb]);
        let moved = "PORT ATOLL_HTTPS_PORT ATOLL_LISTEN_IP ATOLL_DATA_DIRECTORY DATABASE_URL ATOLL_ACME_DIRECTORY_URL \
                     ATOLL_DNS_SERVERS ATOLL_PLC_DIRECTORY_URL ATOLL_OUTBOUND_LOOPBACK ATOLL_OUTBOUND_PUBLIC";
        command.envs(moved.split(' ').map(|name| (name, place.variable(name)))).env("SSL_CERT_FILE", tls::authority());
        command.envs([("ATOLL_THREADS", "2"), ("ATOLL_APPVIEW_PROXY", ""), ("ATOLL_REPORT_SERVICE_PROXY", "")]);
        command
    };
    run(command("migrate"), "").ok();
    let report = run(command("doctor"), "").json().to_string();
    assert!(report.contains("written to disk") && !report.contains("ATOLL_TRUSTED_PROXY_CIDRS"), "{report}");
    let mut server = Process::spawn(command("serve"));
    server.wait_for_port(place.variable("ATOLL_HTTPS_PORT").parse().unwrap());
    authority.wait_for(&place, HOST);
    place.get("/").header("host", HOST).send().expect(301);
}
