//! Lexicon documents, parsed into the constraints that they put on data.

use std::{collections::BTreeMap, fmt, str::FromStr};

use codec::{Nsid, RecordKey, Tid, cbor::key_order};
use serde::Deserialize;

use super::Format;

/// Why some JSON is not a lexicon document.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidDocument(String);

/// A well-formed lexicon document. It parses from JSON text.
#[derive(Deserialize)]
#[serde(try_from = "WrittenDocument")]
pub struct Document {
    pub(super) id: Nsid,
    pub(super) definitions: Vec<(Box<str>, Schema)>,
}

impl Document {
    pub fn id(&self) -> &Nsid {
        &self.id
    }
}

impl FromStr for Document {
    type Err = InvalidDocument;

    fn from_str(json: &str) -> Result<Self, InvalidDocument> {
        serde_json::from_str(json).map_err(|error| InvalidDocument(error.to_string()))
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a lexicon document")]
struct WrittenDocument {
    lexicon: u64,
    id: Nsid,
    defs: BTreeMap<String, serde_json::Value>,
}

impl TryFrom<WrittenDocument> for Document {
    type Error = String;

    fn try_from(WrittenDocument { lexicon, id, defs }: WrittenDocument) -> Result<Self, String> {
        if lexicon != 1 {
            return Err(format!("`lexicon` is {lexicon}, and only version 1 is known"));
        }
        let define = |(name, written): (String, serde_json::Value)| match Schema::define(&id, &name, written) {
            Ok(schema) => Ok((full_name(&id, &format!("#{name}")), schema)),
            Err(problem) => Err(format!("definition `{name}`: {problem}")),
        };
        let definitions = defs.into_iter().map(define).collect::<Result<_, _>>()?;
        Ok(Self { id, definitions })
    }
}

/// `nsid` for a main definition and `nsid#name` for any other, as `$type` has it.
fn full_name(document: &Nsid, reference: &str) -> Box<str> {
    // Generated TypeScript clients write references with this prefix.
    let reference = reference.strip_prefix("lex:").unwrap_or(reference);
    let document = if reference.starts_with('#') { document.as_str() } else { "" };
    [document, reference.strip_suffix("#main").unwrap_or(reference)].concat().into()
}

pub(super) fn document_of(name: &str) -> &str {
    name.split_once('#').map_or(name, |(document, _)| document)
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase", expecting = "a schema with a `type`")]
pub(super) enum Schema {
    Null,
    Boolean {
        r#const: Option<bool>,
    },
    Integer(Integer),
    String(Text),
    Bytes {
        min_length: Option<usize>,
        max_length: Option<usize>,
    },
    CidLink,
    Blob {
        accept: Option<Vec<Box<str>>>,
        max_size: Option<u64>,
    },
    Array {
        items: Box<Schema>,
        min_length: Option<usize>,
        max_length: Option<usize>,
    },
    Object(Object),
    Ref {
        r#ref: Box<str>,
    },
    Union {
        refs: Vec<Box<str>>,
        #[serde(default)]
        closed: bool,
    },
    Unknown,
    Token,
    Record(Record),
    /// A main definition that describes no stored data.
    #[serde(rename = "query", alias = "procedure", alias = "subscription", alias = "permission-set")]
    Interface,
}

impl Schema {
    /// Parses a named definition. None is a reference or a union, so following a name always gets nearer to the data.
    fn define(document: &Nsid, name: &str, written: serde_json::Value) -> Result<Self, String> {
        let mut schema = Self::deserialize(written).map_err(|error| error.to_string())?;
        match &schema {
            Self::Ref { .. } | Self::Union { .. } | Self::Unknown => {
                Err("a `ref`, `union` or `unknown` cannot be a definition of its own".into())
            }
            Self::Record(_) | Self::Interface if name != "main" => Err("this type must be named `main`".into()),
            Self::Record(Record { record, .. }) if !matches!(**record, Self::Object(_)) => {
                Err("`record` must be of type `object`".into())
            }
            _ => schema.qualify(document).map(|()| schema),
        }
    }

    /// Spells out every reference.
    fn qualify(&mut self, document: &Nsid) -> Result<(), String> {
        let spell_out = |name: &mut Box<str>| {
            *name = full_name(document, name);
            Nsid::check(document_of(name)).map_err(|error| format!("reference `{name}`: {error}"))
        };
        let within = |field: &mut Self| match field {
            Self::Token | Self::Record(_) | Self::Interface => Err("a field cannot have this type; use a `ref`".into()),
            _ => field.qualify(document),
        };
        match self {
            Self::Ref { r#ref } => spell_out(r#ref),
            Self::Union { refs, .. } => refs.iter_mut().try_for_each(spell_out),
            Self::Array { items: inner, .. } | Self::Record(Record { record: inner, .. }) => within(inner),
            Self::Object(object) => {
                object.fields.iter_mut().filter_map(|field| field.schema.as_mut()).try_for_each(within)
            }
            _ => Ok(()),
        }
    }

    /// Adds the names that this schema itself refers to.
    pub fn references<'a>(&'a self, names: &mut Vec<&'a str>) {
        match self {
            Self::Ref { r#ref } => names.push(r#ref),
            Self::Union { refs, .. } => names.extend(refs.iter().map(|name| &**name)),
            Self::Array { items: inner, .. } | Self::Record(Record { record: inner, .. }) => inner.references(names),
            Self::Object(object) => {
                object.fields.iter().flat_map(|field| &field.schema).for_each(|schema| schema.references(names));
            }
            _ => {}
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Integer {
    pub minimum: Option<i64>,
    pub maximum: Option<i64>,
    pub r#enum: Option<Vec<i64>>,
    pub r#const: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Text {
    pub format: Option<Format>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub min_graphemes: Option<usize>,
    pub max_graphemes: Option<usize>,
    pub r#enum: Option<Vec<String>>,
    pub r#const: Option<String>,
}

#[derive(Deserialize)]
#[serde(from = "WrittenObject")]
pub(super) struct Object {
    /// In the order of DAG-CBOR map keys, so that they can be read alongside a record.
    pub fields: Vec<Field>,
}

#[derive(Default)]
pub(super) struct Field {
    pub name: String,
    /// Absent if the field is required but not described.
    pub schema: Option<Schema>,
    pub required: bool,
    pub nullable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenObject {
    properties: BTreeMap<String, Schema>,
    required: Vec<String>,
    nullable: Vec<String>,
}

impl From<WrittenObject> for Object {
    fn from(written: WrittenObject) -> Self {
        let mut by_name = BTreeMap::<String, Field>::new();
        written
            .properties
            .into_iter()
            .for_each(|(name, schema)| by_name.entry(name).or_default().schema = Some(schema));
        written.required.into_iter().for_each(|name| by_name.entry(name).or_default().required = true);
        written.nullable.into_iter().for_each(|name| by_name.entry(name).or_default().nullable = true);
        let mut fields: Vec<_> = by_name.into_iter().map(|(name, field)| Field { name, ..field }).collect();
        fields.sort_by(|left, right| key_order(left.name.as_bytes(), right.name.as_bytes()));
        Self { fields }
    }
}

#[derive(Deserialize)]
pub(super) struct Record {
    pub key: KeyRule,
    pub record: Box<Schema>,
}

/// Which record keys a collection takes.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) enum KeyRule {
    Any,
    Tid,
    Nsid,
    Literal(RecordKey),
}

impl KeyRule {
    pub fn allows(&self, rkey: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Tid => rkey.parse::<Tid>().is_ok(),
            Self::Nsid => Nsid::check(rkey).is_ok(),
            Self::Literal(literal) => rkey == literal.as_str(),
        }
    }
}

impl TryFrom<String> for KeyRule {
    type Error = String;

    fn try_from(rule: String) -> Result<Self, String> {
        match rule.as_str() {
            "any" => Some(Self::Any),
            "tid" => Some(Self::Tid),
            "nsid" => Some(Self::Nsid),
            _ => rule.strip_prefix("literal:").and_then(|literal| literal.parse().ok()).map(Self::Literal),
        }
        .ok_or_else(|| format!("`key` is `{rule}`, and must be `any`, `tid`, `nsid` or `literal:<record key>`"))
    }
}

impl fmt::Display for KeyRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("a record key"),
            Self::Tid => f.write_str("a TID"),
            Self::Nsid => f.write_str("an NSID"),
            Self::Literal(literal) => write!(f, "\"{literal}\""),
        }
    }
}
