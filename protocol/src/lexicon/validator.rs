//! Walks a schema and a record's bytes together. A valid record costs no allocation.

use std::fmt::{self, Debug, Display};

use codec::{
    blob::BlobRef,
    cbor::{self, Item, Reader, key_order},
};
use unicode_segmentation::UnicodeSegmentation;

use super::{
    catalog::Scope,
    schema::{Field, Integer, Object, Schema, Text},
};

/// Checks `record`, which is canonical and within the depth limit, as all that the codec encodes is.
pub(super) fn check(scope: Scope<'_>, schema: &Schema, record: &[u8]) -> Checked {
    Validator { scope, reader: Reader::new(record) }.value(schema)
}

type Checked = Result<(), Box<Fault>>;

/// The first thing wrong with a record: `record.langs[0] must be a string`.
pub(super) struct Fault {
    path: String,
    problem: String,
}

impl Fault {
    #[cold]
    fn new(problem: impl Display) -> Box<Self> {
        Box::new(Self { path: String::new(), problem: problem.to_string() })
    }

    #[cold]
    fn under(mut self: Box<Self>, step: impl Display) -> Box<Self> {
        self.path.insert_str(0, &step.to_string());
        self
    }
}

impl From<cbor::Error> for Box<Fault> {
    fn from(error: cbor::Error) -> Self {
        Fault::new(format_args!("cannot be read: {error}"))
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "record{} {}", self.path, self.problem)
    }
}

/// Gives a fault that says `must …` unless the condition holds.
macro_rules! must {
    ($holds:expr, $($rule:tt)+) => {
        if $holds { Ok(()) } else { Err(Fault::new(format_args!("must {}", format_args!($($rule)+)))) }
    };
}

struct Validator<'s, 'r> {
    scope: Scope<'s>,
    reader: Reader<'r>,
}

impl<'r> Validator<'_, 'r> {
    /// Reads one whole value.
    fn value(&mut self, schema: &Schema) -> Checked {
        let start = self.reader;
        match (schema, self.reader.item()?) {
            (Schema::Null, Item::Null) | (Schema::CidLink, Item::Link(_)) => Ok(()),
            (Schema::Boolean { r#const }, Item::Bool(value)) => one_of(&value, r#const.as_ref(), None),
            (Schema::Integer(rules), Item::Int(number)) => integer(rules, number),
            (Schema::String(rules), Item::Text(text)) => string(rules, text),
            (Schema::Bytes { min_length, max_length }, Item::Bytes(bytes)) => {
                count(bytes.len(), *min_length, *max_length, "bytes")
            }
            (Schema::Array { items, min_length, max_length }, Item::Array(len)) => {
                count(len, *min_length, *max_length, "items")?;
                (0..len).try_for_each(|index| self.value(items).map_err(|fault| fault.under(format_args!("[{index}]"))))
            }
            (Schema::Object(object), Item::Map(entries)) => self.object(object, entries),
            (Schema::Record(record), _) => self.rewind(start).value(&record.record),
            (Schema::Ref { r#ref }, _) => self.rewind(start).named(r#ref),
            (Schema::Union { refs, closed }, Item::Map(_)) => self.rewind(start).union(refs, *closed),
            (Schema::Blob { accept, max_size }, Item::Map(_)) => {
                blob(BlobRef::read(start), accept.as_deref(), *max_size)?;
                self.rewind(start).skip()
            }
            (Schema::Unknown, Item::Map(_)) => {
                must!(type_of(start) != Some("blob"), "be an object, not a blob")?;
                self.rewind(start).skip()
            }
            _ => Err(Fault::new(format_args!("must be {}", kind(schema)))),
        }
    }

    /// Both the entries and the fields are in key order, so one pass over each pairs them.
    fn object(&mut self, object: &Object, entries: usize) -> Checked {
        let mut fields = object.fields.iter().peekable();
        let absent = |field: &Field| must!(!field.required, "have the property \"{}\"", field.name);
        for _ in 0..entries {
            let key = self.reader.text_bytes()?;
            while let Some(passed) = fields.next_if(|field| key_order(field.name.as_bytes(), key).is_lt()) {
                absent(passed)?;
            }
            match fields.next_if(|field| field.name.as_bytes() == key) {
                Some(Field { nullable: true, .. }) if self.reader.null() => {}
                Some(Field { name, schema: Some(schema), .. }) => {
                    self.value(schema).map_err(|fault| fault.under(format_args!(".{name}")))?;
                }
                _ => self.skip()?,
            }
        }
        fields.try_for_each(absent)
    }

    fn named(&mut self, name: &str) -> Checked {
        match self.scope.get(name) {
            Some(Schema::Token) => must!(self.reader.item()? == Item::Text(name), "be \"{name}\""),
            Some(schema) => self.value(schema),
            None => Err(Fault::new(format_args!("cannot be checked, as the lexicon {name} is unknown"))),
        }
    }

    fn union(&mut self, members: &[Box<str>], closed: bool) -> Checked {
        let name = type_of(self.reader).ok_or_else(|| Fault::new("must have the property \"$type\""))?;
        if members.iter().any(|member| **member == *name) {
            return self.named(name);
        }
        must!(!closed, "have a $type that is one of {members:?}")?;
        self.skip()
    }

    fn rewind(&mut self, to: Reader<'r>) -> &mut Self {
        self.reader = to;
        self
    }

    fn skip(&mut self) -> Checked {
        Ok(self.reader.skip().map(drop)?)
    }
}

fn type_of(object: Reader<'_>) -> Option<&str> {
    object.field("$type")?.text().ok()
}

fn integer(rules: &Integer, number: i64) -> Checked {
    rules.minimum.map_or(Ok(()), |least| must!(number >= least, "be at least {least}"))?;
    rules.maximum.map_or(Ok(()), |most| must!(number <= most, "be at most {most}"))?;
    one_of(&number, rules.r#const.as_ref(), rules.r#enum.as_deref())
}

fn string(rules: &Text, text: &str) -> Checked {
    count(text.len(), rules.min_length, rules.max_length, "bytes")?;
    // A grapheme takes at least a byte, so most text is short enough without counting.
    if rules.min_graphemes.is_some() || rules.max_graphemes.is_some_and(|most| text.len() > most) {
        let enough = rules.max_graphemes.max(rules.min_graphemes).unwrap_or(0).saturating_add(1);
        count(text.graphemes(true).take(enough).count(), rules.min_graphemes, rules.max_graphemes, "graphemes")?;
    }
    rules.format.map_or(Ok(()), |format| must!(format.allows(text), "be {format}"))?;
    one_of(text, rules.r#const.as_ref(), rules.r#enum.as_deref())
}

fn blob(blob: Option<BlobRef<'_>>, accept: Option<&[Box<str>]>, max_size: Option<u64>) -> Checked {
    let Some(BlobRef { mime_type, size: Some(size), .. }) = blob else { return Err(Fault::new("must be a blob")) };
    let fits = |pattern: &str| match pattern.strip_suffix('*') {
        Some(prefix) => prefix == "*/" || mime_type.starts_with(prefix),
        None => mime_type == pattern,
    };
    max_size.map_or(Ok(()), |most| must!(size <= most, "be a blob of at most {most} bytes, and has {size}"))?;
    accept.map_or(Ok(()), |types| must!(types.iter().any(|pattern| fits(pattern)), "be a blob of a type in {types:?}"))
}

fn count(found: usize, least: Option<usize>, most: Option<usize>, units: &str) -> Checked {
    least.map_or(Ok(()), |least| must!(found >= least, "have at least {least} {units}"))?;
    most.map_or(Ok(()), |most| must!(found <= most, "have at most {most} {units}"))
}

fn one_of<V: ?Sized, T: PartialEq<V> + Debug>(value: &V, only: Option<&T>, choices: Option<&[T]>) -> Checked {
    only.map_or(Ok(()), |only| must!(only == value, "be {only:?}"))?;
    choices.map_or(Ok(()), |choices| must!(choices.iter().any(|choice| choice == value), "be one of {choices:?}"))
}

fn kind(schema: &Schema) -> &'static str {
    match schema {
        Schema::Null => "null",
        Schema::Boolean { .. } => "a boolean",
        Schema::Integer(_) => "an integer",
        Schema::String(_) | Schema::Token => "a string",
        Schema::Bytes { .. } => "bytes",
        Schema::CidLink => "a link",
        Schema::Blob { .. } => "a blob",
        Schema::Array { .. } => "an array",
        Schema::Object(_) | Schema::Record(_) | Schema::Union { .. } | Schema::Unknown | Schema::Ref { .. } => {
            "an object"
        }
        Schema::Interface => "absent, as its lexicon describes no data",
    }
}
