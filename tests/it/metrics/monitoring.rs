//! The bundled alerts and dashboard.

use std::process::Command;

use super::{monitored, series};
use crate::harness::*;

const OPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ops");

fn promtool(args: &[&str], input: &str) {
    let mut command = Command::new("promtool");
    command.current_dir(format!("{OPS}/prometheus")).args(args);
    run(command, input).succeeds();
}

fn busy_host() -> Pds {
    let pds = monitored()
        .env("ATOLL_RELAY_URLS", format!("http://localhost:{}", free_port()))
        .env("ATOLL_RELAY_CRAWL_ENABLED", true)
        .start();
    pds.sign_up("alice.test").create(post("hello")).ok();
    pds
}

#[test]
fn rules_and_panels_name_only_series_that_exist() {
    let live = series(&busy_host());
    let runbook = std::fs::read_to_string(format!("{OPS}/prometheus/README.md")).unwrap();
    for file in ["prometheus/alerts.yml", "prometheus/README.md", "grafana/atoll.json"] {
        let text = std::fs::read_to_string(format!("{OPS}/{file}")).unwrap();
        let words = || text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let names: Vec<_> = words().filter_map(|word| word.strip_prefix("atoll_")).collect();
        assert!(!names.is_empty());
        for name in names {
            assert!(live.keys().any(|series| series.split('{').next() == Some(name)), "{file} names atoll_{name}");
        }
        for alert in words().filter(|word| word.len() > 5 && word.starts_with("Atoll")) {
            assert!(runbook.contains(&format!("`{alert}`")), "the runbook lacks {alert}");
        }
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_rules_the_panels_and_a_live_scrape() {
    promtool(&["check", "rules", "alerts.yml"], "");
    promtool(&["test", "rules", "alerts.test.yml"], "");
    promtool(&["check", "metrics"], &busy_host().admin().get("/metrics").send().expect(200).text());

    let dashboard: Value =
        serde_json::from_slice(&std::fs::read(format!("{OPS}/grafana/atoll.json")).unwrap()).unwrap();
    let queries = pluck(&dashboard["panels"], "targets").into_iter().flat_map(|targets| pluck(&targets, "expr"));
    let rule =
        |(n, query)| json!({ "record": format!("panel:{n}"), "expr": text(&query).replace("$__rate_interval", "5m") });
    let rules = json!({ "groups": [{ "name": "panels", "rules": queries.enumerate().map(rule).collect::<Vec<_>>() }] });
    promtool(&["check", "rules", "/dev/stdin"], &rules.to_string());
}
