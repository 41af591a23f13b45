//! One scope and its text form, `resource[:positional][?name=value&…]`.

use std::fmt;

use codec::{Did, Nsid};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::RepoAction;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'*').remove(b':').remove(b'/').remove(b'+');

/// In a list of collections or methods, or as an audience, `*` stands for any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Says who the user is, and allows nothing else.
    Atproto,
    Generic,
    Chat,
    Email,
    Repo {
        collections: Vec<String>,
        actions: Vec<RepoAction>,
    },
    Rpc {
        methods: Vec<String>,
        audience: String,
    },
    Blob {
        accept: Vec<String>,
    },
    Account {
        attribute: AccountAttribute,
        manage: bool,
    },
    Handle,
    Identity,
    /// A permission set. It allows nothing until it is expanded.
    Include {
        set: Nsid,
        audience: Option<String>,
    },
}

crate::words! {
    #[derive(PartialOrd, Ord)]
    pub enum AccountAttribute { Email = "email", Repo = "repo", Status = "status" }
}

impl Scope {
    /// The scopes without parameters.
    pub const FIXED: [(&str, Self); 4] = [
        ("atproto", Self::Atproto),
        ("transition:generic", Self::Generic),
        ("transition:chat.bsky", Self::Chat),
        ("transition:email", Self::Email),
    ];

    /// `None` for an unknown resource, parameter or value: half understood, a scope might grant more than was meant.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((_, scope)) = Self::FIXED.into_iter().find(|(name, _)| *name == text) {
            return Some(scope);
        }
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return None;
        }
        let (head, query) = text.split_once('?').unwrap_or((text, ""));
        let (resource, positional) = match head.split_once(':') {
            Some((resource, value)) => (resource, Some(decode(value)?)),
            None => (head, None),
        };
        let mut parameters = Parameters { positional, named: Vec::new() };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=')?;
            parameters.named.push((name, decode(value)?));
        }
        let scope = match resource {
            "repo" => Self::repo(parameters.main("collection")?, parameters.all("action")),
            "rpc" => Self::rpc(parameters.main("lxm")?, only(parameters.all("aud"))?),
            "blob" => Self::blob(parameters.main("accept")?),
            "account" => Self::account(&only(parameters.main("attr")?)?, &parameters.all("action")),
            "identity" => match only(parameters.main("attr")?)?.as_str() {
                "handle" => Some(Self::Handle),
                "*" => Some(Self::Identity),
                _ => None,
            },
            "include" => Self::include(&only(parameters.main("nsid")?)?, parameters.all("aud")),
            _ => None,
        };
        scope.filter(|_| parameters.named.is_empty())
    }

    /// No `actions` means all of them.
    pub fn repo(collections: Vec<String>, actions: Vec<String>) -> Option<Self> {
        let named = |action: &RepoAction| actions.is_empty() || actions.iter().any(|name| name == action.as_str());
        let known = |name: &String| RepoAction::ALL.iter().any(|action| action.as_str() == name);
        let scope = Self::Repo {
            collections: nsids(collections)?,
            actions: RepoAction::ALL.into_iter().filter(named).collect(),
        };
        actions.iter().all(known).then_some(scope)
    }

    pub fn rpc(methods: Vec<String>, audience: String) -> Option<Self> {
        let methods = nsids(methods)?;
        let bounded = if audience == "*" { methods != ["*"] } else { is_service(&audience) };
        bounded.then_some(Self::Rpc { methods, audience })
    }

    fn blob(accept: Vec<String>) -> Option<Self> {
        let is_name =
            |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_graphic() && !b"*/".contains(&b));
        let is_glob = |glob: &String| match glob.split_once('/') {
            Some(("*", subtype)) => subtype == "*",
            Some((kind, subtype)) => is_name(kind) && (subtype == "*" || is_name(subtype)),
            None => false,
        };
        let globs = accept.iter().map(|glob| glob.to_ascii_lowercase()).collect();
        accept.iter().all(is_glob).then(|| Self::Blob { accept: tidy(globs, "*/*") })
    }

    fn account(attribute: &str, actions: &[String]) -> Option<Self> {
        let attribute = AccountAttribute::from_word(attribute)?;
        let scope = Self::Account { attribute, manage: actions.iter().any(|action| action == "manage") };
        actions.iter().all(|action| action == "read" || action == "manage").then_some(scope)
    }

    fn include(set: &str, audiences: Vec<String>) -> Option<Self> {
        let audience = if audiences.is_empty() { None } else { Some(only(audiences).filter(|aud| is_service(aud))?) };
        Some(Self::Include { set: set.parse().ok()?, audience })
    }
}

/// The shortest form, which parses back to the same scope.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Repo { collections, actions } => {
                let listed = actions.iter().filter(|_| actions[..] != RepoAction::ALL);
                write(f, "repo", ("collection", collections), listed.map(|action| ("action", action.as_str())))
            }
            Self::Rpc { methods, audience } => write(f, "rpc", ("lxm", methods), [("aud", audience.as_str())]),
            Self::Blob { accept } => write(f, "blob", ("accept", accept), []),
            Self::Account { attribute, manage } => {
                write(f, "account", ("attr", &[attribute.as_str()]), manage.then_some(("action", "manage")))
            }
            Self::Handle => f.write_str("identity:handle"),
            Self::Identity => f.write_str("identity:*"),
            Self::Include { set, audience } => {
                write(f, "include", ("nsid", &[set]), audience.as_deref().map(|audience| ("aud", audience)))
            }
            fixed => Self::FIXED.iter().filter(|(_, scope)| scope == fixed).try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}

fn write<'a>(
    f: &mut fmt::Formatter<'_>,
    resource: &str,
    (main, values): (&'a str, &'a [impl AsRef<str>]),
    others: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> fmt::Result {
    f.write_str(resource)?;
    if let [value] = values {
        write!(f, ":{}", utf8_percent_encode(value.as_ref(), ESCAPED))?;
    }
    let listed = values.iter().filter(|_| values.len() > 1).map(|value| (main, value.as_ref()));
    for (index, (name, value)) in listed.chain(others).enumerate() {
        write!(f, "{}{name}={}", if index == 0 { '?' } else { '&' }, utf8_percent_encode(value, ESCAPED))?;
    }
    Ok(())
}

/// Reading a parameter removes it, so that what remains is unknown.
struct Parameters<'a> {
    positional: Option<String>,
    named: Vec<(&'a str, String)>,
}

impl Parameters<'_> {
    fn all(&mut self, name: &str) -> Vec<String> {
        self.named.extract_if(.., |(key, _)| *key == name).map(|(_, value)| value).collect()
    }

    /// The required parameter, given by position or by name but not both.
    fn main(&mut self, name: &str) -> Option<Vec<String>> {
        match (self.positional.take(), self.all(name)) {
            (Some(value), named) => named.is_empty().then(|| vec![value]),
            (None, named) => (!named.is_empty()).then_some(named),
        }
    }
}

fn decode(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(String::from)
}

fn only(values: Vec<String>) -> Option<String> {
    <[String; 1]>::try_from(values).ok().map(|[value]| value)
}

fn nsids(names: Vec<String>) -> Option<Vec<String>> {
    let valid = !names.is_empty() && names.iter().all(|name| name == "*" || Nsid::check(name).is_ok());
    valid.then(|| tidy(names, "*"))
}

fn tidy(mut values: Vec<String>, wildcard: &str) -> Vec<String> {
    if values.iter().any(|value| value == wildcard) {
        return vec![wildcard.into()];
    }
    values.sort();
    values.dedup();
    values
}

/// A DID and the name of one of its services: `did:web:api.example.com#appview`.
fn is_service(audience: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#');
    audience.split_once('#').is_some_and(|(did, name)| Did::check(did).is_ok() && is_name(name))
}
