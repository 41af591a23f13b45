//! Whose token a request carries, as far as its signature tells.

use super::Credential;
use crate::{serve::xrpc::Call, service::oauth::access, store::account::token::AccessToken};

/// The DID, and after it any `client_id`. This picks a request's budgets, and admits nobody.
pub fn names(call: &Call) -> Vec<String> {
    match Credential::of(call) {
        Ok(Credential::Bearer(token)) => {
            Vec::from_iter(AccessToken::verify(call.app.accounts, token).map(|token| token.did.to_string()))
        }
        Ok(Credential::Dpop(token)) => access::holders(call.app.accounts, token).map(Vec::from).unwrap_or_default(),
        _ => Vec::new(),
    }
}
