//! What an account has written that the AppView has not seen.

use std::collections::BTreeSet;

use codec::{Did, Tid};
use jiff::Timestamp;
use serde_json::{Value, value::RawValue};

use super::{
    Read,
    json::Node,
    quotes,
    views::{Profile, Views},
};
use crate::{
    base::error::{Error, Result},
    store::repo::recent::{self, PROFILE_PATH, Record},
};

pub(super) struct Local {
    pub did: Did,
    /// Oldest first.
    pub posts: Vec<Post>,
    pub edited_profile: Option<Profile>,
    oldest: Timestamp,
}

pub(super) struct Post {
    pub uri: String,
    pub written: Timestamp,
    pub record: Value,
    /// An `app.bsky.feed.defs#postView`.
    pub view: Box<RawValue>,
}

impl Local {
    /// `None` if there is nothing after `indexed`, or if that is no revision of this repository's time here.
    pub async fn since(read: &Read<'_>, indexed: Tid) -> Result<Option<Self>> {
        let Read { proxy, account, .. } = *read;
        let records = recent::posts_and_profile(proxy.reads, account.id, indexed).await?;
        let Some(oldest) = records.iter().map(|record| record.rev).filter(|&rev| rev > indexed).min() else {
            return Ok(None);
        };
        let views = Views { config: proxy.config, account };
        let (profile, mut posts): (Vec<_>, Vec<_>) =
            records.into_iter().partition(|record| record.path == PROFILE_PATH);
        posts.sort_unstable_by(|a, b| (a.rev, &a.path).cmp(&(b.rev, &b.path)));
        let edited = profile.iter().any(|record| record.rev > indexed);
        let profile = views.profile(&profile.first().map(value_of).transpose()?.unwrap_or_default());
        let uri_of = |stored: &Record| format!("at://{}/{}", account.did, stored.path);
        let records = posts.iter().map(value_of).collect::<Result<Vec<_>>>()?;
        let mut quoted: BTreeSet<_> = records.iter().filter_map(quotes::quoted_by).collect();
        // The AppView has yet to see the account's new posts, so a quote of one is filled in from here.
        quoted.retain(|&uri| read.view.shows_new_posts() && posts.iter().all(|stored| uri_of(stored) != uri));
        let mut quotes = quotes::fetch(read, quoted.into_iter()).await;
        let post = |(stored, record): (&Record, Value)| {
            let uri = uri_of(stored);
            let written = time_of(stored.rev);
            let shown = views.post(&uri, stored.cid, &record, written, &profile, &quotes);
            let view = serde_json::value::to_raw_value(&shown).map_err(Error::internal)?;
            quotes.extend(quotes::of_post(shown).map(|quote| (uri.clone(), quote)));
            Ok(Post { view, uri, written, record })
        };
        let posts = posts.iter().zip(records).map(post).collect::<Result<_>>()?;
        let edited_profile = edited.then_some(profile);
        Ok(Some(Self { did: account.did.clone(), posts, edited_profile, oldest: time_of(oldest) }))
    }

    /// How long the oldest of these writes has waited.
    pub fn lag_millis(&self) -> i64 {
        (Timestamp::now().as_millisecond() - self.oldest.as_millisecond()).max(0)
    }

    /// Overlays the edit on a detailed profile, if it is the account's own.
    pub fn update_profile<'a>(&'a self, view: &mut Node<'a>) -> Option<bool> {
        self.overlay(view, |profile| profile.basic().into_iter().chain(profile.details()))
    }

    /// The same for the author of a post.
    pub fn update_author<'a>(&'a self, view: &mut Node<'a>) -> Option<bool> {
        self.overlay(view, Profile::basic)
    }

    fn overlay<'a, Fields>(&'a self, view: &mut Node<'a>, fields: impl Fn(&'a Profile) -> Fields) -> Option<bool>
    where
        Fields: IntoIterator<Item = (&'static str, Option<&'a str>)>,
    {
        let is_own = view.text(&["did"])? == self.did.as_str();
        let Some(profile) = self.edited_profile.as_ref().filter(|_| is_own) else { return Some(false) };
        let view = view.fields()?;
        for (name, value) in fields(profile) {
            match value {
                Some(value) => view.insert(name, Node::Text(value)),
                None => view.remove(name),
            };
        }
        Some(true)
    }
}

impl Post {
    pub fn parent(&self) -> Option<&str> {
        self.record["reply"]["parent"]["uri"].as_str()
    }

    pub fn root(&self) -> Option<&str> {
        self.record["reply"]["root"]["uri"].as_str()
    }
}

fn value_of(record: &Record) -> Result<Value> {
    let mut json = Vec::new();
    codec::json::write_from_cbor(&mut json, &record.block).map_err(Error::internal)?;
    serde_json::from_slice(&json).map_err(Error::internal)
}

fn time_of(rev: Tid) -> Timestamp {
    Timestamp::from_microsecond(rev.unix_micros() as i64).unwrap_or_default()
}
