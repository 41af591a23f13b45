use std::time::Duration;

use bytes::Bytes;
use url::Url;

use super::{Key, Setting};

settings! {
    /// OAuth and account pages
    pub struct OauthSettings {
        /// Turns OAuth on, and protects its DPoP nonces. 32 bytes in base64, the same on every node.
        /// Under `atoll dev`, OAuth is on without it.
        nonce_secret: Option<Key> = "ATOLL_OAUTH_NONCE_SECRET";
        /// The `client_id`s of apps that you vouch for. Their names are shown, and they can sign a user in again
        /// without asking.
        trusted_clients: Vec<String> = "ATOLL_OAUTH_TRUSTED_CLIENTS";
        /// Ends the sessions of confidential clients whose key is no longer published.
        key_checks_enabled: bool = "ATOLL_OAUTH_KEY_CHECKS_ENABLED", default "true";
        /// The pause between two rounds of those checks.
        key_checks_interval: Duration = "ATOLL_OAUTH_KEY_CHECKS_INTERVAL_SECONDS", default "300", in 30..=3600;
        /// Lets users add passkeys and sign in with them.
        passkeys_enabled: bool = "ATOLL_PASSKEYS_ENABLED", default "true";
        /// The name on the sign-in and account pages. Unset, it is the hostname.
        brand_name: Option<String> = "ATOLL_BRAND_NAME";
        /// The colour of their buttons and links, as six hexadecimal digits with or without `#`.
        brand_color: Color = "ATOLL_BRAND_COLOR", default "0b7285";
        /// The logo above them: the path of a PNG, JPEG, WebP or SVG file of up to 1 MiB, or an `https` URL.
        brand_logo: Option<Logo> = "ATOLL_BRAND_LOGO";
    }
}

/// Red, green and blue.
#[derive(Clone, Copy)]
pub struct Color(pub [u8; 3]);

impl Setting for Color {
    fn parse(text: &str) -> Result<Self, String> {
        let bytes = data_encoding::HEXLOWER_PERMISSIVE.decode(text.strip_prefix('#').unwrap_or(text).as_bytes());
        let color = bytes.ok().and_then(|bytes| bytes.try_into().ok());
        color.map(Self).ok_or_else(|| "must be six hexadecimal digits, such as 0b7285".to_owned())
    }
}

pub enum Logo {
    Url(Url),
    File { kind: &'static str, bytes: Bytes },
}

impl Setting for Logo {
    fn parse(text: &str) -> Result<Self, String> {
        const BYTES_MAX: u64 = 1 << 20;
        if text.contains("://") {
            let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
            return url.map(Self::Url).ok_or_else(|| "must be a file's path or an https URL".to_owned());
        }
        let kind = match text.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "png" => "image/png",
            "jpg" | "jpeg" => "image/jpeg",
            "webp" => "image/webp",
            "svg" => "image/svg+xml",
            _ => return Err("must name a file that ends in .png, .jpg, .webp or .svg".to_owned()),
        };
        let unreadable = |error| format!("names a file that cannot be read: {error}");
        if std::fs::metadata(text).map_err(unreadable)?.len() > BYTES_MAX {
            return Err("names a file of more than 1 MiB".to_owned());
        }
        Ok(Self::File { kind, bytes: std::fs::read(text).map_err(unreadable)?.into() })
    }
}
