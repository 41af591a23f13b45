//! What a browser remembers of plain HTML pages: their cookies and their forms.

use std::collections::BTreeMap;

use crate::http::{Host, Response};

pub const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Default)]
pub struct Cookies(BTreeMap<String, String>);

impl Cookies {
    pub fn keep(&mut self, response: &Response) {
        for (_, cookie) in response.headers.iter().filter(|(name, _)| name == "set-cookie") {
            let pair = cookie.split(';').next().unwrap_or_default();
            self.0.insert(pair.split('=').next().unwrap_or_default().to_owned(), pair.to_owned());
        }
    }

    /// The header lines of a request from one of the host's own pages.
    pub fn headers(&self, host: &Host) -> String {
        let cookie = self.0.values().map(String::as_str).collect::<Vec<_>>().join("; ");
        format!("cookie: {cookie}\r\norigin: {}\r\nsec-fetch-site: same-origin\r\n", host.url())
    }
}

pub struct Form {
    pub action: String,
    /// The inputs and buttons that come with a value.
    fields: Vec<(String, String)>,
}

impl Form {
    pub fn all_on(page: &str) -> impl Iterator<Item = Self> {
        let attribute = |tag: &str, name: &str| {
            let value = tag.split_once('>')?.0.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0;
            Some(value.replace("&#38;", "&").replace("&amp;", "&"))
        };
        page.split("<form").skip(1).filter_map(move |rest| {
            let markup = rest.split_once("</form>")?.0;
            let fields = markup.split('<').filter_map(|tag| attribute(tag, "name").zip(attribute(tag, "value")));
            Some(Self { action: attribute(markup, "action")?, fields: fields.collect() })
        })
    }

    /// The request that sends it. `typed` is encoded like a form, and replaces the fields of the same names.
    pub fn submit(&self, host: &Host, cookies: &Cookies, typed: &str) -> Vec<u8> {
        let typed: Vec<_> = form_urlencoded::parse(typed.as_bytes()).collect();
        let kept = self.fields.iter().filter(|(name, _)| !typed.iter().any(|field| field.0 == *name));
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).extend_pairs(&typed).finish();
        host.post(&self.action, &cookies.headers(host), FORM, body.as_bytes())
    }
}
