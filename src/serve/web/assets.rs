//! The style sheet, the icon, the logo and the scripts, in the operator's colour.

use std::sync::OnceLock;

use data_encoding::HEXLOWER;
use http::{HeaderValue, StatusCode, header};
use protocol::crypto::sha256;

use crate::{
    base::{
        config::{Config, oauth::Logo},
        error::{Kind, Result},
    },
    serve::{
        http::{Body, Response, respond},
        xrpc::{Anyone, Call, Endpoint},
    },
};

const LOGO: &str = "/account/assets/logo";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// A path, its media type, and its content.
type Asset = (&'static str, &'static str, fn(&Config) -> String);

const ASSETS: [Asset; 8] = [
    ("/account/assets/style.css", "text/css; charset=utf-8", style),
    ("/account/assets/console.css", "text/css; charset=utf-8", |_| include_str!("assets/console.css").into()),
    ("/account/assets/icon.svg", "image/svg+xml", icon),
    ("/account/assets/bot-check.js", SCRIPT, |_| include_str!("assets/bot-check.js").into()),
    ("/account/assets/page.js", SCRIPT, |_| include_str!("assets/page.js").into()),
    ("/account/assets/passkey.js", SCRIPT, |_| include_str!("assets/passkey.js").into()),
    ("/account/assets/recovery-key.js", SCRIPT, |_| include_str!("assets/recovery-key.js").into()),
    ("/account/assets/return.js", SCRIPT, |_| include_str!("assets/return.js").into()),
];

pub fn endpoints() -> Vec<Endpoint> {
    let endpoint = |(path, kind, content): Asset| {
        Endpoint::get(path, Anyone, async move |call: &Call, (): (), (): ()| {
            serve(call, kind, content(call.app.config))
        })
    };
    let logo = Endpoint::get(LOGO, Anyone, async |call: &Call, (): (), (): ()| {
        let Some(Logo::File { kind, bytes }) = &call.app.config.oauth.brand_logo else {
            return Err(Kind::NoSuchPage.because("This server has no logo file"));
        };
        // An SVG file may hold scripts.
        call.reply_header(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
        serve(call, kind, bytes.clone())
    });
    ASSETS.map(endpoint).into_iter().chain([logo]).collect()
}

fn serve(call: &Call, kind: &'static str, content: impl Into<Body>) -> Result<Response> {
    // During an upgrade, a page from one node may ask another for a version that it does not have.
    let current = call.head.uri.query() == Some(version(call.app.config));
    let caching = if current { "max-age=31536000, immutable" } else { "no-cache" };
    call.reply_header(header::CACHE_CONTROL, HeaderValue::from_static(caching));
    call.reply_header(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(respond(StatusCode::OK, kind, content))
}

pub fn version(config: &Config) -> &'static str {
    static VERSION: OnceLock<String> = OnceLock::new();
    VERSION.get_or_init(|| {
        let mut all = ASSETS.map(|(_, _, content)| content(config)).concat().into_bytes();
        if let Some(Logo::File { bytes, .. }) = &config.oauth.brand_logo {
            all.extend_from_slice(bytes);
        }
        HEXLOWER.encode(&sha256(&all)[..6])
    })
}

pub fn logo_address(config: &Config) -> Option<String> {
    Some(match config.oauth.brand_logo.as_ref()? {
        Logo::Url(url) => url.to_string(),
        Logo::File { .. } => format!("{LOGO}?{}", version(config)),
    })
}

/// The other site that the logo comes from, if it does.
pub fn logo_origin(config: &Config) -> Option<String> {
    let Some(Logo::Url(url)) = &config.oauth.brand_logo else { return None };
    Some(url.origin().ascii_serialization())
}

fn style(config: &Config) -> String {
    let color = config.oauth.brand_color.0;
    // Black and white text contrast equally at this level.
    let text = if luminance(color) > 0.179 { "#000" } else { "#fff" };
    // These levels keep a contrast of 4.5 on every background of the light and of the dark pages.
    let on_light = shade(color, 0, |luminance| luminance < 0.12);
    let on_dark = shade(color, 255, |luminance| luminance > 0.35);
    let [color, on_light, on_dark] = [color, on_light, on_dark].map(|color| HEXLOWER.encode(&color));
    format!(
        ":root {{ --brand: #{color}; --on-brand: {text}; --link-on-light: #{on_light}; --link-on-dark: #{on_dark}; }}\n{}",
        include_str!("assets/style.css")
    )
}

/// WCAG's relative luminance, nearly.
fn luminance(color: [u8; 3]) -> f64 {
    color.iter().zip([0.2126, 0.7152, 0.0722]).map(|(&part, weight)| (f64::from(part) / 255.0).powf(2.2) * weight).sum()
}

/// Mixes in as little black (0) or white (255) as makes the colour readable.
fn shade(color: [u8; 3], toward: u16, is_readable: impl Fn(f64) -> bool) -> [u8; 3] {
    let mixed = |percent: u16| color.map(|part| ((u16::from(part) * (100 - percent) + toward * percent) / 100) as u8);
    (0..100).map(mixed).find(|&shade| is_readable(luminance(shade))).unwrap_or(mixed(100))
}

fn icon(config: &Config) -> String {
    let color = HEXLOWER.encode(&config.oauth.brand_color.0);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">
            <circle cx="8" cy="8" r="5.5" fill="none" stroke="#{color}" stroke-width="4"/>
        </svg>"##
    )
}
