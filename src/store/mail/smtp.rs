//! Delivery to the operator's mail server, and what to say when it fails.

use std::time::Duration;

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, header::ContentType},
    transport::smtp::{
        self,
        authentication::Credentials,
        client::{Tls, TlsParameters},
        extension::ClientId,
    },
};

use super::Letter;
use crate::base::{
    config::{
        Config,
        mail::{SmtpTls, SmtpUrl},
    },
    error::{Error, Result},
};

/// For a whole delivery, from connecting to the server's acceptance.
pub(super) const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct SmtpFailure {
    reason: String,
    /// The letter itself was refused, so trying again is pointless.
    pub(super) lasting: bool,
}

impl SmtpFailure {
    pub(super) fn passing(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), lasting: false }
    }

    pub(super) fn lasting(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), lasting: true }
    }
}

pub(super) struct Smtp {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    /// The server and how it is reached, for messages.
    name: String,
}

impl Smtp {
    pub fn new(config: &Config, url: &SmtpUrl, from: &Mailbox) -> Result<Self> {
        let settings = &config.mail;
        let mode = config.mail.tls.unwrap_or(url.tls);
        let parameters = || {
            let builder = TlsParameters::builder(url.host.clone()).dangerous_accept_invalid_certs(!settings.verify);
            builder.build().map_err(Error::internal)
        };
        let tls = match mode {
            SmtpTls::Implicit => Tls::Wrapper(parameters()?),
            SmtpTls::StartTls => Tls::Required(parameters()?),
            SmtpTls::None => Tls::None,
        };
        let mut builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&url.host)
            .port(url.port)
            .tls(tls)
            .hello_name(ClientId::Domain(config.server.public_url.host().to_owned()));
        if let Some(username) = settings.username.as_ref().or(url.username.as_ref()) {
            let password = settings.password.as_ref().or(url.password.as_ref());
            builder = builder.credentials(Credentials::new(username.clone(), password.cloned().unwrap_or_default()));
        }
        let name = format!("{} port {} (TLS: {})", url.host, url.port, mode.as_str());
        Ok(Self { transport: builder.build(), from: from.clone(), name })
    }

    pub async fn send(&self, letter: &Letter) -> Result<(), SmtpFailure> {
        let to =
            letter.to.parse().map_err(|error| SmtpFailure::lasting(format!("the recipient is no address: {error}")))?;
        let message = Message::builder()
            .message_id(Some(format!("<{}@{}>", letter.id, self.from.email.domain())))
            .from(self.from.clone())
            .to(Mailbox::new(None, to))
            .subject(&letter.subject)
            .header(if letter.is_html { ContentType::TEXT_HTML } else { ContentType::TEXT_PLAIN })
            .body(letter.text.clone())
            .map_err(SmtpFailure::lasting)?;
        match tokio::time::timeout(TIMEOUT, self.transport.send(message)).await {
            Ok(sent) => sent.map(drop).map_err(|error| self.explain(&error)),
            Err(_) => Err(SmtpFailure::passing(format!(
                "{} did not answer in {TIMEOUT:?}; the port may be blocked, or may need ATOLL_EMAIL_SMTP_TLS=implicit",
                self.name
            ))),
        }
    }

    pub async fn probe(&self) -> Result<(), SmtpFailure> {
        self.transport.test_connection().await.map(drop).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &smtp::Error) -> SmtpFailure {
        let about_login = error.status().is_some_and(|code| (530..540).contains(&u16::from(code)));
        let advice = if about_login {
            "refused the login; check the user name and password"
        } else if error.is_permanent() {
            "refused the message; check the recipient and ATOLL_EMAIL_FROM_ADDRESS"
        } else if error.is_transient() {
            "cannot take the message just now"
        } else {
            "could not be used; check the host, the port, its certificate and ATOLL_EMAIL_SMTP_TLS"
        };
        SmtpFailure {
            reason: format!("{} {advice}: {error}", self.name),
            lasting: error.is_permanent() && !about_login,
        }
    }
}
