//! The tour's tables. Each line is one call: `[MARK] CALLER CALL [-> OUTCOME…] [# LABEL]`.
//!
//! - The mark `-` leaves a call untimed, and `*` keeps it from the reference, which lacks it.
//! - The caller is `anyone`, `admin`, `browser`, `app` (an OAuth client) or a value that holds a token, and the call is
//!   `VERB TARGET [BODY]`. A method's name may leave out `com.atproto.`. A browser posts the form that it last saw for
//!   the target, with the body typed into it. The callers `atoll` and `psql` take arguments and a statement instead.
//! - `<name>` stands for a value. A redirect's parameters become values too.
//! - An outcome is `name=/pointer`, which keeps part of a JSON reply, or a CID of a CAR file counted from its end;
//!   `mail`, which waits for `<code>`; `lag`, after which the AppView has seen nothing past `<rev>`; or the start of
//!   the location of a redirect, which otherwise is a failure.

use std::collections::BTreeSet;
use std::fs;

use crate::Result;

pub const METHODS: &str = include_str!("methods.txt");
pub const PAGES: &str = include_str!("pages.txt");
pub const LARGE: &str = include_str!("large.txt");
pub const COMMANDS: &str = include_str!("commands.txt");
pub const CONSOLE: &str = include_str!("console.txt");
pub const WHOLE_HOST: &str = include_str!("whole_host.txt");

/// What the manual lists and the tour leaves out, and why.
const LEFT_OUT: &[(&str, &str)] = &[
    ("GET sync.subscribeRepos", "the workloads write_to_frame and fan_out time it"),
    ("POST repo.importRepo", "the workload import times it"),
    ("GET proxy", "it stands for other services' methods, of which the tour calls one"),
    ("GET /did:plc:*", "only a development server without a PLC directory has it"),
    ("POST /did:plc:*", "only a development server without a PLC directory has it"),
    ("POST /account/passkeys/add", "it needs an authenticator"),
    ("POST /account/passkeys/remove", "it needs an authenticator"),
    ("POST /account/login/passkey", "it needs an authenticator"),
    ("GET /account/passkeys/options", "it needs an authenticator"),
    ("GET /account/login/passkey/options", "it needs an authenticator"),
    ("GET /account/login/code", "it is opened, untimed, as a form's result"),
    ("GET /account/totp", "it is opened, untimed, as a form's result"),
    ("GET /oauth/return", "the tour's app takes its answer in the query"),
    ("GET /account/move/sign-in", "it needs an account at another host"),
    ("POST /account/move", "it needs an account at another host"),
    ("POST /account/move/sign-in", "it needs an account at another host"),
    ("GET /account/move/details", "it needs an account at another host"),
    ("POST /account/move/details", "it needs an account at another host"),
    ("GET /account/move/progress", "it needs an account at another host"),
    ("POST /account/move/retry", "it needs an account at another host"),
    ("POST /account/move/code", "it needs an account at another host"),
    ("POST /account/move/finish", "it needs an account at another host"),
    ("POST /account/move/stop", "it needs an account at another host"),
    ("GET /account/undo", "the command repos rewind times its work"),
    ("POST /account/undo/rewind", "the command repos rewind times its work"),
    ("POST /account/recovery-key/code", "it needs a key that the browser makes"),
    ("POST /account/recovery-key/add", "it needs a key that the browser makes"),
    ("POST /account/recovery-key/remove", "it needs a key that the browser makes"),
    ("GET /admin/account/export", "the command accounts export times its work"),
    ("GET /admin/account/image", "it reads a blob as sync.getBlob does"),
    ("GET /gate/signup", "the host has no check against bots"),
    ("GET /gate/signup/attempt-attest", "the host has no check against bots"),
    ("GET /.well-known/acme-challenge/*", "it needs a certificate authority"),
    ("atoll certificates status", "it needs a certificate authority"),
    ("atoll certificates renew", "it needs a certificate authority"),
    ("atoll identity move", "it does the work of keys rotate-plc, and needs a second name"),
    ("GET /account/assets/logo", "the host has no logo"),
    ("GET *", "it answers wrong addresses"),
    ("atoll serve", "it is the server"),
    ("atoll dev", "it is the server"),
    ("atoll blobs inventory", "it needs an S3 bucket"),
    ("atoll import reference", "it needs a stopped reference PDS, and an empty host"),
];

pub struct Step {
    pub timed: bool,
    pub atoll_only: bool,
    pub caller: &'static str,
    pub call: &'static str,
    pub outcomes: Vec<&'static str>,
    label: &'static str,
}

pub fn steps(script: &'static str) -> impl Iterator<Item = Step> {
    script.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (line, label) = split(line, " # ");
        let (line, outcomes) = split(line, " -> ");
        let (caller, call) = split(line.trim_start_matches(['-', '*', ' ']), " ");
        let outcomes = outcomes.split_whitespace().collect();
        Step { timed: !line.starts_with('-'), atoll_only: line.starts_with('*'), caller, call, outcomes, label }
    })
}

fn split<'a>(text: &'a str, separator: &str) -> (&'a str, &'a str) {
    let (first, rest) = text.split_once(separator).unwrap_or((text, ""));
    (first.trim(), rest.trim())
}

impl Step {
    /// A request's verb, target and body.
    pub fn request(&self) -> (&'static str, &'static str, &'static str) {
        let (verb, rest) = split(self.call, " ");
        let (target, body) = split(rest, " ");
        (verb, target, body)
    }

    pub fn name(&self) -> String {
        if self.label.is_empty() { self.subject() } else { format!("{} ({})", self.subject(), self.label) }
    }

    fn subject(&self) -> String {
        if matches!(self.caller, "atoll" | "psql") {
            let words = self.call.split(' ').take_while(|word| word.starts_with(char::is_lowercase)).take(2);
            return words.fold(self.caller.to_owned(), |name, word| name + " " + word);
        }
        let (verb, target, _) = self.request();
        format!("{verb} {}", split(target, "?").0.trim_start_matches("<handle>"))
    }
}

/// Fails if the manual lists an endpoint or a command that is neither timed nor left out for a reason.
pub fn check_coverage() -> Result<()> {
    let page = |name| {
        let path = format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR"));
        fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))
    };
    let (endpoints, commands) = (page("endpoints")?, page("commands")?);
    let endpoints = endpoints.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        Some(format!("{} {}", split(rest, " ").0, name.trim_start_matches("com.atproto.")))
    });
    let commands = commands.lines().filter_map(|line| line.strip_prefix("## ")).map(str::to_owned);
    let mut listed: BTreeSet<_> = endpoints.chain(commands).collect();
    if let Some((name, _)) = LEFT_OUT.iter().find(|(name, _)| !listed.remove(*name)) {
        return Err(format!("the tour leaves out {name}, which the manual does not list").into());
    }
    for step in
        [METHODS, PAGES, LARGE, COMMANDS, CONSOLE, WHOLE_HOST].into_iter().flat_map(steps).filter(|step| step.timed)
    {
        listed.remove(&step.subject());
    }
    // Each form of the console calls what a command calls.
    listed.retain(|name| !name.starts_with("POST /admin/"));
    if listed.is_empty() { Ok(()) } else { Err(format!("the tour does not time {listed:?}").into()) }
}
