//! What each role may do to whom, asked of the functions that the console calls.

use atoll::{
    base::{
        audit::Actor,
        error::{Kind, Result},
    },
    service::{
        mailed_codes::{self, Resend},
        moderation::{
            bulk::{self, Action, Selection},
            details,
        },
        status,
    },
    store::account::{
        self, email, factors, invite,
        staff::{self, Role},
    },
};

use crate::harness::*;

fn is_allowed<T>(work: impl Future<Output = Result<T>>) -> bool {
    let refusal = RUNTIME.block_on(work).err();
    assert!(refusal.as_ref().is_none_or(|error| error.kind() == Kind::Forbidden), "{refusal:?}");
    refusal.is_none()
}

#[test]
fn each_role_does_its_own_work_and_none_on_a_higher_one() {
    let pds = Pds::start();
    let app = pds.app();
    let [user, _, support, moderator, owner] = ["user", "nobody", "sam", "max", "olive"].map(|name| {
        let did = pds.sign_up(&format!("{name}.test")).did;
        RUNTIME.block_on(async { account::get(&app.db.conn().await.unwrap(), &did).await.unwrap() })
    });
    for (account, role) in [(&support, "support"), (&moderator, "moderator"), (&owner, "owner")] {
        assert_eq!(pds.cli(&["staff", "grant", &account.email, "--role", role]).ok()["role"], role);
    }
    assert_eq!(pluck(&pds.cli(&["staff", "list"]).ok()["staff"], "role"), ["moderator", "owner", "support"]);
    pds.cli(&["staff", "revoke", "nobody.test"]).fails("is not staff");

    let of = |account: &account::Account| Actor::Staff(account.did.clone());
    let everyone = [of(&user), of(&support), of(&moderator), of(&owner)];
    let named = Selection::Named(vec!["nobody.test".into()]);
    for (rank, actor) in everyone.iter().enumerate() {
        let allowed = [
            (1, is_allowed(details::of(app, &user, actor))),
            (1, is_allowed(mailed_codes::resend(app, &user, Resend::ResetPassword, actor))),
            (1, is_allowed(invite::create(app.accounts, &[], 1, 1, actor))),
            (2, is_allowed(invite::disable(app.db, &[], &[user.did.as_str()], actor))),
            (2, is_allowed(status::set_takedown(app, &user, None, actor))),
            (2, is_allowed(bulk::plan(app.db, Action::Restore, &named, actor))),
            (3, is_allowed(bulk::plan(app.db, Action::Delete, &named, actor))),
            (3, is_allowed(account::lock_out(app.accounts, &user, actor))),
            (3, is_allowed(email::set(app.accounts, &user, "changed@example.com", actor))),
            (3, is_allowed(factors::reset(app.accounts, &user, actor))),
            (3, is_allowed(staff::grant(app.db, &support, Role::Support, actor))),
            (3, is_allowed(status::delete(app, &user, actor))),
        ];
        assert_eq!(allowed.map(|(_, allowed)| allowed), allowed.map(|(least, _)| rank >= least), "{actor:?}");
    }
    assert!(!is_allowed(staff::grant(app.db, &moderator, Role::Owner, &of(&moderator))));
    assert!(!is_allowed(status::set_takedown(app, &owner, Some("coup"), &of(&moderator))));
    assert!(!is_allowed(invite::disable(app.db, &[], &[owner.did.as_str()], &of(&moderator))));
    assert!(!is_allowed(mailed_codes::resend(app, &moderator, Resend::ResetPassword, &of(&support))));
    assert_eq!(pds.sql().count("accounts WHERE status <> 'active'") + pds.sql().count("email_codes"), 0);

    assert!(is_allowed(status::set_takedown(app, &support, Some("rogue"), &of(&moderator))));
    pds.cli(&["staff", "revoke", "max.test"]).ok();
    for former in [&support, &moderator] {
        assert!(!is_allowed(details::of(app, &owner, &of(former))));
    }

    let history = |filters: &str, field| {
        let line = Vec::from_iter(["moderation", "history"].into_iter().chain(filters.split(' ')));
        pluck(&pds.cli(&line).ok()["entries"], field)
    };
    assert_eq!(history("--by Sam.test", "operation"), ["atoll.accounts.resend_mail", "atoll.invites.create"]);
    assert_eq!(history("--action takedown --account sam@example.com", "actorHandle"), ["max.test"]);
    assert_eq!(history("--action resend-mail --newest-first", "actorHandle"), ["olive.test", "max.test", "sam.test"]);
    assert_eq!(history("--by operator --action staff.revoke --since 2020-01-01", "handle"), ["max.test"]);
    assert!(history("--until 2020-01-01", "id").is_empty() && history("--action take", "id").is_empty());
}
