use jiff::{SignedDuration, Timestamp};

use super::Diagnosis;
use crate::service::certificates::{
    Certificates,
    acme::{
        plan::Kind,
        status::{self, Standing},
    },
};

/// How long before its end a certificate from a file should have been replaced.
const NOTICE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A host may have thousands of handles.
const SHOWN_MAX: usize = 10;

pub async fn check(certificates: &Certificates) -> Diagnosis {
    let Some(acme) = certificates.acme() else {
        return certificates.file_expiry().map_or_else(|| Diagnosis::skipped("They are not automatic here."), of_file);
    };
    let mut names = match status::report(acme).await {
        Ok(names) => names,
        Err(error) => return Diagnosis::failed(error, "Check DATABASE_URL."),
    };
    names.retain(|name| name.kind.is_some());
    names.sort_by_key(|name| name.kind == Some(Kind::Handle));
    let is_well = |name: &Standing| name.works() && name.last_error.is_none() && name.missing_record.is_none();
    if names.iter().all(is_well) {
        return Diagnosis::ok(describe(&names));
    }
    names.retain(|name| !is_well(name));
    let mut records: Vec<_> = names.iter().filter_map(|name| name.missing_record.as_deref()).collect();
    records.sort_unstable();
    records.dedup();
    let fix = if records.is_empty() {
        "Keep `atoll serve` running, with port 80 open to the authority.".to_owned()
    } else {
        format!("Add to DNS: `{}`. An NS record also needs a running node with port 53 open.", records.join("`, `"))
    };
    let fix = format!("{fix} `atoll certificates renew NAME` tries again at once.");
    // A host that has never been started has no certificates, and nothing wrong with it.
    let is_down = |name: &Standing| !name.works() && (name.last_error.is_some() || name.expires_at.is_some());
    if names.iter().any(|name| name.kind != Some(Kind::Handle) && is_down(name)) {
        Diagnosis::failed(describe(&names), fix)
    } else {
        Diagnosis::warning(describe(&names), fix)
    }
}

fn of_file(expires_at: Timestamp) -> Diagnosis {
    let fix = "Put a newer one in ATOLL_TLS_CERTIFICATE and ATOLL_TLS_KEY. It is served without a restart.";
    match Timestamp::now().duration_until(expires_at) {
        left if left.is_negative() => Diagnosis::failed(format!("The certificate expired at {expires_at}."), fix),
        left if left < NOTICE => Diagnosis::warning(format!("The certificate expires at {expires_at}."), fix),
        _ => Diagnosis::ok(format!("The certificate is valid until {expires_at}.")),
    }
}

fn describe(names: &[Standing]) -> String {
    let sentence = |Standing { name, expires_at, last_error, .. }: &Standing| {
        let state = expires_at.map_or("has no certificate yet".to_owned(), |end| format!("is covered until {end}"));
        format!("{name} {state}{}.", last_error.as_ref().map(|error| format!(": {error}")).unwrap_or_default())
    };
    let rest = (names.len() > SHOWN_MAX).then(|| "`atoll certificates status` lists the rest.".to_owned());
    names.iter().take(SHOWN_MAX).map(sentence).chain(rest).collect::<Vec<_>>().join(" ")
}
