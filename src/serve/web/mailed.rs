//! Mailing a code from a page, which then says what the mail server did with it.

use super::{
    Visit,
    next::{FormResult, Next},
};
use crate::{
    base::error::Kind,
    service::mailed_codes,
    store::{
        account::{Account, code::Purpose},
        mail::outbox::Handover,
    },
};

/// `next` is the page that takes the code.
pub async fn send_code(visit: &Visit<'_>, account: &Account, purpose: Purpose, next: Next) -> FormResult {
    match mailed_codes::send_now(visit.app, &visit.call.meter, account, purpose).await? {
        Handover::Accepted => Ok(next.say("We have emailed you a code. If you have several, use the newest.")),
        Handover::Waiting => Ok(next.note("Your code has not gone out yet. We keep trying, so it may come late.")),
        Handover::Refused => Err(Kind::UpstreamFailure
            .because(
                "No code was sent: the mail server refused the message. \
                 If your address is right, tell the operator of this server.",
            )
            .into()),
    }
}
