use lettre::{Address, message::Mailbox};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Reader, Setting, names_this_machine, values::Choice};

protocol::words! { pub enum SmtpTls { Implicit = "implicit", StartTls = "starttls", None = "none" } }

impl Choice for SmtpTls {}

const IMPLICIT_TLS_PORT: u16 = 465;
const SUBMISSION_PORT: u16 = 587;

settings! {
    /// Mail
    pub struct MailSettings {
        /// The mail server, as `smtps://user:password@host` or `smtp://user:password@host:587`. Unset, no code can be
        /// mailed, except that `atoll dev` prints mail to its log.
        smtp: Option<SmtpUrl> = "ATOLL_EMAIL_SMTP_URL";
        /// The sender, as `pds@example.com` or `Name <pds@example.com>`.
        from: Option<Mailbox> = "ATOLL_EMAIL_FROM_ADDRESS", dev "atoll@localhost";
        /// Replaces the URL's user name, and needs no escaping.
        username: Option<String> = "ATOLL_EMAIL_SMTP_USERNAME";
        /// Replaces the URL's password, and needs no escaping.
        password: Option<String> = "ATOLL_EMAIL_SMTP_PASSWORD";
        /// `implicit`, `starttls` or `none`. Unset, it is `implicit` for `smtps://` and for port 465, `none` for a server
        /// on loopback, and otherwise `starttls`, which the server must then offer.
        tls: Option<SmtpTls> = "ATOLL_EMAIL_SMTP_TLS";
        /// `false` takes any certificate from the mail server, so that whoever is on the way can read the mail.
        verify: bool = "ATOLL_EMAIL_SMTP_VERIFY", default "true";
    }
    check |mail: &MailSettings, reader: &mut Reader| {
        if mail.smtp.is_some() && mail.from.is_none() {
            reader.refuse("ATOLL_EMAIL_FROM_ADDRESS", "is needed with ATOLL_EMAIL_SMTP_URL");
        }
    };
}

pub struct SmtpUrl {
    pub host: String,
    pub port: u16,
    pub tls: SmtpTls,
    pub username: Option<String>,
    pub password: Option<String>,
}

impl Setting for SmtpUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let problem = || "must look like smtps://user:password@host or smtp://user:password@host:587".to_owned();
        let (scheme, rest) = text.split_once("://").ok_or_else(problem)?;
        let secure = match &*scheme.to_ascii_lowercase() {
            "smtps" => true,
            "smtp" => false,
            _ => return Err(problem()),
        };
        // Providers hand out names with `@` and passwords with `/`, and people paste them as they are.
        let (credentials, server) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (username, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let decode = |part: &str| (!part.is_empty()).then(|| percent_decode_str(part).decode_utf8_lossy().into_owned());

        let url = Url::parse(&format!("smtp://{server}")).map_err(|_| problem())?;
        let host = url.host_str().ok_or_else(problem)?.trim_matches(['[', ']']).to_ascii_lowercase();
        let port = url.port().unwrap_or(if secure { IMPLICIT_TLS_PORT } else { SUBMISSION_PORT });
        let tls = if secure || port == IMPLICIT_TLS_PORT {
            SmtpTls::Implicit
        } else if names_this_machine(&host) {
            SmtpTls::None
        } else {
            SmtpTls::StartTls
        };
        Ok(Self { host, port, tls, username: decode(username), password: decode(password) })
    }
}

impl Setting for Mailbox {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "must look like pds@example.com or Name <pds@example.com>".to_owned())
    }
}

impl Setting for Address {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "must be an email address".to_owned())
    }
}
