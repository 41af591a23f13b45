//! The one-pass validator judges any record under any schema as a plain walk of their JSON does.
//!
//! An input is a lexicon document and a record, a line each.
#![no_main]

use std::collections::BTreeMap;

use codec::{Cid, json};
use libfuzzer_sys::fuzz_target;
use protocol::lexicon::{Document, Format, InvalidRecord, Lexicons};
use serde::Deserialize;
use serde_json::{Value, json};
use unicode_segmentation::UnicodeSegmentation;

fuzz_target!(init: fuzz::sow("lexicon", seeds()), |input: &[u8]| {
    check(input);
});

/// Each value lies on its limits, where a mistake shows.
fn seeds() -> impl Iterator<Item = String> {
    let link = json!({ "$link": Cid::of_raw(b"") });
    let blob = json!({ "$type": "blob", "ref": link, "mimeType": "image/png", "size": 5 });
    let fields = [
        (json!({ "type": "boolean", "const": true }), json!(true)),
        (json!({ "type": "integer", "minimum": 3, "maximum": 3, "enum": [2, 3], "const": 3 }), json!(3)),
        (json!({ "type": "string", "minLength": 1, "maxLength": 1, "enum": ["a", "b"] }), json!("a")),
        (json!({ "type": "string", "minGraphemes": 2, "maxGraphemes": 2 }), json!("e\u{301}🇫🇷")),
        (json!({ "type": "string", "format": "language" }), json!("pt-BR")),
        (json!({ "type": "bytes", "minLength": 3, "maxLength": 3 }), json!({ "$bytes": "AQID" })),
        (json!({ "type": "cid-link" }), link),
        (json!({ "type": "blob", "accept": ["image/*"], "maxSize": 5 }), blob),
        (json!({ "type": "array", "items": { "type": "unknown" }, "maxLength": 2 }), json!([{}, { "a": 1 }])),
        (json!({ "type": "ref", "ref": "#t" }), json!("a.b.c#t")),
        (json!({ "type": "union", "refs": ["#main"], "closed": true }), json!({ "$type": "a.b.c", "a": null })),
    ];
    fields.into_iter().map(|(field, value)| {
        let properties = json!({ "a": field, "bb": { "type": "null" } });
        let object = json!({ "type": "object", "required": ["a"], "nullable": ["a"], "properties": properties });
        let defs = json!({ "main": { "type": "record", "key": "any", "record": object }, "t": { "type": "token" } });
        format!(
            "{}\n{}",
            json!({ "lexicon": 1, "id": "a.b.c", "defs": defs }),
            json!({ "a": value, "c": 1, "bb": null })
        )
    })
}

fn check(input: &[u8]) -> Option<()> {
    let (document, record) = str::from_utf8(input).ok()?.split_once('\n')?;
    let (block, document) = (json::to_cbor(record).ok()?, serde_json::from_str::<Value>(document).ok()?);
    let schema = Document::deserialize(&document).ok()?;
    let collection = schema.id().clone();
    let mut lexicons = Lexicons::default();
    lexicons.add(schema);
    let ours = lexicons.validate_record(None, &collection, &"self".parse().unwrap(), &block, Some(true));
    match &ours {
        Err(InvalidRecord::UnknownType(_)) => return None,
        Err(InvalidRecord::Content { fault, .. }) if lexicons.dangling_references().next().is_none() => {
            assert!(!fault.contains(" cannot be checked, as the lexicon "), "{fault}");
        }
        _ => {}
    }

    let mut record = Vec::new();
    json::write_from_cbor(&mut record, &block).unwrap();
    let mut model = Model { id: document["id"].as_str()?, definitions: BTreeMap::new() };
    for (name, schema) in document["defs"].as_object()? {
        model.definitions.insert(model.full_name(&format!("#{name}")), schema);
    }
    let main = &document["defs"]["main"];
    let key_fits = matches!(main["key"].as_str()?, "any" | "literal:self");
    assert_eq!(matches!(ours, Err(InvalidRecord::Key { .. })), !key_fits);
    assert_eq!(ours.is_ok(), key_fits && model.allows(main, &serde_json::from_slice(&record).ok()?)?, "{ours:?}");
    Some(())
}

struct Model<'a> {
    id: &'a str,
    definitions: BTreeMap<String, &'a Value>,
}

impl Model<'_> {
    fn full_name(&self, name: &str) -> String {
        let name = name.strip_prefix("lex:").unwrap_or(name);
        let name = if name.starts_with('#') { format!("{}{name}", self.id) } else { name.into() };
        name.strip_suffix("#main").unwrap_or(&name).into()
    }

    /// `None` for a schema that is not an object with a `type`, which serde may have read by position.
    fn allows(&self, schema: &Value, value: &Value) -> Option<bool> {
        let list = |name: &str| schema[name].as_array().into_iter().flatten();
        let number = |value: &Value| value.as_number().and_then(|number| number.as_i128());
        let within = |found: i128, least: &str, most: &str| {
            number(&schema[least]).is_none_or(|least| least <= found)
                && number(&schema[most]).is_none_or(|most| found <= most)
        };
        let has_length = |len: usize| within(len as i128, "minLength", "maxLength");
        let is_const = schema["const"].is_null() || schema["const"] == *value;
        let is_listed = is_const && (schema["enum"].is_null() || list("enum").any(|choice| choice == value));
        let is_map = value.is_object() && value.get("$link").is_none() && value.get("$bytes").is_none();
        Some(match (schema["type"].as_str()?, value) {
            ("null", Value::Null) => true,
            ("boolean", Value::Bool(_)) => is_const,
            ("integer", Value::Number(_)) => is_listed && within(number(value)?, "minimum", "maximum"),
            ("string", Value::String(text)) => {
                is_listed
                    && has_length(text.len())
                    && within(text.graphemes(true).count() as i128, "minGraphemes", "maxGraphemes")
                    && Option::<Format>::deserialize(&schema["format"]).ok()?.is_none_or(|format| format.allows(text))
            }
            ("bytes", _) => value["$bytes"].as_str().is_some_and(|text| has_length(text.len() * 3 / 4)),
            ("cid-link", _) => value["$link"].is_string(),
            ("blob", _) if value["$type"] == "blob" => {
                let mime = value["mimeType"].as_str()?;
                let fits = |glob: &str| {
                    glob == "*/*" || glob == mime || glob.strip_suffix('*').is_some_and(|start| mime.starts_with(start))
                };
                number(&schema["maxSize"]).is_none_or(|most| number(&value["size"]) <= Some(most))
                    && (schema["accept"].is_null() || list("accept").filter_map(Value::as_str).any(fits))
            }
            ("array", Value::Array(items)) => {
                has_length(items.len()) && all(items.iter().map(|item| self.allows(&schema["items"], item)))?
            }
            ("object", Value::Object(entries)) if is_map => {
                let fits = |(name, value): (&String, &Value)| match schema["properties"].get(name) {
                    Some(_) if value.is_null() && list("nullable").any(|nullable| nullable == name) => Some(true),
                    Some(field) => self.allows(field, value),
                    None => Some(true),
                };
                list("required").filter_map(Value::as_str).all(|name| entries.contains_key(name))
                    && all(entries.iter().map(fits))?
            }
            ("record", _) => self.allows(&schema["record"], value)?,
            ("ref", _) => self.named(&self.full_name(schema["ref"].as_str()?), value)?,
            ("union", _) => match value["$type"].as_str() {
                Some(name) if list("refs").filter_map(Value::as_str).any(|member| self.full_name(member) == name) => {
                    self.named(name, value)?
                }
                name => name.is_some() && schema["closed"] != true,
            },
            ("unknown", _) => is_map && value["$type"] != "blob",
            _ => false,
        })
    }

    fn named(&self, name: &str, value: &Value) -> Option<bool> {
        match self.definitions.get(name) {
            Some(schema) if schema["type"] == "token" => Some(value == name),
            Some(schema) => self.allows(schema, value),
            None => Some(false),
        }
    }
}

fn all(verdicts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    verdicts.collect::<Option<Vec<_>>>().map(|verdicts| !verdicts.contains(&false))
}
