use anyhow::{Result, anyhow, bail};

use super::print;
use crate::{
    app::App,
    store::{account::email, mail::Letter},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a message at once, and say why if that fails.
    Test {
        /// Where to send it.
        address: String,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::Test { address } = self;
        let to = email::parse(&address)?;
        let host = app.config.server.public_url.host();
        if app.config.mail.smtp.is_none() {
            bail!("there is no mail server to test; set ATOLL_EMAIL_SMTP_URL");
        }
        let letter =
            Letter::new(&to, &format!("Test message from {host}"), &format!("Mail from {host} gets through.\n"));
        app.mailer.deliver(&letter).await.map_err(|failure| anyhow!(failure.to_string()))?;
        print(&serde_json::json!({ "sent": true, "to": to }))
    }
}
