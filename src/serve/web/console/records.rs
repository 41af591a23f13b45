//! An account's latest records and their images, and taking them down.

use codec::{Cid, json};
use http::{HeaderValue, StatusCode, header};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    Staffer,
    access::{measure, parse},
    view,
};
use crate::{
    base::{
        db::Conn,
        error::{Kind, Result},
    },
    serve::{
        http::{Body, Response, respond},
        web::{next::FormResult, page::keep_private, wording},
        xrpc::Endpoint,
    },
    service::moderation::subject::{self, Measure},
    store::{
        account::{Account, staff::Power},
        blob,
        repo::recent::{self, Latest},
    },
};

const SHOWN: i64 = 20;
const EXCERPT_CHARS: usize = 400;
/// None of these can hold a script, as SVG can.
const IMAGE_TYPES: [&str; 5] = ["image/jpeg", "image/png", "image/webp", "image/gif", "image/avif"];

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view("/admin/account/image", Power::Look, image),
        measure("/admin/account/record/takedown", Power::TakeDown, async |staffer: &Staffer<'_>, account: &Account| {
            set_takedown(staffer, account, true).await
        }),
        measure("/admin/account/record/restore", Power::TakeDown, async |staffer: &Staffer<'_>, account: &Account| {
            set_takedown(staffer, account, false).await
        }),
    ]
}

pub struct Record {
    pub path: String,
    pub written: String,
    pub excerpt: String,
    pub json: String,
    pub is_taken_down: bool,
    pub files: Vec<File>,
}

pub struct File {
    pub cid: String,
    /// `None` if it is not served.
    pub media_type: Option<String>,
    pub is_image: bool,
}

pub async fn latest(conn: &Conn, account: &Account) -> Result<Vec<Record>> {
    Ok(recent::latest(conn, account.id, SHOWN).await?.into_iter().map(Record::from).collect())
}

impl From<Latest> for Record {
    fn from(record: Latest) -> Self {
        let value = record.block.and_then(|block| {
            let mut text = Vec::new();
            json::write_from_cbor(&mut text, &block).ok()?;
            serde_json::from_slice::<Value>(&text).ok()
        });
        let telling =
            ["/displayName", "/name", "/text", "/description", "/embed/external/uri", "/subject", "/subject/uri"];
        let said: Vec<_> = telling.iter().filter_map(|field| value.as_ref()?.pointer(field)?.as_str()).collect();
        let file = |(cid, media_type): (String, Option<String>)| {
            let is_image = media_type.as_deref().is_some_and(|kind| IMAGE_TYPES.contains(&kind));
            File { cid, media_type, is_image }
        };
        Self {
            written: Timestamp::from_microsecond(record.rev.unix_micros() as i64)
                .map(wording::moment)
                .unwrap_or_default(),
            excerpt: said.join("\n").chars().take(EXCERPT_CHARS).collect(),
            json: value.as_ref().map_or("It is too large to show.".into(), |value| format!("{value:#}")),
            is_taken_down: record.is_taken_down,
            files: record.blobs.into_iter().map(file).collect(),
            path: record.path,
        }
    }
}

/// Also of an account that is taken down, but never one that is itself taken down or blocked.
async fn image(staffer: &Staffer<'_>) -> Result<Response> {
    let cid: Cid = parse(staffer.asked("cid"))?;
    let (_, blob) = blob::find(staffer.visit.call.core.reads, &parse(staffer.asked("did"))?, cid).await?;
    let image = blob.and_then(|blob| Some((IMAGE_TYPES.into_iter().find(|kind| *kind == blob.mime_type)?, blob)));
    let (kind, blob) = image.ok_or_else(|| Kind::NoSuchPage.because("There is no such image."))?;
    let mut response = respond(StatusCode::OK, kind, Body::stream(blob.read(staffer.app.blobs, 0..blob.size).await?));
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'none'; sandbox"));
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    keep_private(headers);
    Ok(response)
}

async fn set_takedown(staffer: &Staffer<'_>, account: &Account, applied: bool) -> FormResult {
    let uri = parse(&format!("at://{}/{}", account.did, staffer.field("item")))?;
    subject::set_record_takedown(staffer.app.db, &uri, &Measure { applied, reference: None }, &staffer.actor).await?;
    staffer.done(if applied { "The record is taken down." } else { "The record is restored." })
}
