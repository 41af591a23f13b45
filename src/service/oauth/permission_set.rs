//! Permission sets: Lexicons that an `include:` scope names, and that stand for several scopes.

use codec::Nsid;
use futures_util::future::try_join_all;
use protocol::scope::Scope;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    base::error::{OauthCode, Result},
    resolve::{self, lexicon::LexiconResolver},
};

const SETS_MAX: usize = 16;
const EXPANDED_MAX_BYTES: usize = 64 * 1024;

/// A set, as one `include:` scope invokes it.
pub struct PermissionSet {
    pub title: Option<String>,
    pub detail: Option<String>,
    pub scopes: Vec<Scope>,
}

#[derive(Deserialize)]
struct Document {
    defs: Definitions,
}

#[derive(Deserialize)]
struct Definitions {
    main: Main,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Main {
    #[serde(rename = "permission-set")]
    Set { title: Option<String>, detail: Option<String>, permissions: Vec<Value> },
}

/// An entry with a field that we do not know is skipped, since that field may have narrowed it.
#[derive(Deserialize)]
#[serde(tag = "resource", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
enum SetEntry {
    Repo { collection: Vec<String>, action: Option<Vec<String>> },
    Rpc { lxm: Vec<String>, aud: Option<String>, inherit_aud: Option<bool> },
}

impl PermissionSet {
    pub async fn resolve(lexicons: &'static LexiconResolver, name: &Nsid, audience: Option<&str>) -> Result<Self> {
        let refuse =
            |why: &str| OauthCode::InvalidScope.because(format!("The permission set {name} cannot be used: {why}"));
        let json = resolve::lexicon::schema(lexicons, name).await.map_err(|error| refuse(error.message()))?;
        let document: Document = serde_json::from_slice(&json).map_err(|_| refuse("it is another kind of Lexicon"))?;
        let Main::Set { title, detail, permissions } = document.defs.main;
        let scopes = permissions.into_iter().filter_map(|entry| scope_of(entry, name, audience)).collect();
        Ok(Self { title, detail, scopes })
    }
}

fn scope_of(mut entry: Value, set: &Nsid, inherited: Option<&str>) -> Option<Scope> {
    entry.as_object_mut()?.remove("type").filter(|kind| kind == "permission")?;
    // A set speaks only for its own namespace.
    let own = |names: Vec<String>| {
        let is_own = |name: &String| name.strip_prefix(set.authority()).is_some_and(|rest| rest.starts_with('.'));
        names.iter().all(is_own).then_some(names)
    };
    match serde_json::from_value(entry).ok()? {
        SetEntry::Repo { action: Some(actions), .. } if actions.is_empty() => None,
        SetEntry::Repo { collection, action } => Scope::repo(own(collection)?, action.unwrap_or_default()),
        SetEntry::Rpc { lxm, aud: None, inherit_aud: Some(true) } => Scope::rpc(own(lxm)?, inherited?.into()),
        SetEntry::Rpc { lxm, aud: Some(aud), inherit_aud: None | Some(false) } if aud == "*" => {
            Scope::rpc(own(lxm)?, aud)
        }
        SetEntry::Rpc { .. } => None,
    }
}

/// Replaces each `include:` in a list of scopes. The others stay as the client spelt them.
pub async fn expand(lexicons: &'static LexiconResolver, scope: &str) -> Result<String> {
    let parsed: Vec<_> = scope.split(' ').map(|text| (text, Scope::parse(text))).collect();
    if parsed.iter().filter(|(_, scope)| matches!(scope, Some(Scope::Include { .. }))).count() > SETS_MAX {
        return Err(
            OauthCode::InvalidScope.because(format!("A request may include at most {SETS_MAX} permission sets"))
        );
    }
    let parts = parsed.iter().map(async |(text, scope)| -> Result<Vec<String>> {
        let Some(Scope::Include { set, audience }) = scope else { return Ok(vec![text.to_string()]) };
        let set = Box::pin(PermissionSet::resolve(lexicons, set, audience.as_deref())).await?;
        Ok(set.scopes.iter().map(Scope::to_string).collect())
    });
    let expanded = try_join_all(parts).await?.concat().join(" ");
    if expanded.len() > EXPANDED_MAX_BYTES {
        return Err(
            OauthCode::InvalidScope.because(format!("The scopes expand to more than {EXPANDED_MAX_BYTES} bytes"))
        );
    }
    Ok(expanded)
}
