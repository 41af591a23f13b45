//! Why an order failed.

use instant_acme::Problem;

use crate::{base::error::Error, store::certificate::orders::Limit};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing is wrong with the name, and trying again costs nothing.
    #[error("the authority is unavailable: {0}")]
    Outage(String),
    #[error("the authority refused: {}", describe(.0))]
    Refused(Problem),
    #[error("ATOLL_ACME_DNS_HOOK failed: {0}")]
    Hook(String),
    #[error("{0}")]
    Unusable(String),
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error(transparent)]
    Local(#[from] Error),
}

impl Failure {
    /// Whether the authority gave this type of problem, as RFC 8555 names it.
    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Refused(problem) if kind(problem) == name)
    }
}

fn kind(problem: &Problem) -> &str {
    problem.r#type.as_deref().unwrap_or("unknown").trim_start_matches("urn:ietf:params:acme:error:")
}

fn describe(problem: &Problem) -> String {
    let details = problem.detail.iter().chain(problem.subproblems.iter().filter_map(|part| part.detail.as_ref()));
    format!("{} ({})", details.map(String::as_str).collect::<Vec<_>>().join("; "), kind(problem))
}

impl From<instant_acme::Error> for Failure {
    fn from(error: instant_acme::Error) -> Self {
        match error {
            instant_acme::Error::Api(problem) if matches!(kind(&problem), "serverInternal" | "badNonce") => {
                Self::Outage(describe(&problem))
            }
            instant_acme::Error::Api(problem) => Self::Refused(problem),
            other => Self::Outage(other.to_string()),
        }
    }
}
