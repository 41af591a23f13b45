//! The style sheet, the icon and the scripts, in the operator's colour.

use std::sync::OnceLock;

use data_encoding::HEXLOWER;
use http::{HeaderValue, StatusCode, header};
use protocol::crypto::sha256;

use crate::{
    base::config::Config,
    serve::{
        http::respond,
        xrpc::{Anyone, Call, Endpoint},
    },
};

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// A path, its media type, and its content.
type Asset = (&'static str, &'static str, fn(&Config) -> String);

const ASSETS: [Asset; 4] = [
    ("/account/assets/style.css", "text/css; charset=utf-8", style),
    ("/account/assets/icon.svg", "image/svg+xml", icon),
    ("/account/assets/passkey.js", SCRIPT, |_| include_str!("assets/passkey.js").into()),
    ("/account/assets/return.js", SCRIPT, |_| include_str!("assets/return.js").into()),
];

pub fn endpoints() -> Vec<Endpoint> {
    let endpoint = |(path, kind, content): Asset| {
        Endpoint::get(path, Anyone, async move |call: &Call, (): (), (): ()| {
            // During an upgrade, a page from one node may ask another for a version that it does not have.
            let current = call.head.uri.query() == Some(version(call.app.config));
            let caching = if current { "max-age=31536000, immutable" } else { "no-cache" };
            call.reply_header(header::CACHE_CONTROL, HeaderValue::from_static(caching));
            call.reply_header(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            Ok(respond(StatusCode::OK, kind, content(call.app.config)))
        })
    };
    ASSETS.map(endpoint).into()
}

pub fn version(config: &Config) -> &'static str {
    static VERSION: OnceLock<String> = OnceLock::new();
    VERSION.get_or_init(|| {
        HEXLOWER.encode(&sha256(ASSETS.map(|(_, _, content)| content(config)).concat().as_bytes())[..6])
    })
}

fn style(config: &Config) -> String {
    let color = config.oauth.brand_color.0;
    // WCAG's relative luminance, and the level at which black and white text contrast equally.
    let weights = [0.2126, 0.7152, 0.0722];
    let luminance: f64 =
        color.iter().zip(weights).map(|(&part, weight)| (f64::from(part) / 255.0).powf(2.2) * weight).sum();
    let text = if luminance > 0.179 { "#000" } else { "#fff" };
    format!(
        ":root {{ --brand: #{}; --on-brand: {text}; }}\n{}",
        HEXLOWER.encode(&color),
        include_str!("assets/style.css")
    )
}

fn icon(config: &Config) -> String {
    let color = HEXLOWER.encode(&config.oauth.brand_color.0);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">
            <circle cx="8" cy="8" r="5.5" fill="none" stroke="#{color}" stroke-width="4"/>
        </svg>"##
    )
}
