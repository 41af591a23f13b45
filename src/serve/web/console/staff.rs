//! Who is staff, and in which role.

use askama::Template;

use super::{Frame, STAFF, Staffer, action, view};
use crate::{
    base::error::{Error, Result},
    serve::{
        http::Response,
        web::{
            next::{Blame, FormResult},
            page::{Page, render},
            wording,
        },
        xrpc::Endpoint,
    },
    store::account::staff::{self, Member, Power, Role},
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        view(STAFF, Power::Look, show),
        action("/admin/staff/grant", STAFF, Power::Manage, grant),
        action("/admin/staff/revoke", STAFF, Power::Manage, revoke),
    ]
}

#[derive(Template)]
#[template(path = "console/staff.html")]
struct Staff<'a> {
    frame: &'a Frame<'a>,
    page: &'a Page<'a>,
    members: Vec<Member>,
}

async fn show(staffer: &Staffer<'_>) -> Result<Response> {
    let frame = &staffer.frame(STAFF);
    render(&frame.page, &Staff { frame, page: &frame.page, members: staff::list(&staffer.conn().await?).await? })
}

async fn grant(staffer: &Staffer<'_>) -> FormResult {
    let role = Role::from_word(staffer.field("role")).ok_or_else(|| Error::invalid("Choose a role."))?;
    let account = staffer.find(staffer.field("account")).await.at("account")?;
    staff::grant(staffer.app.db, &account, role, &staffer.actor).await?;
    staffer.done(format!("@{} now has the {} role.", account.handle, role.as_str()))
}

async fn revoke(staffer: &Staffer<'_>) -> FormResult {
    let account = staffer.find(staffer.field("item")).await?;
    staff::revoke(staffer.app.db, &account, &staffer.actor).await?;
    staffer.done(format!("@{} is no longer staff.", account.handle))
}
