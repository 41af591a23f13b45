//! `com.atproto.admin`. A moderation service may judge and inform; only the operator may change credentials.

mod accounts;
mod invites;
mod subjects;

use crate::{base::ratelimit::Bucket, serve::xrpc::Endpoint};

pub fn endpoints() -> Vec<Endpoint> {
    let all = [accounts::endpoints(), invites::endpoints(), subjects::endpoints()];
    all.into_iter().flatten().map(|endpoint| endpoint.rate(Bucket::Admin)).collect()
}
