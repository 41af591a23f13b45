//! Mail from a moderator to an account.

use codec::Did;
use serde::Deserialize;
use serde_json::json;

use crate::{
    base::{
        audit::Actor,
        error::{Error, Result},
    },
    store::{
        Stores,
        account::{
            self,
            staff::{self, Power},
        },
        mail::{self, Letter},
    },
};

/// The input of `admin.sendEmail`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    recipient_did: Did,
    sender_did: Did,
    subject: Option<String>,
    content: String,
    /// For other moderators. It is logged and not sent.
    comment: Option<String>,
}

/// Returns once the letter is queued. The audit log gets neither its subject nor its content.
pub async fn send(stores: &Stores, notice: &Notice, actor: &Actor) -> Result<()> {
    let tx = stores.db.begin().await?;
    let recipient = account::find(&tx, notice.recipient_did.as_str()).await?;
    let recipient = recipient.ok_or_else(|| Error::invalid("Recipient not found"))?;
    let details = json!({ "sender": notice.sender_did, "comment": notice.comment });
    staff::record(&tx, actor, Power::Manage, "atoll.accounts.mail", Some(&recipient.did), details).await?;
    let subject = notice.subject.as_deref().unwrap_or("Message via your PDS");
    let mut letter = Letter::new(&recipient.email, subject, &notice.content).about(recipient.id, "notice");
    // The method has no field for it: Ozone sends HTML, and people with scripts send text.
    letter.is_html = notice.content.trim_start().starts_with('<') && notice.content.trim_end().ends_with('>');
    mail::send(stores.mailer, tx, letter).await
}
