//! Requests that differ from an ordinary one in a single way.

use rand::{RngExt, rngs::StdRng};

use super::Case;
use crate::harness::*;

const CALLERS: [&str; 9] = ["nobody", "alice", "app", "idle", "banned", "refresh", "garbage", "admin", "impostor"];

#[derive(Clone)]
pub enum Change {
    Remove,
    Set(Value),
    Append(String),
    Repeat,
    Capitals,
    Quote,
}

impl Change {
    pub fn apply(&self, input: &mut Value, pointer: &str) {
        let value = input.pointer_mut(pointer).unwrap();
        *value = match self {
            Self::Remove => {
                let (parent, name) = pointer.rsplit_once('/').unwrap();
                return drop(input.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(name));
            }
            Self::Set(other) => other.clone(),
            Self::Append(more) => json!(plain(value) + more),
            Self::Repeat => json!([value, value]),
            Self::Capitals => json!(plain(value).to_uppercase()),
            Self::Quote => json!(value.to_string()),
        };
    }
}

/// A value as a query string has it.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Each has a name, such as `as admin` or `/limit negative`.
pub fn variations(case: &Case, random: &mut StdRng) -> Vec<(String, Case)> {
    let mut all = vec![("wrong verb".to_owned(), Case { is_query: !case.is_query, ..case.clone() })];
    if case.input.is_object() {
        let mut extended = case.clone();
        extended.input["unheardOf"] = json!(random.random::<u32>());
        all.push(("extra field".into(), extended));
        for (pointer, value) in fields("", &case.input) {
            let vary = |(name, change)| {
                (format!("{pointer} {name}"), Case { change: Some((pointer.clone(), change)), ..case.clone() })
            };
            all.extend(changes(value, case.is_query, random).into_iter().map(vary));
        }
    }
    if !case.is_query && case.input.is_object() {
        all.push(("as text".into(), Case { content_type: "text/plain", ..case.clone() }));
        all.push(("no body".into(), Case { input: Value::Null, ..case.clone() }));
    } else if !case.is_query && case.input.is_null() {
        all.push(("needless body".into(), Case { input: json!({}), ..case.clone() }));
    }
    let others = CALLERS.into_iter().filter(|caller| *caller != case.caller);
    all.extend(others.map(|caller| (format!("as {caller}"), Case { caller: caller.into(), ..case.clone() })));
    all
}

/// Every member of an object in `value`, at any depth, with its JSON pointer.
fn fields<'a>(pointer: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    let members = value.as_object().into_iter().flatten().flat_map(|(name, member)| {
        let pointer = format!("{pointer}/{name}");
        let below = fields(&pointer, member);
        [(pointer, member)].into_iter().chain(below)
    });
    members.chain(value.get(0).into_iter().flat_map(|first| fields(&format!("{pointer}/0"), first))).collect()
}

fn changes(value: &Value, in_query: bool, random: &mut StdRng) -> Vec<(&'static str, Change)> {
    let (set, number) = (Change::Set, random.random_range(2..1000));
    let mut changes = vec![("missing", Change::Remove), ("empty", set(json!(""))), ("repeated", Change::Repeat)];
    if !in_query {
        changes.push(("null", set(Value::Null)));
    }
    changes.extend(match value {
        Value::String(_) => vec![
            ("numeric", set(json!(number))),
            ("capitals", Change::Capitals),
            ("padded", Change::Append(" ".into())),
            ("huge", Change::Append("a".repeat(3000 + number))),
        ],
        Value::Number(_) => vec![
            ("zero", set(json!(0))),
            ("negative", set(json!(-(number as i64)))),
            ("huge", set(json!(number << 40))),
            ("fraction", set(json!(number as f64 + 0.5))),
            ("text", if in_query { set(json!("ten")) } else { Change::Quote }),
        ],
        Value::Bool(_) => vec![("numeric", set(json!(1))), ("capitals", Change::Capitals)],
        Value::Array(_) => vec![("none", set(json!([]))), ("numeric", set(json!([number])))],
        _ => vec![("bare", set(json!({})))],
    });
    if value == "{alice}" || value == "{bob}" {
        let subjects = [("unknown", "{stranger}"), ("deactivated", "{idle}"), ("taken down", "{banned}")];
        changes.extend(subjects.map(|(name, subject)| (name, set(json!(subject)))));
        changes.push(("handle", set(json!("alice.test"))));
    }
    changes
}
