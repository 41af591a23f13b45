//! Patches to a page of a feed. Each tells whether it changed anything, or gives `None` if the page is malformed.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    Read,
    json::{self, Node},
    local::{Local, Post},
};

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow)]
    post: Shown<'a>,
    reason: Option<Reason>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'a> {
    #[serde(borrow, default)]
    uri: Cow<'a, str>,
    indexed_at: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reason {
    indexed_at: Option<Timestamp>,
}

impl Item<'_> {
    /// What the feed is ordered by: a repost's own time, or the post's. A pinned post stands outside the order.
    fn time(&self) -> Option<Timestamp> {
        match &self.reason {
            Some(reason) => reason.indexed_at,
            None => Some(self.post.indexed_at.unwrap_or_default()),
        }
    }
}

/// Puts each of `posts`, oldest first, at its time, unless that is on another page or the post is there already.
pub(super) fn add_posts<'a>(
    read: &Read,
    feed: &mut Vec<Node<'a>>,
    posts: impl Iterator<Item = &'a Post>,
) -> Option<bool> {
    let items: Vec<Item> = feed.iter().map(Node::read).collect::<Option<_>>()?;
    let mut times: Vec<_> = items.iter().map(Item::time).collect();
    let top = times.iter().find_map(|time| *time);
    let bottom = times.iter().rev().find_map(|time| *time);
    let is_first_page = read.param("cursor").is_none();
    let belongs = |post: &&Post| {
        (is_first_page || top.is_some_and(|top| post.written < top))
            && bottom.is_none_or(|bottom| post.written >= bottom)
            && items.iter().all(|item| item.post.uri != post.uri)
    };
    for post in posts.filter(belongs) {
        let older = times.iter().position(|time| time.is_some_and(|time| time <= post.written));
        let index = older.unwrap_or(times.len());
        times.insert(index, Some(post.written));
        feed.insert(index, Node::from_fields([("post", Node::Unopened(&post.view))]));
    }
    Some(feed.len() > items.len())
}

/// Adds posts and the edited profile to an author's feed, if the author is the account itself.
pub(super) fn patch_own<'a>(read: &Read, feed: &mut Vec<Node<'a>>, local: &'a Local) -> Option<bool> {
    let author = match feed.first() {
        Some(first) => {
            let mut first: Node = first.read()?;
            first.text(&["reason", "by", "did"]).or_else(|| first.text(&["post", "author", "did"]))?
        }
        None => read.param("actor")?,
    };
    if !read.is_own(&author) {
        return Some(false);
    }
    let filter = read.param("filter").unwrap_or_default();
    let added = add_posts(read, feed, local.posts.iter().filter(|post| passes(post, &filter, local)))?;
    Some((local.edited_profile.is_some() && update_authors(feed, local)?) || added)
}

pub(super) fn update_authors<'a>(feed: &mut [Node<'a>], local: &'a Local) -> Option<bool> {
    json::any_changed(feed, |item| local.update_author(item.get("post")?.get("author")?))
}

/// Whether `post` belongs on the tab of a profile that `filter` selects.
fn passes(post: &Post, filter: &str, local: &Local) -> bool {
    let embed = &post.record["embed"];
    let embeds = |kind: &str| embed["$type"] == kind || embed["media"]["$type"] == kind;
    match filter {
        "posts_no_replies" => post.root().is_none(),
        "posts_and_author_threads" => post.root().is_none_or(|root| root.split('/').nth(2) == Some(local.did.as_str())),
        "posts_with_media" => embeds("app.bsky.embed.images"),
        "posts_with_video" => embeds("app.bsky.embed.video"),
        _ => true,
    }
}
