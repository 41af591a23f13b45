//! TLS with PostgreSQL itself, for Atoll and for the programs that it runs.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};

use super::{back_up, psql};
use crate::harness::*;

/// As `openssl req -x509` makes it: marked as an authority, and with the host only in its subject.
fn self_signed(last_year: i32) -> (String, String) {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "db.invalid");
    params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

#[test]
fn certificates_are_checked_as_far_as_the_url_asks() {
    let folder = scratch();
    drop(start_postgres(folder.path(), &[]));
    let data = folder.path().join("postgres/data");
    let install = |name: &str, text: &str| {
        fs::write(data.join(name), text).unwrap();
        fs::set_permissions(data.join(name), fs::Permissions::from_mode(0o600)).unwrap();
        chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
    };
    install("pg_hba.conf", "local all all trust\nhostssl all all all trust clientcert=verify-ca\n");
    install("clients.crt", &fs::read_to_string(tls::authority()).unwrap());
    // The cluster's port is fixed, so it gets an address of its own.
    let [high, low] = free_port().to_be_bytes();
    let address = format!("127.1.{high}.{low}");
    let serve = |(certificate, key): &(String, String)| {
        install("server.crt", certificate);
        install("server.key", key);
        let (cluster, url) = start_postgres(
            folder.path(),
            &["ssl=on", "ssl_ca_file=clients.crt", &format!("listen_addresses={address}")],
        );
        (Sql::connect(&url), cluster)
    };
    let file = |name: &str, text: &str, mode: u32| {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        path.display().to_string()
    };
    let (certificate, key) = tls::certificate(&["client"]);
    let client =
        format!("sslcert={}&sslkey={}", file("client.crt", &certificate, 0o644), file("client.key", &key, 0o600));
    let url = |query: &str| format!("postgres://atoll@db.invalid/postgres?hostaddr={address}&{client}&{query}");
    let mut pds = Pds::on("").unset("SSL_CERT_FILE").stopped();
    let works = |pds: &mut Pds, sql: &Sql, url: &str, handle: &str| {
        psql(sql, url, "SELECT").succeeds();
        pds.set("DATABASE_URL", url).restart();
        pds.sign_up(handle).create(post("over TLS")).ok();
        back_up(pds, scratch().path());
        pds.stop();
    };
    let fails =
        |pds: &mut Pds, query: &str, reason: &str| drop(pds.set("DATABASE_URL", url(query)).refuses_to_start(reason));

    // As on Cloud SQL, the certificate names no host.
    let server = serve(&tls::certificate(&[]));
    let trust = format!("sslrootcert={}", tls::authority().display());
    let (own, expired) = (self_signed(4000), self_signed(2001));
    let trust_own = format!("sslrootcert={}", file("own.crt", &own.0, 0o644));
    works(&mut pds, &server.0, &url(&format!("sslmode=verify-ca&{trust}")), "alice.test");
    works(&mut pds, &server.0, &url("sslmode=prefer"), "bob.test");
    let shared_key = format!("sslmode=verify-ca&{trust}&sslkey={}", file("shared.key", &key, 0o644));
    back_up(pds.set("DATABASE_URL", url(&shared_key)), scratch().path());
    back_up(pds.set("DATABASE_URL", url(&format!("sslmode=prefer&{trust}"))), scratch().path());
    fails(&mut pds, &format!("sslmode=prefer&{trust_own}"), "invalid peer certificate");
    fails(&mut pds, "sslmode=require", "sslrootcert=FILE");
    fails(&mut pds, &format!("sslmode=require&{trust}"), "sslmode=verify-ca");
    fails(&mut pds, &format!("sslmode=verify-ca&{trust_own}"), "invalid peer certificate");
    fails(&mut pds, &format!("sslmode=verify-ca&{trust}&sslcert=&sslkey="), "client certificate");
    fails(&mut pds, &format!("sslmode=verify-ca&sslrootcert={}", file("empty", "", 0o644)), "holds no PEM certificate");
    // The system's authorities vouch for anyone, so with them the name counts too.
    fails(pds.set("SSL_CERT_FILE", tls::authority().display()), "sslmode=verify-ca", "not valid for");
    drop(server);

    let server = serve(&own);
    works(&mut pds, &server.0, &url(&format!("sslmode=verify-full&{trust_own}")), "carol.test");
    fails(&mut pds, &format!("sslmode=verify-full&{trust_own}&host=other.invalid"), "sslmode=verify-ca");
    fails(&mut pds, &format!("sslmode=verify-ca&{trust}"), "invalid peer certificate");
    drop(server);

    let _server = serve(&expired);
    fails(&mut pds, &format!("sslmode=verify-ca&{trust_own}"), "invalid peer certificate");
    fails(&mut pds, &format!("sslmode=verify-ca&sslrootcert={}", file("old.crt", &expired.0, 0o644)), "Expired");
}
