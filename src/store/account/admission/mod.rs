//! Who may open an account, and under which handle and address. An operator is exempt from all of it.

pub mod block;
pub mod mode;
mod slurs;
mod throwaway;

use block::Kind as Blocked;
use codec::Handle;

use crate::base::{
    config::Config,
    db::Conn,
    error::{Error, Kind, Result},
};

/// The reference's words.
pub const OFFENSIVE: &str = "Inappropriate language in handle";

pub(super) fn unsupported_email() -> Error {
    Error::invalid("This email address is not supported, please use a different email.")
}

/// For an address that `email::parse` gave. A refusal does not say which rule it was.
pub async fn check_email(config: &Config, conn: &Conn, email: &str) -> Result<()> {
    let domain = email.rsplit('@').next().and_then(block::domain).ok_or_else(unsupported_email)?;
    let is_throwaway = config.accounts.refuse_throwaway_email && throwaway::covers(&domain);
    if is_throwaway || block::covers(conn, Blocked::EmailDomain, &domain).await? {
        return Err(unsupported_email());
    }
    Ok(())
}

pub async fn check_handle(conn: &Conn, handle: &Handle) -> Result<()> {
    if slurs::are_in(handle.as_str()) {
        Err(Kind::InvalidHandle.because(OFFENSIVE))
    } else if block::covers(conn, Blocked::Handle, handle.as_str()).await? {
        Err(Kind::HandleNotAvailable.because("Reserved handle"))
    } else {
        Ok(())
    }
}

pub async fn check_network(conn: &Conn, address: std::net::IpAddr) -> Result<()> {
    if block::covers(conn, Blocked::Network, &address.to_string()).await? {
        return Err(Kind::NotAdmitted.because("This server does not take sign-ups from your network"));
    }
    Ok(())
}
