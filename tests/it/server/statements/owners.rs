//! Only its owner writes a table.

use std::{collections::BTreeMap, path::Path};

use super::{statements, without_comments};

/// Each folder of `src/` that owns tables. A table that is not here belongs to the one folder that writes it.
const OWNERS: &[(&str, &str)] = &[
    ("base/db", "host schema_migrations upgrade_notice"),
    ("store/account", "accounts app_passwords email_codes invite_codes invite_uses passkeys preferences"),
    (
        "store/account",
        "refresh_tokens reserved_keys second_factors security_mail sessions spent_service_tokens spent_values",
    ),
    ("store/blob", "blobs blob_chunks blob_cleanup blob_leases blob_refs blob_usage"),
    ("store/firehose", "events firehose owed_announcements sequence_gaps withheld_accounts"),
    ("store/repo", "commits nodes records record_versions repos repo_collections"),
    ("service/identity", "identity_leases identity_observations plc_operations plc_rotation_keys public_urls"),
    ("service/oauth", "browser_sessions dpop_epoch dpop_markers form_results oauth_grants oauth_requests"),
];

/// A rotation of the key seals the secrets of every table anew, all with one statement.
const EXCEPTION: &str = "recovery/sealed.rs";

fn written_tables(sql: &str) -> Vec<String> {
    let sql = format!("; {}", without_comments(sql));
    let words: Vec<_> = sql.split(|c: char| c.is_whitespace() || "(),".contains(c)).filter(|w| !w.is_empty()).collect();
    let table = |words: &[&str]| match *words {
        ["FOR" | "KEY", "UPDATE", _] => None,
        ["INSERT" | "MERGE", "INTO", table]
        | ["DELETE", "FROM", table]
        | [_, "UPDATE" | "TRUNCATE" | "COPY", table] => Some(table.trim_end_matches(';').to_owned()),
        _ => None,
    };
    // What follows `DO UPDATE` or a trigger's `UPDATE` is a keyword, and those are in capitals.
    words.windows(3).filter_map(table).filter(|name| name.starts_with(char::is_lowercase)).collect()
}

/// Describes each write by another than the owner. Files are named from `src/` on.
fn trespasses(statements: &[(String, String)]) -> Vec<String> {
    let listed = OWNERS.iter().flat_map(|(folder, tables)| tables.split(' ').map(move |table| (table, folder)));
    let mut owners: BTreeMap<_, _> = listed.map(|(table, folder)| (table.to_owned(), Path::new(folder))).collect();
    let mut found = Vec::new();
    for (file, sql) in statements.iter().filter(|(file, _)| file != EXCEPTION) {
        for table in written_tables(sql) {
            let owner = *owners.entry(table.clone()).or_insert(Path::new(file).parent().unwrap());
            if !Path::new(file).starts_with(owner) {
                found.push(format!("{file} writes {table}, which belongs to {}", owner.display()));
            }
        }
    }
    found
}

#[test]
fn only_its_owner_writes_a_table() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").canonicalize().unwrap();
    let mut statements = statements(&src);
    statements
        .iter_mut()
        .for_each(|(file, _)| *file = Path::new(file).strip_prefix(&src).unwrap().display().to_string());
    statements.sort_by_key(|(file, _)| file.matches('/').count());
    let written: Vec<_> = statements.iter().flat_map(|(_, sql)| written_tables(sql)).collect();
    for table in OWNERS.iter().flat_map(|(_, tables)| tables.split(' ')) {
        assert!(written.iter().any(|name| name == table), "no statement was found that writes {table}");
    }
    let found = trespasses(&statements);
    assert!(found.is_empty(), "{}\n\nCall a function of the owner, or name the owner in {}", found.join("\n"), file!());
}

#[test]
fn a_write_by_another_is_found_and_a_read_is_not() {
    let sql = "WITH a AS (UPDATE sessions SET x = 1), b AS (DELETE FROM events), c AS (INSERT INTO oauth_grants(x)
        SELECT x FROM repos FOR NO KEY UPDATE OF repos ON CONFLICT DO UPDATE SET x = 1) INSERT INTO unlisted TABLE a";
    let statements = [("base/first.rs", "TRUNCATE unlisted"), ("service/oauth/token.rs", sql)];
    let expected = [("sessions", "store/account"), ("events", "store/firehose"), ("unlisted", "base")];
    assert_eq!(
        trespasses(&statements.map(|(file, sql)| (file.to_owned(), sql.to_owned()))),
        expected.map(|(table, owner)| format!("service/oauth/token.rs writes {table}, which belongs to {owner}"))
    );
}
