//! Every SQL statement in `src/`, prepared against the schema.
//!
//! Nothing has to be registered. Any string that looks like SQL must prepare, or be listed here with the reason.

mod owners;
mod source;

use std::{fs, path::Path};

use source::{Origin, Source, Text};

use super::add_a_column_to_every_table;
use crate::harness::*;

/// Words that mark a string as SQL wherever they stand in it, and words that do so at its start.
const VERBS: [&str; 6] = ["SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE"];
const OPENERS: &str = "ALTER ANALYZE BEGIN CALL COPY CREATE DECLARE DO DROP LOCK RESET SET TABLE VACUUM VALUES WITH";

/// The starts of strings that look like statements, and are not whole ones.
const FRAGMENTS: &[&str] = &[
    // Parts of the statements on sealed columns, and of the `COPY` of an export.
    "(SELECT did FROM accounts WHERE id = t.account_id)",
    "COPY (SELECT * FROM ({}) blocks",
    // Text that is looked for in a migration.
    "TABLE {name} (",
];

/// For the templates that start so, an example of what fills their gaps. Any other gap is filled with a number.
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    ("SELECT set_config('search_path'", &[("schema", "'atoll'")]),
    ("DROP SCHEMA", &[("schema", "atoll"), ("", "atoll")]),
    ("SELECT FROM {table}", &[("table", "dpop_markers_0")]),
    ("TRUNCATE {table}", &[("table", "dpop_markers_0")]),
    ("COPY {table}", &[("table", "records")]),
    ("DELETE FROM {table} WHERE repo_id", &[("table", "records")]),
    ("SELECT account_id FROM plc_operations", &[("condition", "due_at"), ("order", "due_at")]),
    ("(SELECT path AS key", &[("wanted", "repo_id = 1")]),
    ("(SELECT left_key, layer", &[("wanted", "repo_id = 1")]),
    ("SELECT {ORIGIN} AS origin, (", &[("MAKER", "current_lineage()")]),
    ("SELECT t.{key}", SEALED_COLUMN),
    ("UPDATE {table} t SET", SEALED_COLUMN),
];
const SEALED_COLUMN: &[(&str, &str)] =
    &[("table", "accounts"), ("name", "signing_key"), ("key", "id"), ("kind", "bigint"), ("context", "t.did")];

fn without_comments(sql: &str) -> String {
    sql.lines().filter(|line| !line.trim_start().starts_with("--")).collect::<Vec<_>>().join("\n")
}

fn looks_like_sql(text: &str) -> bool {
    let text = without_comments(text);
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty()).collect();
    let [first, _, ..] = words[..] else { return false };
    let is_lower_case = ["select", "insert", "update", "delete", "with"].contains(&first) && text.contains("$1");
    is_lower_case || OPENERS.split(' ').any(|opener| opener == first) || words.iter().any(|word| VERBS.contains(word))
}

/// The takeover's readers speak to the reference's SQLite files, and to nothing else.
fn is_for_sqlite(file: &Path) -> bool {
    let code = fs::read_to_string(file).unwrap();
    (code.contains("sqlite::") || code.contains("rusqlite")) && !code.contains("db::") && !code.contains(".db")
}

fn filled(Text { text, origin, .. }: &Text) -> String {
    if *origin != Origin::Template {
        return text.clone();
    }
    let examples = EXAMPLES.iter().find(|(start, _)| text.starts_with(start)).map_or(&[][..], |(_, gaps)| gaps);
    let text = text.replace("{{", "\u{1}").replace("}}", "\u{2}");
    let mut parts = text.split(['{', '}']);
    let mut out = parts.next().unwrap().to_owned();
    while let (Some(gap), Some(after)) = (parts.next(), parts.next()) {
        out += examples.iter().find(|(name, _)| *name == gap).map_or("1", |(_, example)| example);
        out += after;
    }
    out.replace('\u{1}', "{").replace('\u{2}', "}")
}

/// A batch is several statements. A semicolon within a comment or between `$$` does not end one.
fn split_batch(batch: &str) -> Vec<String> {
    let mut statements: Vec<String> = Vec::new();
    for part in without_comments(batch).split_inclusive(';') {
        match statements.last_mut() {
            Some(open) if open.matches("$$").count() % 2 == 1 => *open += part,
            _ => statements.push(part.to_owned()),
        }
    }
    statements
}

/// Each statement under `folder`, after the name of its file.
fn statements(folder: &Path) -> Vec<(String, String)> {
    let source = Source::read(folder);
    for file in source::files(folder, "sql") {
        assert!(source.included.contains(&file), "no Rust file includes {}", file.display());
    }
    let mut statements = Vec::new();
    for text in source.texts.iter().filter(|text| text.origin == Origin::SqlFile || looks_like_sql(&text.text)) {
        if !is_for_sqlite(&text.file) && !FRAGMENTS.iter().any(|start| text.text.starts_with(start)) {
            statements.extend(split_batch(&filled(text)).into_iter().map(|sql| (text.file.display().to_string(), sql)));
        }
    }
    statements
}

fn migrated() -> Pds {
    let pds = Pds::builder().production().stopped();
    pds.cli(&["migrate"]).ok();
    pds
}

/// Describes each statement that PostgreSQL refuses, or whose result would change with a new column.
fn faults(statements: &[(String, String)]) -> Vec<String> {
    let pds = migrated();
    let sql = pds.sql();
    for (_, statement) in statements.iter().filter(|(_, statement)| statement.starts_with("CREATE TEMPORARY")) {
        sql.execute(&statement.replace("ON COMMIT DROP", ""));
    }
    let before: Vec<_> = statements.iter().map(|(_, statement)| sql.describe(statement)).collect();
    add_a_column_to_every_table(&sql);
    let fault = |((file, statement), before): (&(String, String), Result<_, String>)| {
        let problem = match before {
            Err(refusal) => refusal,
            same if same == sql.describe(statement) => return None,
            _ => "an added column changes its result".to_owned(),
        };
        Some(format!("{file}: {problem}\n    {statement}"))
    };
    statements.iter().zip(before).filter_map(fault).collect()
}

#[test]
fn every_statement_prepares_and_keeps_its_result_when_columns_are_added() {
    let statements = statements(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(statements.len() > 300, "only {} statements were found", statements.len());
    let faults = faults(&statements);
    assert!(faults.is_empty(), "{}\n\nA template or a fragment needs a line in {}", faults.join("\n"), file!());
}

#[test]
fn a_faulty_statement_is_found_however_it_is_put_together() {
    let folder = scratch();
    let code = r#"
        /// SELECT in a comment
        macro_rules! from { ($table:literal) => { concat!("SELECT id FROM ", $table) }; }
        fn statements() {
            run(from!("accounts"), from!("absent_1"), include_str!("file.sql"), format!("DELETE FROM absent_3 WHERE id = {id}"));
            run("BEGIN; UPDATE absent_4 SET x = 1", "select $1 from absent_5", "SELECT a.* FROM accounts a");
        }"#;
    fs::write(folder.path().join("code.rs"), code).unwrap();
    fs::write(folder.path().join("file.sql"), "-- One; two.\nWITH a AS (TABLE absent_2) TABLE a").unwrap();
    let faults = faults(&statements(folder.path()));
    let expected = (1..=5).map(|n| format!("\"absent_{n}\" does not exist")).chain(["an added column".to_owned()]);
    assert_eq!(faults.len(), 6, "{faults:#?}");
    faults.iter().zip(expected).for_each(|(fault, expected)| assert!(fault.contains(&expected), "{fault}"));
}

/// PostgreSQL checks the body of an SQL function when it is installed, but only the syntax of one in PL/pgSQL.
#[test]
#[ignore = "needs plpgsql_check"]
fn every_statement_in_a_function_fits_the_schema() {
    let pds = migrated();
    let sql = pds.sql();
    sql.execute("CREATE SCHEMA checker; CREATE EXTENSION plpgsql_check SCHEMA checker");
    let check = "
        SELECT ARRAY(
            SELECT proname || ': ' || message
            FROM pg_proc p JOIN pg_language l ON l.oid = prolang LEFT JOIN pg_trigger t ON tgfoid = p.oid,
                checker.plpgsql_check_function_tb(
                    p.oid, coalesce(tgrelid, 0), fatal_errors => false, oldtable => tgoldtable, newtable => tgnewtable)
            WHERE lanname = 'plpgsql' AND pg_function_is_visible(p.oid) AND level = 'error')";
    assert_eq!(sql.value::<Vec<String>>(check, &[]), [""; 0]);

    sql.execute("ALTER TABLE blob_cleanup RENAME backend TO renamed");
    let faults = sql.value::<Vec<String>>(check, &[]);
    for function in ["own_blob", "release_blobs"] {
        assert!(faults.iter().any(|fault| fault.starts_with(function)), "{faults:?}");
    }
}
