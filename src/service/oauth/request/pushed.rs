//! What an app asks for, and the rules by which that is accepted.

use std::collections::HashSet;

use codec::AtIdentifier;
use protocol::scope::Scope;
use serde::Deserialize;

use super::{Parameters, Prompt, ResponseMode};
use crate::{
    base::error::{Error, OauthCode, Result},
    service::oauth::{
        Oauth,
        client::{Authenticated, Client},
        dpop::{self, Proof},
    },
};

const STATE_MAX_BYTES: usize = 4096;

#[derive(Deserialize)]
pub struct Pushed {
    response_type: String,
    #[serde(default)]
    response_mode: ResponseMode,
    redirect_uri: Option<String>,
    scope: Option<String>,
    state: Option<String>,
    code_challenge: String,
    code_challenge_method: String,
    prompt: Option<Prompt>,
    login_hint: Option<String>,
    dpop_jkt: Option<String>,
}

impl Pushed {
    pub(super) fn accept(self, oauth: &Oauth, sender: Authenticated, proof: Option<&Proof>) -> Result<Parameters> {
        let client = &sender.client;
        if self.response_type != "code" {
            return Err(OauthCode::UnsupportedResponseType.because("response_type must be code"));
        }
        let challenge = self.code_challenge.trim_end_matches('=');
        let is_digest = data_encoding::BASE64URL_NOPAD.decode(challenge.as_bytes()).is_ok_and(|hash| hash.len() == 32);
        if self.code_challenge_method != "S256" || !is_digest {
            return Err(Error::invalid("code_challenge must be a SHA-256 hash in base64url, and its method S256"));
        }
        if self.state.as_ref().is_some_and(|state| state.len() > STATE_MAX_BYTES) {
            return Err(Error::invalid(format!("state is over {STATE_MAX_BYTES} bytes")));
        }
        if self.prompt == Some(Prompt::None) && !client.keeps_consent(oauth.config) {
            return Err(Error::invalid("A public client cannot use prompt=none"));
        }
        if proof.zip(self.dpop_jkt.as_ref()).is_some_and(|(proof, named)| proof.jkt != *named) {
            return Err(dpop::refuse("dpop_jkt is not the key of the DPoP proof"));
        }
        let redirect_uri = client.metadata.redirect(self.redirect_uri.as_deref());
        let hint = self.login_hint.map(|hint| hint.trim().trim_start_matches('@').parse::<AtIdentifier>()).transpose();
        Ok(Parameters {
            client_id: client.id.clone(),
            dpop_key: proof.map(|proof| proof.jkt.clone()).or(self.dpop_jkt),
            code_challenge: challenge.into(),
            redirect_uri: redirect_uri
                .ok_or_else(|| Error::invalid("redirect_uri is not one that the client declares"))?,
            response_mode: self.response_mode,
            scope: understood(client, self.scope.as_deref().unwrap_or_default())?,
            state: self.state,
            prompt: self.prompt,
            login_hint: hint
                .map_err(|_| Error::invalid("login_hint must be a handle or a DID"))?
                .map(|hint| hint.to_string()),
            client_key: sender.key,
        })
    }
}

/// The scopes that this server knows, once each. All that are asked for must be declared, known or not.
fn understood(client: &Client, asked: &str) -> Result<String> {
    let declared: HashSet<&str> = client.metadata.scope.split(' ').collect();
    if let Some(scope) = asked.split_whitespace().find(|scope| !declared.contains(scope)) {
        let scope = &scope[..scope.floor_char_boundary(200)];
        return Err(
            OauthCode::InvalidScope.because(format!("The scope {scope} is not declared in the client's metadata"))
        );
    }
    let mut seen = HashSet::new();
    let known: Vec<_> =
        asked.split_whitespace().filter(|scope| seen.insert(*scope) && Scope::parse(scope).is_some()).collect();
    if !known.contains(&"atproto") {
        return Err(OauthCode::InvalidScope.because("The scope atproto is required"));
    }
    Ok(known.join(" "))
}
