use proptest::{prelude::*, test_runner::RngSeed};
use protocol::operator::env_file::{line, parse, rewritten};

fn values(text: &str) -> Result<Vec<(String, String)>, String> {
    Ok(parse(text)?.into_iter().map(|entry| (entry.name, entry.value)).collect())
}

#[test]
fn a_rewrite_leaves_each_name_once_and_loses_no_value() {
    let text = "# Ours\r\nA='two\nlines'\r\nB=kept\r\nexport A=new\r\nC=";
    let changes = [("A", "new"), ("C", "c d"), ("D", "added")].map(|(name, value)| (name.into(), value.into()));
    let once = rewritten(text, &parse(text).unwrap(), &changes);
    assert_eq!(once, "# Ours\n# Before: A='two\n# Before: lines'\nA=new\nB=kept\nC='c d'\n\nD=added\n");
    assert_eq!(rewritten(&once, &parse(&once).unwrap(), &changes), once);
}

#[test]
fn a_rewrite_keeps_the_line_ends_within_other_values() {
    for text in ["A='two\r\nlines'\r\n", "A='two\rlines'\r"] {
        assert_eq!(values(&rewritten(text, &parse(text).unwrap(), &[])), values(text));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// `dotenvy` is the parser of 0.1.0. It takes a value that starts with `#` for a comment.
    #[test]
    fn what_dotenvy_reads_has_the_same_value(
        text in r#"(export )?A ?=( ?[an'"\\=é][an'"\\ \t#=é]{0,8}| #a|'[a\n #]{0,4}'|"[a\n #]{0,4}")?\r?\n"#,
    ) {
        if let Ok(expected) = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
            // A setting is trimmed, so an escaped space at its end makes no difference.
            let trimmed = |values: Vec<(String, String)>| (values.len(), values[0].1.trim_end().to_owned());
            prop_assert_eq!(values(&text).map(trimmed), Ok(trimmed(expected)));
        }
    }

    #[test]
    fn a_written_line_reads_back(value in r#"[an'"\\ \n#$=é]{0,10}"#) {
        prop_assert_eq!(values(&line("A", &value)), Ok(vec![("A".to_owned(), value)]));
    }
}
