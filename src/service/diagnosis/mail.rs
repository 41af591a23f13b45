use super::Diagnosis;
use crate::store::Stores;

pub async fn check(stores: &Stores) -> Diagnosis {
    match stores.mailer.probe().await {
        Some(outcome) => Diagnosis::of(
            outcome,
            "The mail server accepts this host. `atoll mail test` sends a message.",
            "Correct ATOLL_EMAIL_SMTP_URL.",
        ),
        None if stores.config.is_dev() => Diagnosis::skipped("Mail is printed to the log."),
        None => Diagnosis::warning(
            "Nobody can confirm an address, reset a password or move away.",
            "Set ATOLL_EMAIL_SMTP_URL and ATOLL_EMAIL_FROM_ADDRESS.",
        ),
    }
}
