//! Records as the AppView would show them. They may have skipped validation, so a part that is malformed is left out.

use codec::Cid;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::quotes::Quotes;
use crate::{
    base::{config::Config, runtime},
    store::account::Account,
};

pub(super) struct Views<'a> {
    pub config: &'a Config,
    pub account: &'a Account,
}

pub(super) struct Profile {
    display_name: Option<String>,
    avatar: Option<String>,
    description: Option<String>,
    banner: Option<String>,
}

type Fields<'a> = [(&'static str, Option<&'a str>); 2];

impl Profile {
    pub fn basic(&self) -> Fields<'_> {
        [("displayName", self.display_name.as_deref()), ("avatar", self.avatar.as_deref())]
    }

    pub fn details(&self) -> Fields<'_> {
        [("description", self.description.as_deref()), ("banner", self.banner.as_deref())]
    }
}

impl Views<'_> {
    pub fn profile(&self, record: &Value) -> Profile {
        Profile {
            display_name: record["displayName"].as_str().map(str::to_owned),
            avatar: self.image_url("avatar", &record["avatar"]),
            description: record["description"].as_str().map(str::to_owned),
            banner: self.image_url("banner", &record["banner"]),
        }
    }

    pub fn post(
        &self,
        uri: &str,
        cid: Cid,
        record: &Value,
        written: Timestamp,
        profile: &Profile,
        quotes: &Quotes,
    ) -> Value {
        let author = without_nulls(json!({
            "did": self.account.did, "handle": self.account.handle,
            "displayName": profile.display_name, "avatar": profile.avatar,
        }));
        without_nulls(json!({
            "uri": uri, "cid": cid, "author": author, "record": record, "embed": self.embed(&record["embed"], quotes),
            "likeCount": 0, "replyCount": 0, "repostCount": 0, "quoteCount": 0,
            "indexedAt": runtime::datetime(written),
        }))
    }

    fn embed(&self, embed: &Value, quotes: &Quotes) -> Option<Value> {
        match embed["$type"].as_str()? {
            "app.bsky.embed.record" => quote(embed, quotes),
            "app.bsky.embed.recordWithMedia" => Some(json!({
                "$type": "app.bsky.embed.recordWithMedia#view",
                "record": quote(&embed["record"], quotes)?, "media": self.media(&embed["media"])?,
            })),
            _ => self.media(embed),
        }
    }

    fn media(&self, embed: &Value) -> Option<Value> {
        match embed["$type"].as_str()? {
            "app.bsky.embed.images" => {
                let images = embed["images"].as_array()?.iter().map(|image| self.image(image));
                Some(json!({ "$type": "app.bsky.embed.images#view", "images": images.collect::<Option<Value>>()? }))
            }
            "app.bsky.embed.external" => {
                let link = &embed["external"];
                let external = without_nulls(json!({
                    "uri": link["uri"].as_str()?, "title": link["title"].as_str()?,
                    "description": link["description"].as_str()?,
                    "thumb": self.image_url("feed_thumbnail", &link["thumb"]),
                }));
                Some(json!({ "$type": "app.bsky.embed.external#view", "external": external }))
            }
            _ => None,
        }
    }

    fn image(&self, image: &Value) -> Option<Value> {
        Some(without_nulls(json!({
            "thumb": self.image_url("feed_thumbnail", &image["image"])?,
            "fullsize": self.image_url("feed_fullsize", &image["image"])?,
            "alt": image["alt"].as_str().unwrap_or_default(), "aspectRatio": image["aspectRatio"],
        })))
    }

    fn image_url(&self, preset: &str, blob: &Value) -> Option<String> {
        let cid: Cid = blob["ref"]["$link"].as_str().or(blob["cid"].as_str())?.parse().ok()?;
        let did = self.account.did.as_str();
        let origin = &self.config.server.public_url;
        Some(match &self.config.proxy.image_pattern {
            Some(pattern) => pattern.fill(preset, did, cid.text().as_str()),
            None => format!("{origin}/xrpc/com.atproto.sync.getBlob?did={}&cid={cid}", did.replace('%', "%25")),
        })
    }
}

fn quote(embed: &Value, quotes: &Quotes) -> Option<Value> {
    let record = quotes.get(embed["record"]["uri"].as_str()?)?;
    Some(json!({ "$type": "app.bsky.embed.record#view", "record": record }))
}

/// An optional field is absent, never null.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
