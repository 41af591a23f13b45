//! Patches to a thread.

use bytes::Bytes;
use codec::AtUri;

use super::{
    Read,
    json::Node,
    local::{Local, Post},
};

/// Each level that is opened is scanned once more.
const DEPTH_MAX: usize = 16;
/// The lexicon's default.
const PARENT_HEIGHT: usize = 80;

/// Puts each local reply under its parent. Tells whether there was any, or gives `None` if the thread is malformed.
pub(super) fn add_replies<'a>(thread: &mut Node<'a>, local: &'a Local) -> Option<bool> {
    let uri = thread.text(&["post", "uri"])?;
    let root = thread.text(&["post", "record", "reply", "root", "uri"]);
    let in_thread = |post: &&Post| post.root().is_some_and(|its| its == uri || Some(its) == root.as_deref());
    let mut unplaced = local.posts.iter().filter(|post| post.uri != uri).filter(in_thread).collect();
    Some(place(thread, &mut unplaced, DEPTH_MAX))
}

fn place<'a>(node: &mut Node<'a>, unplaced: &mut Vec<&'a Post>, depth: usize) -> bool {
    if unplaced.is_empty() || depth == 0 {
        return false;
    }
    // A blocked or deleted post has no view, and takes no replies.
    let Some(uri) = node.text(&["post", "uri"]) else { return false };
    let mut changed = false;
    for post in unplaced.extract_if(.., |post| post.parent() == Some(&uri)) {
        let replies = node.fields().map(|fields| fields.entry("replies").or_insert(Node::Array(Vec::new())));
        let Some(replies) = replies.and_then(Node::items) else { continue };
        if replies.iter_mut().all(|reply| reply.text(&["post", "uri"]).as_ref() != Some(&post.uri)) {
            replies.insert(0, node_of(post));
            changed = true;
        }
    }
    for reply in node.get("replies").and_then(Node::items).into_iter().flatten() {
        changed |= place(reply, unplaced, depth - 1);
    }
    changed
}

/// The thread of a local post, if `refusal` says that the AppView has not found it.
pub(super) async fn serve_unindexed(read: &Read<'_>, refusal: &[u8], local: &Local) -> Option<Vec<u8>> {
    Node::object(refusal)?.text(&["error"]).filter(|error| error == "NotFound")?;
    let asked = read.param("uri")?.parse::<AtUri>().ok().filter(|uri| read.is_own(uri.authority().as_str()))?;
    let find = |uri: &str| local.posts.iter().find(|post| post.uri == uri);
    let post = find(AtUri::new(&local.did, asked.collection()?, asked.rkey()?).as_str())?;

    let height = read.param("parentHeight").and_then(|height| height.parse().ok()).unwrap_or(PARENT_HEIGHT);
    let line = std::iter::successors(Some(post), |post| find(post.parent()?));
    let line: Vec<_> = line.take(local.posts.len().min(height.saturating_add(1))).collect();
    let indexed_parents = match line.last()?.parent().zip(height.checked_sub(line.len())) {
        Some((parent, height)) => ask_for_parents(read, parent, height).await,
        None => None,
    };
    let mut above = indexed_parents.as_deref().and_then(|json| Node::object(json)?.fields()?.remove("thread"));
    for post in line.into_iter().rev() {
        let mut node = node_of(post);
        node.fields()?.extend(above.map(|parent| ("parent", parent)));
        above = Some(node);
    }
    let mut thread = above?;
    add_replies(&mut thread, local)?;
    Node::from_fields([("thread", thread)]).to_vec(0)
}

/// The thread above an unindexed reply. If the AppView fails here, the reply is shown without it.
async fn ask_for_parents(read: &Read<'_>, parent: &str, height: usize) -> Option<Bytes> {
    let params = [("uri", parent), ("depth", "0"), ("parentHeight", &height.to_string())];
    let (status, body) = read.ask(read.view.nsid(), &params).await?;
    status.is_success().then_some(body)
}

fn node_of(post: &Post) -> Node<'_> {
    Node::from_fields([
        ("$type", Node::Text("app.bsky.feed.defs#threadViewPost")),
        ("post", Node::Unopened(&post.view)),
    ])
}
