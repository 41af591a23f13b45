//! One pass through a table, with a connection, a browser and an OAuth client of its own.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use data_encoding::BASE64;
use serde_json::Value;

use super::script::Step;
use super::values::Values;
use super::{ADMIN_PASSWORD, scratch};
use crate::Result;
use crate::browser::{Cookies, FORM, Form};
use crate::http::{Connection, Host, JSON, lossy};
use crate::instance::{Instance, output};
use crate::oauth::Grant;
use crate::stand_in::APPVIEW;
use crate::workloads::Bench;

pub struct Round<'a> {
    bench: &'a Bench<'a>,
    values: Values<'a>,
    /// Dropped after a request that breaks it.
    connection: Option<Connection>,
    cookies: Cookies,
    /// By the path that they post to.
    forms: BTreeMap<String, Form>,
    nonce: &'a Cell<String>,
    app: Grant<'a>,
}

impl<'a> Round<'a> {
    pub fn new(bench: &'a Bench<'a>, nonce: &'a Cell<String>) -> Result<Self> {
        let (values, app) = (Values::new(bench), Grant::new(bench.host, nonce)?);
        let (cookies, forms) = Default::default();
        Ok(Self { bench, values, connection: None, cookies, forms, nonce, app })
    }

    /// Makes the call, and returns the time that it took to succeed.
    pub async fn take(&mut self, step: &Step) -> Result<Duration> {
        if step.outcomes.contains(&"lag") {
            self.bench.stand_in.lag_at(self.values.get("rev")?.parse()?);
        }
        let code = self.bench.stand_in.mailbox.next_code();
        let (time, reply) = match (step.caller, self.bench.instance) {
            ("atoll", Some(atoll)) => self.command(atoll, step).await?,
            ("psql", Some(atoll)) => (Duration::ZERO, atoll.sql(&self.values.fill(step.call)?).await?.into()),
            _ => self.request(step).await?,
        };
        for (name, pointer) in step.outcomes.iter().filter_map(|outcome| outcome.split_once('=')) {
            let whole = parse(&reply)?;
            let part = whole.pointer(pointer).ok_or_else(|| format!("no {pointer} in {:.300}", whole.to_string()))?;
            self.values.set(name, part.as_str().map_or_else(|| part.to_string(), str::to_owned));
        }
        if step.outcomes.contains(&"mail") {
            self.values.set("code", code.await?);
        }
        Ok(time)
    }

    /// It acts on the instance, unless it names a file of settings.
    async fn command(&mut self, atoll: &Instance, step: &Step) -> Result<(Duration, Vec<u8>)> {
        // The server would close it as idle during a long command.
        self.connection = None;
        let mut command = atoll.beside(atoll.binary.canonicalize()?);
        if !step.call.contains("--env-file") {
            command.arg("--data-dir").arg(&atoll.dir);
        }
        for word in step.call.split(' ') {
            command.arg(self.values.fill(word)?);
        }
        command.current_dir(scratch(atoll));
        if step.call.starts_with("relays") {
            // They insist on a public name, which they only tell to the relay.
            command
                .env("ATOLL_PUBLIC_URL", "https://pds.example.com")
                .env("ATOLL_RELAY_URLS", &self.bench.stand_in.url);
        }
        let began = Instant::now();
        let printed = output(command).await?;
        Ok((began.elapsed(), printed.into()))
    }

    async fn request(&mut self, step: &Step) -> Result<(Duration, Vec<u8>)> {
        let request = self.build(step)?;
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.bench.host.connect().await?,
        };
        let began = Instant::now();
        let response = connection.fetch(&request).await?;
        let time = began.elapsed();
        self.cookies.keep(&response);
        // A form's result is on the page that it leads to, with the next form.
        let host = &self.bench.host;
        let result = match response.header("location").filter(|location| location.contains("result=")) {
            Some(location) => Some(connection.fetch(&host.get(location, &self.cookies.headers(host))).await?),
            None => None,
        };
        let last = result.as_ref().unwrap_or(&response);
        self.connection = Some(connection).filter(|_| last.header("connection") != Some("close"));
        if result.as_ref().is_some_and(|page| page.status != 200) {
            return Err(format!("its form was refused with {}", last.status).into());
        }

        if let Some(nonce) = response.header("dpop-nonce") {
            self.nonce.set(nonce.to_owned());
        }
        if last.header("content-type").is_some_and(|kind| kind.starts_with("text/html")) {
            let page = lossy(&last.body);
            let path = |form: &Form| form.action.split('?').next().unwrap_or_default().to_owned();
            self.forms.extend(Form::all_on(&page).map(|form| (path(&form), form)));
            self.values.set("page", page);
        }
        let Some(expected) = step.outcomes.iter().find(|outcome| outcome.starts_with(['/', '<'])) else {
            return Ok((time, response.success("it")?.body));
        };
        let (status, location) = (response.status, response.header("location").unwrap_or_default());
        if !location.starts_with(&self.values.fill(expected)?) {
            return Err(format!("it answered {status} and led to `{location}`, not to {expected}").into());
        }
        for (name, value) in form_urlencoded::parse(location.split_once('?').unwrap_or_default().1.as_bytes()) {
            self.values.set(&name, value);
        }
        Ok((time, response.body))
    }

    fn build(&mut self, step: &Step) -> Result<Vec<u8>> {
        let (verb, target, body) = step.request();
        let (host, target) = match target.strip_prefix("<handle>") {
            Some(path) => (&Host(self.values.get("handle")?), path),
            None => (self.bench.host, target),
        };
        let prefix = match target {
            _ if target.starts_with('/') => "",
            _ if target.starts_with('_') || target.starts_with("app.") => "/xrpc/",
            _ => "/xrpc/com.atproto.",
        };
        let path = prefix.to_owned() + &self.values.fill_encoded(target)?;
        let mut headers = match step.caller {
            "anyone" => String::new(),
            "admin" => {
                format!("authorization: Basic {}\r\n", BASE64.encode(format!("admin:{ADMIN_PASSWORD}").as_bytes()))
            }
            "browser" if verb == "POST" => {
                let form = self.forms.get(target).ok_or("no page had its form")?;
                return Ok(form.submit(host, &self.cookies, &self.values.fill_encoded(body)?));
            }
            "browser" => self.cookies.headers(host),
            "app" if prefix.is_empty() => self.app.proof(verb, &path, ""),
            "app" => {
                self.app.hold(self.values.get("access_token")?);
                self.app.headers(verb, &path)
            }
            token => format!("authorization: Bearer {}\r\n", self.values.get(token)?),
        };
        if target.starts_with("app.") || target.starts_with("moderation.") {
            headers += &format!("atproto-proxy: {APPVIEW}#bsky_appview\r\n");
        }
        let (kind, body) = match body {
            "" if verb == "GET" => return Ok(host.get(&path, &headers)),
            "" => return Ok(host.bare(verb, &path, &(headers + "content-length: 0\r\n"))),
            _ if prefix.is_empty() => (FORM, self.values.fill_encoded(body)?),
            _ if body.starts_with('{') => (JSON, self.values.fill(body)?),
            _ => ("application/octet-stream", self.values.fill(body)?),
        };
        Ok(host.post(&path, &headers, kind, body.as_bytes()))
    }
}

/// JSON as it is, or the CIDs of a CAR file from its end.
fn parse(reply: &[u8]) -> Result<Value> {
    let Ok(archive) = codec::car::Reader::new(reply) else { return Ok(serde_json::from_slice(reply)?) };
    let blocks = archive.collect::<Result<Vec<_>, _>>()?;
    Ok(blocks.iter().rev().map(|(cid, _)| cid.to_string()).collect())
}
