//! All about one account.

use askama::Template;

use super::{
    ACCOUNT, ACCOUNTS, Frame, Staffer,
    log::describe,
    records::{self, Record},
    view,
};
use crate::{
    base::error::Result,
    serve::{
        http::Response,
        web::{
            page::{Page, render},
            paths::with,
            wording::{self, amount, moment},
        },
        xrpc::Endpoint,
    },
    service::{
        limits::{self, Budget, Sizes, Subject},
        moderation::{
            details::{self, Details},
            history::{self, Entry, Filter, Order},
        },
    },
    store::account::{
        invite_tree::{self, Relative},
        quota::Quota,
        refusal::Refusal,
        staff::Power,
    },
};

const HISTORY_SHOWN: u32 = 10;
const SESSIONS_SHOWN: usize = 20;

pub fn endpoints() -> Vec<Endpoint> {
    vec![view(ACCOUNT, Power::Look, show)]
}

#[derive(Template)]
#[template(path = "console/account.html")]
struct AccountPage<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    details: &'a Details,
    /// Names the account, as the query of an address.
    query: String,
    outranks_viewer: bool,
    refusals: &'a [Refusal],
    gauges: Vec<Gauge>,
    credentials: [(&'a str, Vec<String>); 4],
    records: Vec<Record>,
    tree: Vec<Relative>,
    entries: Vec<Entry>,
}

impl AccountPage<'_> {
    fn may(&self, power: Power) -> bool {
        self.frame.may(power) && !self.outranks_viewer
    }

    fn has_notable_limit(&self) -> bool {
        self.gauges.iter().any(|gauge| gauge.is_own || gauge.is_spent)
    }

    fn at(&self, measure: &str) -> String {
        format!("{ACCOUNT}/{measure}{}", self.query)
    }
}

struct Gauge {
    name: String,
    is_own: bool,
    is_spent: bool,
    words: String,
}

impl Gauge {
    fn of_quota(quota: Quota, used: u64, limit: u64, own: &Sizes) -> Self {
        let (name, size) = (quota.as_str(), |size| super::limits::size(quota.as_str(), size));
        let words = format!("{} of {}", size(used), size(limit));
        Self { name: name.into(), is_own: own.contains_key(name), is_spent: used >= limit, words }
    }

    fn of_budget(Budget { name, limit, own, used, window_seconds }: Budget) -> Self {
        let size = |size: u32| super::limits::size(&name, size.into());
        let most = format!("{} in {}", size(limit), wording::wait(window_seconds.into()));
        let words = match used {
            _ if limit == 0 => "no limit".into(),
            Some(used) => format!("{} of {most}", size(used)),
            None => most,
        };
        Self { is_spent: limit > 0 && used.is_some_and(|used| used >= limit), is_own: own, words, name }
    }
}

fn gauges(Details { repo, blobs, quotas, .. }: &Details, own: &Sizes, budgets: Vec<Budget>) -> Vec<Gauge> {
    let quotas = [
        Gauge::of_quota(Quota::RepoBytes, repo.bytes as u64, quotas.repo_bytes, own),
        Gauge::of_quota(Quota::RepoBlocks, repo.blocks as u64, quotas.repo_blocks, own),
        Gauge::of_quota(Quota::BlobBytes, blobs.bytes as u64, quotas.blob_bytes, own),
        Gauge::of_quota(Quota::BlobCount, blobs.count as u64, quotas.blob_count, own),
    ];
    quotas.into_iter().chain(budgets.into_iter().map(Gauge::of_budget)).collect()
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let (app, frame) = (staffer.app, &staffer.frame(ACCOUNTS));
    let account = &staffer.find(staffer.asked("did")).await?;
    let details = &details::of(app, account, &staffer.actor).await?;
    let budgets = limits::budgets_of(app.config, app.db, &app.limiter, account).await?;
    let about = Filter { account: Some(account.did.to_string()), ..Filter::default() };
    let entries = history::page(app.db, &about, Order::NewestFirst, None, HISTORY_SHOWN, &staffer.actor).await?;
    let conn = staffer.conn().await?;
    let template = AccountPage {
        frame,
        page: &frame.page,
        details,
        query: with("", "did", account.did.as_str()),
        outranks_viewer: details.account.role > Some(staffer.role),
        refusals: &details.refusals,
        gauges: gauges(details, &limits::own(&conn, &Subject::Account(account.clone())).await?, budgets),
        credentials: credentials(details),
        records: records::latest(&conn, account).await?,
        tree: invite_tree::around(&conn, &account.did).await?,
        entries,
    };
    render(&frame.page, &template)
}

fn credentials(details: &Details) -> [(&'static str, Vec<String>); 4] {
    let factors = [(details.factors.totp, "Authenticator app"), (details.factors.emailed_codes, "Emailed codes")];
    let factors = factors.into_iter().filter(|(is_on, _)| *is_on).map(|(_, name)| name.to_owned());
    let passkeys = details.passkeys.iter().map(|key| format!("Passkey “{}”, of {}", key.name, moment(key.created_at)));
    let sessions = details.sessions.iter().take(SESSIONS_SHOWN).map(|session| {
        let app = session.app.as_ref().map(|app| format!(" ({app})")).unwrap_or_default();
        format!("{}{app}, since {}", session.kind.as_str().replace('_', " "), moment(session.created_at))
    });
    let rest = details.sessions.len().checked_sub(SESSIONS_SHOWN).filter(|rest| *rest > 0);
    let passwords = details.app_passwords.iter().map(|it| format!("“{}”, of {}", it.name, moment(it.created_at)));
    let mail = details.mail.iter().map(|letter| {
        format!("{}: {}, {}", letter.kind.replace('_', " "), letter.outcome.as_str(), moment(letter.queued_at))
    });
    [
        ("Second factors", factors.chain(passkeys).collect()),
        ("Sessions", sessions.chain(rest.map(|rest| format!("and {}", amount(rest as i64, "other")))).collect()),
        ("App passwords", passwords.collect()),
        ("Recent mail", mail.collect()),
    ]
}
