//! What the account stores, a copy of it, and the ways to leave.

use askama::Template;
use http::{StatusCode, header};

use super::{AccountHolder, FormResult, Frame, Need, Then, action, view};
use crate::{
    base::error::{Error, Result},
    serve::{
        http::{Body, Response, respond},
        web::{
            page::{Blame, Notice, Page, keep_private, render},
            paths::Section,
            sign_in::check_password,
            wording,
        },
        xrpc::Endpoint,
    },
    service::status::{self, Deactivation},
    store::{
        account::{Requester, code::Purpose},
        blob, repo,
    },
};

const HERE: Section = Section::Data;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view("/account/repository.car", HERE, Need::SignIn, download),
        action("/account/deactivate", HERE, Need::RecentSignIn, deactivate),
        action("/account/activate", HERE, Need::RecentSignIn, activate),
        action("/account/delete/code", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            owner.send_code(Purpose::DeleteAccount, HERE, "delete").await
        }),
        action("/account/delete", HERE, Need::SignIn, delete),
    ]
}

#[derive(Template)]
#[template(path = "account/data.html")]
struct Data<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    gauges: [Gauge; 2],
    /// For how many days the files of a deleted account stay, rounded up. `None` leaves it to the operator.
    files_stay_days: Option<u64>,
}

struct Gauge {
    label: &'static str,
    detail: String,
    used: u64,
    quota: u64,
}

pub(super) async fn show(owner: &AccountHolder<'_>, frame: &Frame<'_>) -> Result<Response> {
    let config = owner.visit.app.config;
    let conn = owner.visit.app.db.conn().await?;
    let records = repo::summary(&conn, owner.account.id).await?;
    let files = blob::usage(&conn, owner.account.id).await?;
    let gauges = [
        Gauge {
            label: "Records",
            detail: format!("Posts, likes and follows, with their history. You have {}.", records.records),
            used: records.bytes.unsigned_abs(),
            quota: config.repos.max_bytes,
        },
        Gauge {
            label: "Files",
            detail: format!(
                "Images and videos. You have {} of at most {}.",
                files.count, config.blobs.max_account_count
            ),
            used: files.bytes.unsigned_abs(),
            quota: config.blobs.max_account_bytes,
        },
    ];
    let stay = blob::cleanup::stay(owner.visit.app.blobs.config, &conn).await?;
    let files_stay_days = stay.map(|stay| stay.as_secs().div_ceil(24 * 60 * 60));
    render(&frame.page, &Data { frame, page: &frame.page, gauges, files_stay_days })
}

async fn download(owner: &AccountHolder<'_>) -> Result<Response> {
    let account = &owner.account;
    let file = repo::read::export(owner.visit.app.repos, account.id, account.did.clone(), None).await?;
    let mut response = respond(StatusCode::OK, "application/vnd.ipld.car", Body::stream(file));
    let disposition = format!("attachment; filename=\"{}.car\"", account.handle);
    response.headers_mut().insert(header::CONTENT_DISPOSITION, disposition.try_into().map_err(Error::internal)?);
    keep_private(response.headers_mut());
    Ok(response)
}

async fn deactivate(owner: &AccountHolder<'_>) -> FormResult {
    status::deactivate(owner.visit.app, &owner.account, Deactivation::default(), Requester::Owner).await?;
    Ok(Then::Say(Notice::Deactivated))
}

async fn activate(owner: &AccountHolder<'_>) -> FormResult {
    status::activate_own(owner.visit.app.identities, &owner.account).await?;
    Ok(Then::Say(Notice::Activated))
}

async fn delete(owner: &AccountHolder<'_>) -> FormResult {
    let signed_in =
        check_password(owner.visit, owner.account.did.as_str(), owner.field("password")).await.at("password")?;
    status::delete_own(owner.visit.app, signed_in, owner.field("code")).await.at("code")?;
    Ok(Then::Leave(Notice::Deleted))
}
