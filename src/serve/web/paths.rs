//! Where the pages are, so that each can link to the others.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Profile,
    Security,
    Apps,
    Data,
}

impl Section {
    pub const ALL: [Self; 4] = [Self::Profile, Self::Security, Self::Apps, Self::Data];

    pub const fn path(self) -> &'static str {
        ["/account", "/account/security", "/account/apps", "/account/data"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Account", "Security", "Apps", "Data"][self as usize]
    }
}

pub const SIGN_IN: &str = "/account/login";

pub const CHOOSE: &str = "/account/choose";

pub const SIGN_UP: &str = "/account/signup";

pub const MOVE: &str = "/account/move";

pub const MOVE_PROGRESS: &str = "/account/move/progress";

pub const CONSENT: &str = "/oauth/consent";

/// Whether a sign-in may lead there. It cannot be an address on another site.
pub fn is_account_page(path: &str) -> bool {
    (path.starts_with("/account") || path.starts_with("/admin"))
        && path.bytes().all(|byte| byte.is_ascii_lowercase() || b"/-".contains(&byte))
}

/// `location` with one more parameter.
pub fn with(location: &str, name: &str, value: &str) -> String {
    // A query may hold these two as they are, which keeps paths and DIDs readable.
    let value: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let value = value.replace("%3A", ":").replace("%2F", "/");
    format!("{location}{}{name}={value}", if location.contains('?') { '&' } else { '?' })
}
