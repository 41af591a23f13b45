use super::Diagnosis;
use crate::{
    app::App,
    service::certificates::acme::{
        plan::Kind,
        status::{self, Standing},
    },
};

/// A host may have thousands of handles.
const SHOWN_MAX: usize = 10;

pub async fn check(app: &App) -> Diagnosis {
    let Some(acme) = app.certificates.acme() else { return Diagnosis::skipped("They are not automatic here.") };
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

fn describe(names: &[Standing]) -> String {
    let sentence = |Standing { name, expires_at, last_error, .. }: &Standing| {
        let state = expires_at.map_or("has no certificate yet".to_owned(), |end| format!("is covered until {end}"));
        format!("{name} {state}{}.", last_error.as_ref().map(|error| format!(": {error}")).unwrap_or_default())
    };
    let rest = (names.len() > SHOWN_MAX).then(|| "`atoll certificates status` lists the rest.".to_owned());
    names.iter().take(SHOWN_MAX).map(sentence).chain(rest).collect::<Vec<_>>().join(" ")
}
