use super::Member;
use crate::{blobs::publish, harness::*, oauth::surfer::Surfer};

/// Every address under `/admin`, by the lowest role that may use it.
const ALLOWED: [&str; 3] = [
    " /accounts /account /account/image /signup /invites /limits /blobs /staff /log /account/mail /account/invite \
     /invites/create",
    "/accounts/takedown /accounts/restore /account/takedown /account/restore /account/record/takedown \
     /account/record/restore /account/invites/disable /account/invites/earning /invites/disable /signup/block \
     /signup/unblock /blobs/block /blobs/unblock",
    "/accounts/delete /account/email /account/handle /account/lock /account/factors /account/delete /account/export \
     /signup/mode /limits/set /limits/clear /blobs/purge /staff/grant /staff/revoke",
];

fn paths(roles: &[&str]) -> Vec<String> {
    roles.iter().flat_map(|paths| paths.split(' ')).map(|path| format!("/admin{path}")).collect()
}

/// Sends what any of the forms would, with a good token but from no page of the console.
fn ask(surfer: &mut Surfer, path: &str, target: &Account, cid: &str) -> Response {
    let (_, fields) = surfer.open("/account/login").form("/account/login");
    let csrf = &fields.iter().find(|(name, _)| name == "csrf").unwrap().1;
    let address = format!("{path}?did={}&cid={cid}", target.did);
    let is_form = atoll::serve::endpoints().iter().any(|it| it.name() == path && it.method() == "POST");
    if !is_form {
        return surfer.open(&address).page.clone();
    }
    let fields = [
        ("csrf", csrf.as_str()),
        ("item", "all"),
        ("confirmed", "twice"),
        ("account", &target.did),
        ("subject", &target.did),
        ("role", "owner"),
        ("mode", "closed"),
        ("email", "thief@example.com"),
        ("handle", "thief"),
    ];
    surfer.send(surfer.server.post(&address).form(&fields), &address).page.clone()
}

#[test]
fn the_console_refuses_whoever_lacks_the_role_or_the_factor() {
    let mut known = paths(&ALLOWED);
    let mut served = Vec::from_iter(atoll::serve::endpoints().iter().map(|endpoint| endpoint.name().to_owned()));
    served.retain(|path| path.starts_with("/admin"));
    known.sort();
    served.sort();
    assert_eq!(known, served);

    let pds = Pds::start();
    let user = pds.sign_up("user.test");
    let cid = &text(&publish(&user, "drawing", b"<svg xmlns='http://www.w3.org/2000/svg'/>")["ref"]["$link"]);
    let mut owner = Member::new(&pds, "owner", "olive.test");
    let member = Member::new(&pds, "support", "sam.test");
    let mut browser = member.sign_in(&pds);
    let acts = || pds.sql().count("audit_log WHERE actor LIKE 'did:%'");
    let refuses = |surfer: &mut Surfer, paths: &[String], target: &Account, why: &str| {
        for path in paths {
            let page = ask(surfer, path, target, cid);
            assert!(page.status == 403 && page.text().contains(why), "{path}: {} {}", page.status, page.text());
        }
    };

    let mut stranger = Surfer::new(&pds);
    for path in &known {
        ask(&mut stranger, path, &user, cid);
        stranger.is_at("/account/login");
    }
    for client in [pds.admin().get("/admin"), pds.get("/admin").bearer(&owner.account.access)] {
        assert_eq!(client.send().expect(303).header("location"), Some("/account/login?next=/admin"));
    }
    refuses(&mut Surfer::signed_in(&pds, &user), &known, &user, "not one of them");
    let some = ["/admin", "/admin/account/export", "/admin/staff/grant"].map(str::to_owned);
    refuses(&mut owner.first_browser, &some, &user, "Sign in again");
    refuses(&mut owner.sign_in_with(&pds, &owner.recovery_codes[0]), &some, &user, "Sign in again");
    refuses(&mut browser, &paths(&ALLOWED[1..]), &user, "support role does not allow");

    pds.cli(&["staff", "grant", "sam.test", "--role", "moderator"]).ok();
    refuses(&mut browser, &paths(&ALLOWED[2..]), &user, "moderator role does not allow");
    refuses(&mut browser, &some[2..], &member.account, "moderator role does not allow");
    let mut on_one = paths(&ALLOWED[..2]);
    on_one.retain(|path| path.starts_with("/admin/account/") && !path.ends_with("image"));
    refuses(&mut browser, &on_one, &owner.account, "higher role");
    // Only what cannot hold a script is served as an image.
    ask(&mut browser, "/admin/account/image", &user, cid).expect(404);
    assert_eq!(acts(), 0);

    // The same request works for a role that has the power, and spares the staff.
    assert!(ask(&mut browser, "/admin/accounts/takedown", &user, cid).text().contains("Took down 1 account."));
    assert_eq!(acts(), 1);
    pds.cli(&["staff", "revoke", "sam.test"]).ok();
    refuses(&mut browser, &some, &user, "not one of them");
    let mut browser = owner.sign_in(&pds);
    browser.sees("Overview");
    pds.cli(&["accounts", "reset-factors", "olive.test"]).ok();
    refuses(&mut browser, &some, &user, "Add an authenticator");
}
