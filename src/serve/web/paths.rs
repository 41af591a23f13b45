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

    pub fn at(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|section| section.path() == path)
    }

    pub fn path(self) -> &'static str {
        ["/account", "/account/security", "/account/apps", "/account/data"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Account", "Security", "Apps", "Data"][self as usize]
    }
}

pub const SIGN_IN: &str = "/account/login";

pub const CHOOSE: &str = "/account/choose";

pub const SIGN_UP: &str = "/account/signup";

pub const CONSENT: &str = "/oauth/consent";
