//! The reference pages of the manual are generated from the tables. `ATOLL_TEST_UPDATE_DOCS=1` rewrites them.

use std::fmt::Write;

use clap::CommandFactory;

const MARK: &str = "<!-- The rest of this page is generated; see docs/development.md. -->\n";

#[track_caller]
fn check(page: &str, generated: &str) {
    let path = format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let current = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{MARK}{generated}", current.split_once(MARK).expect("the page has a mark").0);
    if std::env::var_os("ATOLL_TEST_UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(current == expected, "docs/{page} is out of date: run `make docs`");
}

#[test]
fn the_manual_lists_every_setting() {
    check("settings.md", &atoll::base::config::markdown());
}

#[test]
fn the_manual_lists_every_endpoint() {
    let mut endpoints = atoll::serve::endpoints();
    endpoints.sort_by_key(|endpoint| (endpoint.nsid().is_none(), endpoint.name()));
    let mut table = "\n| Endpoint | Verb | Callers | Budget |\n|---|---|---|---|\n".to_owned();
    for endpoint in endpoints {
        let budget = endpoint.bucket().map_or("", |bucket| bucket.name());
        writeln!(table, "| `{}` | {} | {} | {budget} |", endpoint.name(), endpoint.method(), endpoint.callers())
            .unwrap();
    }
    check("endpoints.md", &table);
}

#[test]
fn the_manual_lists_every_command() {
    fn describe(page: &mut String, parent: &str, command: &clap::Command) {
        let name = format!("{parent} {}", command.get_name());
        if command.has_subcommands() {
            return command.get_subcommands().for_each(|child| describe(page, &name, child));
        }
        let about = command.get_long_about().or(command.get_about()).expect("a description").to_string();
        writeln!(page, "\n## {name}\n\n{}.", about.trim_end_matches('.')).unwrap();
        for (index, argument) in command.get_arguments().enumerate() {
            let value = argument
                .get_value_names()
                .filter(|_| argument.get_action().takes_values())
                .map(|names| names.join(" "));
            let usage = argument
                .get_long()
                .map(|flag| format!("--{flag}"))
                .into_iter()
                .chain(value)
                .collect::<Vec<_>>()
                .join(" ");
            let default = argument.get_default_values().first().map(|value| format!(" Default: {}.", value.display()));
            let help = argument.get_help().map(|help| format!(": {}.", help.to_string().trim_end_matches('.')));
            let gap = if index == 0 { "\n" } else { "" };
            writeln!(page, "{gap}- `{usage}`{}{}", help.unwrap_or_default(), default.unwrap_or_default()).unwrap();
        }
    }
    let mut page = String::new();
    atoll::cli::Cli::command().get_subcommands().for_each(|command| describe(&mut page, "atoll", command));
    check("commands.md", &page);
}

#[test]
fn the_manual_lists_every_metric() {
    let mut table = "\n| Family | Labels | Meaning |\n|---|---|---|\n".to_owned();
    for (name, labels, help) in [atoll::base::metrics::Counters::TABLE, atoll::base::metrics::Gauges::TABLE].concat() {
        writeln!(table, "| `{name}` | {} |{help} |", labels.join(", ")).unwrap();
    }
    check("monitoring.md", &table);
}
