//! What the account stores, a copy of it, and the ways to leave.

use askama::Template;

use super::{AccountHolder, Frame, Need, action, view};
use crate::{
    base::error::Result,
    serve::{
        http::{Body, Response},
        web::{
            next::{Blame, FormResult, Next},
            page::{Page, attachment, render},
            paths::{SIGN_IN, Section},
            sign_in::check_password,
            wording,
        },
        xrpc::Endpoint,
    },
    service::{
        archive,
        status::{self, Deactivation},
    },
    store::{
        account::{
            Requester,
            code::Purpose,
            quota::{Quota, Quotas},
        },
        blob, repo,
    },
};

const HERE: &str = Section::Data.path();

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(HERE, HERE, Need::SignIn, show),
        view("/account/repository.car", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            let account = &owner.account;
            let file = repo::read::export(owner.visit.app.repos, account.id, account.did.clone(), None).await?;
            attachment(&owner.account.handle, "car", "application/vnd.ipld.car", Body::stream(file))
        }),
        view("/account/everything.zip", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            let file = archive::export(owner.visit.app, &owner.account, Requester::Owner).await?;
            attachment(&owner.account.handle, "zip", "application/zip", Body::stream(file))
        }),
        action("/account/deactivate", HERE, Need::RecentSignIn, deactivate),
        action("/account/activate", HERE, Need::RecentSignIn, activate),
        action("/account/delete/code", HERE, Need::SignIn, async |owner: &AccountHolder<'_>| {
            owner.send_code(Purpose::DeleteAccount).await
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
    amount: String,
    used: u64,
    quota: u64,
}

impl Gauge {
    /// Each kind has a quota in bytes and one in pieces, given as use and limit. The fuller one is shown.
    fn new(label: &'static str, detail: String, bytes: (i64, u64), pieces: (i64, u64), piece: &str) -> Self {
        let [bytes, pieces] = [bytes, pieces].map(|(used, quota)| (used.unsigned_abs(), quota));
        let share = |(used, quota): (u64, u64)| used as f64 / quota.max(1) as f64;
        let ((used, quota), amount) = match share(pieces) > share(bytes) {
            true => (pieces, format!("{} of {} {piece}", pieces.0, pieces.1)),
            false => (bytes, format!("{} of {}", wording::bytes(bytes.0), wording::bytes(bytes.1))),
        };
        Self { label, detail, amount, used, quota }
    }
}

async fn show(owner: &AccountHolder<'_>) -> Result<Response> {
    let frame = &owner.frame(Section::Data);
    let conn = owner.visit.app.db.conn().await?;
    let records = repo::summary(&conn, owner.account.id).await?;
    let files = blob::usage(&conn, owner.account.id).await?;
    let quotas = Quotas::of(owner.visit.app.config, &conn, owner.account.id).await?;
    let gauges = [
        Gauge::new(
            "Records",
            format!("Posts, likes and follows, with their history. You have {}.", records.records),
            (records.bytes, quotas.get(Quota::RepoBytes)),
            (records.blocks, quotas.get(Quota::RepoBlocks)),
            "stored pieces",
        ),
        Gauge::new(
            "Files",
            format!(
                "Images and videos. You have {}, which take {}.",
                files.count,
                wording::bytes(files.bytes.unsigned_abs())
            ),
            (files.bytes, quotas.get(Quota::BlobBytes)),
            (files.count, quotas.get(Quota::BlobCount)),
            "files",
        ),
    ];
    let stay = blob::cleanup::stay(owner.visit.app.blobs.config, &conn).await?;
    let files_stay_days = stay.map(|stay| stay.as_secs().div_ceil(24 * 60 * 60));
    render(&frame.page, &Data { frame, page: &frame.page, gauges, files_stay_days })
}

async fn deactivate(owner: &AccountHolder<'_>) -> FormResult {
    status::deactivate(owner.visit.app, &owner.account, Deactivation::default(), Requester::Owner).await?;
    // The page says so for as long as it is true.
    Ok(owner.done())
}

async fn activate(owner: &AccountHolder<'_>) -> FormResult {
    status::activate_own(owner.visit.app.identities, &owner.account).await?;
    Ok(owner.done().say("You have activated your account."))
}

async fn delete(owner: &AccountHolder<'_>) -> FormResult {
    let signed_in =
        check_password(owner.visit, owner.account.did.as_str(), owner.field("password")).await.at("password")?;
    status::delete_own(owner.visit.app, signed_in, owner.field("code")).await.at("code")?;
    Ok(Next::to(SIGN_IN).say("Your account has been deleted."))
}
