//! What the `<name>`s of a table stand for.

use std::collections::BTreeMap;
use std::iter::{repeat_n, repeat_with};

use aws_lc_rs::hmac;
use data_encoding::BASE32_NOPAD;

use crate::Result;
use crate::data::{Account, PASSWORD, now};
use crate::oauth;
use crate::records::{MIX, POST, post_text, write_record};
use crate::stand_in::APPVIEW;
use crate::workloads::Bench;

pub struct Values<'a> {
    known: BTreeMap<String, String>,
    neighbours: &'a [Account],
}

impl<'a> Values<'a> {
    /// With a new name for an account.
    pub fn new(bench: &Bench<'a>) -> Self {
        // Digits, so that no filter of words objects.
        let name = format!("tour{}", fastrand::u64(..1_000_000_000_000));
        let known = [
            ("handle", &*format!("{name}{}", bench.domain)),
            ("name", &name),
            ("domain", bench.domain),
            ("password", PASSWORD),
            ("large", &bench.large().did),
            ("appview", APPVIEW),
            ("client", &oauth::client()),
            ("redirect", oauth::REDIRECT),
            ("scope", oauth::SCOPE),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self { known: known.into(), neighbours: bench.accounts }
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.known.insert(name.to_owned(), value.into());
    }

    /// Some values are made anew for each use.
    pub fn get(&mut self, name: &str) -> Result<String> {
        Ok(match name {
            "neighbour" => self.neighbours[fastrand::usize(..self.neighbours.len())].did.clone(),
            "text" => post_text().to_owned(),
            "file" => repeat_with(fastrand::alphanumeric).take(fastrand::usize(2_000..200_000)).collect(),
            "writes" => {
                format!("[{}]", repeat_with(write).take(fastrand::usize(100..=200)).collect::<Vec<_>>().join(","))
            }
            "totp" => totp(&self.get("page")?).ok_or("the last page shows no key")?,
            "challenge" => {
                let verifier = oauth::verifier();
                self.set("verifier", &verifier);
                oauth::hash(&verifier)
            }
            _ => self.known.get(name).ok_or_else(|| format!("no earlier call gave <{name}>"))?.clone(),
        })
    }

    pub fn fill(&mut self, template: &str) -> Result<String> {
        self.fill_with(template, |value| value)
    }

    /// For a query string or a form.
    pub fn fill_encoded(&mut self, template: &str) -> Result<String> {
        self.fill_with(template, |value| form_urlencoded::byte_serialize(value.as_bytes()).collect())
    }

    fn fill_with(&mut self, mut template: &str, encode: fn(String) -> String) -> Result<String> {
        let mut text = String::new();
        while let Some((before, (name, after))) =
            template.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
        {
            text.extend([before, &encode(self.get(name)?)]);
            template = after;
        }
        Ok(text + template)
    }
}

/// The creation of a record of a random kind.
fn write() -> String {
    let mut shares = MIX.iter().flat_map(|&(collection, percent)| repeat_n(collection, percent));
    let collection = shares.nth(fastrand::usize(..100)).unwrap_or(POST);
    let mut write = format!(r#"{{"$type":"com.atproto.repo.applyWrites#create","collection":"{collection}","value":"#);
    write_record(collection, &mut write);
    write + "}"
}

/// What an authenticator app would show for the key on `page` (RFC 6238).
fn totp(page: &str) -> Option<String> {
    let key = page.split_once(r#" class="secret">"#)?.1.split_once('<')?.0.replace(' ', "");
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &BASE32_NOPAD.decode(key.as_bytes()).ok()?);
    let tag = hmac::sign(&key, &(now().unix_micros() / 30_000_000).to_be_bytes());
    let number = u32::from_be_bytes(*tag.as_ref()[usize::from(tag.as_ref().last()? & 15)..].first_chunk()?);
    Some(format!("{:06}", (number & 0x7fff_ffff) % 1_000_000))
}
