//! One order, from placing it to the certificate.

use std::time::Duration;

use instant_acme::{
    Account, AuthorizationStatus, CertificateIdentifier, ChallengeType, Identifier, NewOrder, Order, OrderStatus,
    RetryPolicy,
};
use rcgen::{CertificateParams, CertificateSigningRequest, DistinguishedName, KeyPair, PKCS_ECDSA_P256_SHA256};

use super::{Acme, authority::Authority, failure::Failure, hook::Record, plan, zone};
use crate::{
    base::error::Error,
    store::certificate::{Pair, account, lease::Lease, orders},
};

const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_secs(90));

pub async fn obtain(
    acme: &Acme,
    authority: &Authority,
    lease: &Lease,
    replaces: Option<CertificateIdentifier<'static>>,
) -> Result<Pair, Failure> {
    let db = acme.stores.db;
    let entry = &lease.entry;
    // This comes first, so that an authority which is down uses up no limit.
    let account = authority.account(acme).await?;
    let per_week = acme.stores.config.acme.handles_per_week;
    let placed = match entry.account {
        Some(owner) => Some(orders::admit(db, owner, entry.term.is_none(), per_week).await??),
        None => None,
    };
    let ready = async {
        let mut order = match place(&account, &entry.name, replaces).await {
            Err(failure) if failure.is("accountDoesNotExist") || failure.is("unauthorized") => {
                // The authority has lost or closed the account.
                account::forget(db, acme.directory.as_str()).await?;
                place(&authority.account(acme).await?, &entry.name, None).await?
            }
            order => order?,
        };
        let mut records = Vec::new();
        let proved = prove(acme, lease, &mut order, &mut records).await;
        for record in records {
            record.remove().await;
        }
        proved.map(|()| order)
    }
    .await;
    if let (Err(_), Some(placed)) = (&ready, placed) {
        placed.came_to_nothing(db).await?;
    }
    let mut order = ready?;
    let (key, request) = signing_request(&entry.name).map_err(Error::internal)?;
    order.finalize_csr(request.der()).await?;
    Ok(Pair { key: key.serialize_pem().into_bytes().into(), chain: order.poll_certificate(&POLLING).await? })
}

/// The key signs every full handshake, and P-256 does that several times as fast as P-384.
fn signing_request(name: &str) -> Result<(KeyPair, CertificateSigningRequest), rcgen::Error> {
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let mut params = CertificateParams::new([name.to_owned()])?;
    params.distinguished_name = DistinguishedName::new();
    params.serialize_request(&key).map(|request| (key, request))
}

async fn place(account: &Account, name: &str, replaces: Option<CertificateIdentifier<'_>>) -> Result<Order, Failure> {
    let names = [Identifier::Dns(name.to_owned())];
    // An order that names the certificate which it replaces is free of the limits. The authority may not know that
    // field, or may have seen the certificate replaced, as after a restore; a plain order still works then.
    if let Some(old) = replaces {
        match account.new_order(&NewOrder::new(&names).replaces(old)).await {
            Err(instant_acme::Error::Unsupported(_)) => {}
            placed => match placed.map_err(Failure::from) {
                Err(failure @ Failure::Refused(_)) if !failure.is("rateLimited") => {}
                placed => return placed,
            },
        }
    }
    Ok(account.new_order(&NewOrder::new(&names)).await?)
}

/// Shows the authority that the name is ours. It adds to `records` what it asks the hook to publish.
async fn prove(acme: &Acme, lease: &Lease, order: &mut Order, records: &mut Vec<Record>) -> Result<(), Failure> {
    let name = &lease.entry.name;
    let by_dns = name.starts_with('*');
    let mut authorizations = order.authorizations();
    while let Some(authorization) = authorizations.next().await {
        let mut authorization = authorization?;
        if authorization.status != AuthorizationStatus::Pending {
            continue;
        }
        let kind = if by_dns { ChallengeType::Dns01 } else { ChallengeType::Http01 };
        let unoffered = Failure::Unusable(format!("the authority offers no {kind:?} challenge"));
        let mut challenge = authorization.challenge(kind).ok_or(unoffered)?;
        let answer = challenge.key_authorization();
        if !by_dns {
            lease.publish(&challenge.token, answer.as_str()).await?;
        } else if let Some(program) = &acme.stores.config.acme.dns_hook {
            let record = Record { program, name: plan::challenge_name(name), value: answer.dns_value() };
            records.push(record.clone());
            record.add(acme.outbound).await?;
        } else {
            lease.publish(&challenge.token, &answer.dns_value()).await?;
            tokio::time::sleep(zone::STALE_MAX).await;
        }
        challenge.set_ready().await?;
    }
    let outcome = order.poll_ready(&POLLING).await;
    if let Ok(OrderStatus::Ready) = outcome {
        return Ok(());
    }
    // The order says only that it failed. Its challenge says why.
    let mut authorizations = order.authorizations();
    while let Some(Ok(authorization)) = authorizations.next().await {
        if let Some(problem) = authorization.challenges.iter().find_map(|challenge| challenge.error.clone()) {
            return Err(Failure::Refused(problem));
        }
    }
    Err(outcome.map_or_else(Failure::from, |_| Failure::Unusable("the authority dropped the order".to_owned())))
}
