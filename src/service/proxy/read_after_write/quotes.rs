//! The records that new posts quote, which only the AppView can show.

use std::{collections::BTreeMap, time::Duration};

use codec::AtUri;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Read;
use crate::base::runtime;

/// The page is ready, so it does not wait long for these.
const QUOTE_WAIT_MAX: Duration = Duration::from_secs(3);

/// For each collection: the method that shows a record, its parameter, where its reply has the view, and its type.
const SOURCES: [[&str; 5]; 4] = [
    ["app.bsky.feed.post", "app.bsky.feed.getPosts", "uris", "/posts/0", RECORD_VIEW],
    ["app.bsky.feed.generator", "app.bsky.feed.getFeedGenerator", "feed", "/view", "app.bsky.feed.defs#generatorView"],
    ["app.bsky.graph.list", "app.bsky.graph.getList", "list", "/list", "app.bsky.graph.defs#listView"],
    [
        "app.bsky.graph.starterpack",
        "app.bsky.graph.getStarterPack",
        "starterPack",
        "/starterPack",
        "app.bsky.graph.defs#starterPackViewBasic",
    ],
];
const RECORD_VIEW: &str = "app.bsky.embed.record#viewRecord";

/// Views by the URI of their record. One that the AppView failed to give is absent, as it must not look deleted.
pub(super) type Quotes = BTreeMap<String, Value>;

/// The URI of the record that `post` quotes.
pub(super) fn quoted_by(post: &Value) -> Option<&str> {
    let record = &post["embed"]["record"];
    record["uri"].as_str().or(record["record"]["uri"].as_str())
}

pub(super) async fn fetch(read: &Read<'_>, uris: impl Iterator<Item = &str>) -> Quotes {
    let views = uris.map(|uri| async move {
        let view = runtime::timeout(QUOTE_WAIT_MAX, ask(read, uri)).await.ok()??;
        Some((uri.to_owned(), view))
    });
    join_all(views).await.into_iter().flatten().collect()
}

async fn ask(read: &Read<'_>, uri: &str) -> Option<Value> {
    let not_found = || json!({ "$type": "app.bsky.embed.record#viewNotFound", "uri": uri, "notFound": true });
    let parsed: AtUri = uri.parse().ok()?;
    let collection = parsed.collection()?;
    let &[_, method, param, pointer, kind] = SOURCES.iter().find(|source| source[0] == collection.as_str())?;
    let (status, body) = read.ask(method, &[(param, uri)]).await?;
    if !status.is_success() {
        // That is how the AppView says that it has no such feed, list or starter pack.
        return (status == http::StatusCode::BAD_REQUEST).then(not_found);
    }
    let mut reply: Value = serde_json::from_slice(&body).ok()?;
    let view = reply.pointer_mut(pointer).map(Value::take).and_then(|view| embedded(view, kind));
    Some(view.unwrap_or_else(not_found))
}

/// A `postView` as a quote shows it.
pub(super) fn of_post(view: Value) -> Option<Value> {
    embedded(view, RECORD_VIEW)
}

fn embedded(mut view: Value, kind: &str) -> Option<Value> {
    let fields = view.as_object_mut()?;
    if kind == RECORD_VIEW {
        let record = fields.remove("record")?;
        let embed = fields.remove("embed");
        fields.insert("value".into(), record);
        fields.extend(embed.map(|embed| ("embeds".into(), json!([embed]))));
    }
    fields.insert("$type".into(), kind.into());
    Some(view)
}
