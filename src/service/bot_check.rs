//! The check against bots at sign-up. A browser earns a code, which opens one account.

use std::{num::NonZeroU32, time::Duration};

use aws_lc_rs::pbkdf2;
use data_encoding::BASE64URL_NOPAD;
use http::{HeaderValue, Method, header};
use serde::Deserialize;

use crate::{
    base::{
        config::bot_check::{BotCheck, BotCheckSettings},
        error::{Kind, Result},
        outbound::{Outbound, Request},
        runtime::unix_seconds,
    },
    store::account::{Accounts, once},
};

const CODE_MAX_BYTES: usize = 16 * 1024;
/// Long enough to fill in the form.
const PUZZLE_LIFE: Duration = Duration::from_secs(3600);
const PUZZLE_CONTEXT: &str = "sign-up puzzle";
/// Browsers run PBKDF2 at native speed, so a bot gains less on them than it would with a bare hash in a script.
pub const ROUNDS: NonZeroU32 = NonZeroU32::new(2000).expect("it is not zero");

/// What a page needs to earn a code.
pub enum Challenge {
    /// The code is `{puzzle}.{n}`, for a number `n` such that PBKDF2-SHA256 of `n`, salted with the puzzle, starts with
    /// a big-endian 32-bit multiple of `work`.
    Work { puzzle: String, work: u32 },
    /// The code is the widget's response.
    Hcaptcha { site_key: &'static str },
}

/// `None` if the check is off. Nothing is stored until a code is spent.
pub fn challenge(accounts: &Accounts) -> Option<Challenge> {
    let settings = &accounts.config.bot_check;
    match settings.kind {
        BotCheck::Off => None,
        BotCheck::Work => {
            let expires = unix_seconds() + PUZZLE_LIFE.as_secs();
            let sealed = accounts.vault.seal(&expires.to_be_bytes(), PUZZLE_CONTEXT);
            Some(Challenge::Work { puzzle: BASE64URL_NOPAD.encode(&sealed), work: settings.work })
        }
        BotCheck::Hcaptcha => Some(Challenge::Hcaptcha { site_key: settings.hcaptcha_site_key.as_deref()? }),
    }
}

/// Refuses a code that is missing, wrong, old or used.
pub(super) async fn spend(accounts: &Accounts, outbound: &Outbound, code: Option<&str>) -> Result<()> {
    let settings = &accounts.config.bot_check;
    let passed = match (settings.kind, code.map(str::trim).filter(|code| !code.is_empty())) {
        (BotCheck::Off, _) => true,
        (_, None) => {
            return Err(Kind::NotAdmitted.because(format!(
                "Verification is required on this server. Sign up in a browser at {}, or with an app that shows the check",
                accounts.config.server.public_url
            )));
        }
        (_, Some(code)) if code.len() > CODE_MAX_BYTES => false,
        (BotCheck::Work, Some(code)) => match solved_puzzle(accounts, code) {
            // Twice its life, as the clocks of nodes may differ.
            Some(puzzle) => {
                once::spend(&accounts.db.conn().await?, &format!("{PUZZLE_CONTEXT} {puzzle}"), 2 * PUZZLE_LIFE).await?
            }
            None => false,
        },
        (BotCheck::Hcaptcha, Some(code)) => ask_hcaptcha(settings, outbound, code).await?,
    };
    passed
        .then_some(())
        .ok_or_else(|| Kind::NotAdmitted.because("The check against bots failed or has expired. Try it again"))
}

fn solved_puzzle<'a>(accounts: &Accounts, code: &'a str) -> Option<&'a str> {
    let (puzzle, answer) = code.split_once('.')?;
    let opened = accounts.vault.open(&BASE64URL_NOPAD.decode(puzzle.as_bytes()).ok()?, PUZZLE_CONTEXT).ok()?;
    if u64::from_be_bytes(*opened.first_chunk()?) <= unix_seconds() {
        return None;
    }
    let mut start = [0; 4];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, puzzle.as_bytes(), answer.as_bytes(), &mut start);
    u32::from_be_bytes(start).is_multiple_of(accounts.config.bot_check.work).then_some(puzzle)
}

#[derive(Deserialize)]
struct CaptchaReply {
    success: bool,
    #[serde(default, rename = "error-codes")]
    errors: Vec<String>,
}

/// hCaptcha itself accepts each response once.
async fn ask_hcaptcha(settings: &BotCheckSettings, outbound: &Outbound, code: &str) -> Result<bool> {
    let body = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("secret", settings.hcaptcha_secret.as_deref().unwrap_or_default())
        .append_pair("sitekey", settings.hcaptcha_site_key.as_deref().unwrap_or_default())
        .append_pair("response", code)
        .finish();
    let request = Request::new(Method::POST, settings.hcaptcha_url.clone(), body.into())
        .header(header::CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"))
        .trusted();
    let failed =
        || Kind::UpstreamFailure.because("The check against bots cannot be verified just now; try again later");
    let reply = outbound.send(request).await.map_err(|error| failed().caused_by(error))?;
    let verdict: CaptchaReply = serde_json::from_slice(reply.body()).map_err(|error| failed().caused_by(error))?;
    // A fault in the keys is the operator's to hear of.
    match verdict.errors.into_iter().find(|error| error.contains("secret") || error.contains("sitekey")) {
        Some(error) => Err(failed().caused_by(format!("hCaptcha refuses the keys in the settings: {error}"))),
        None => Ok(verdict.success),
    }
}
