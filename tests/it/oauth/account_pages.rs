//! The pages on which people sign up and look after their account.

use super::{stage::*, surfer::Surfer};
use crate::harness::*;

#[test]
fn no_form_works_without_its_browsers_token_and_no_page_can_be_framed_or_cached() {
    let pds = Pds::builder().env("ATOLL_BRAND_NAME", "Fish & <Chips>").env("ATOLL_BRAND_COLOR", "#FFD700").start();
    let (alice, mut surfer) = alice(&pds);
    let own = surfer.form("/account/handle").1.remove(0).1;
    let foreign = Surfer::new(&pds).open("/account/login").form("/account/login").1.remove(0).1;
    let forms: Vec<_> =
        atoll::serve::web::endpoints().into_iter().filter(|endpoint| endpoint.method() == "POST").collect();
    assert!(forms.len() > 20);
    for path in forms.iter().map(|endpoint| endpoint.name()) {
        for (csrf, site) in [("", "same-origin"), (&foreign, "same-origin"), (&own, "same-site")] {
            let request =
                pds.post(&format!("{path}?owner={}", alice.did)).header("sec-fetch-site", site).form(&[("csrf", csrf)]);
            assert_eq!(surfer.send(request, path).page.status, 403, "{path}");
        }
    }
    for path in ["/account", "/account/security", "/account/apps", "/account/data", "/account/login", "/account/signup"]
    {
        let page = &surfer.open(path).is_at(path).sees("Fish &#38; &#60;Chips&#62;").page;
        let policy = page.header("content-security-policy").unwrap();
        assert!(
            ["default-src 'none'", "frame-ancestors 'none'", "form-action 'self'"]
                .iter()
                .all(|rule| policy.contains(rule))
        );
        assert_eq!(page.header("cache-control"), Some("no-store"));
    }
    pds.get("/account/assets/style.css").send().expect(200).mentions("--brand: #ffd700; --on-brand: #000");
}

#[test]
fn signing_in_replaces_the_cookie_leads_nowhere_else_and_is_asked_for_again_before_a_grave_change() {
    let pds = Pds::start();
    let ((alice, mut surfer), bob) = (alice(&pds), pds.sign_up("bob.test"));
    let (mut copy, alices_tab) = (Surfer { cookies: surfer.cookies.clone(), ..Surfer::new(&pds) }, surfer.page.clone());
    copy.open("/account").is_at("/account");
    surfer
        .open("/account/login?next=//elsewhere.test")
        .submit("/account/login", &[("username", "<b>\0"), ("password", "x")]);
    surfer.is_refused_at("password").does_not_see("<b>").sign_in(&bob).is_at("/account").sees("@bob.test");
    copy.open("/account").is_at("/account/login");

    surfer.page = alices_tab;
    surfer.submit("/account/handle", &[("handle", "alicia")]);
    assert_eq!(
        [&alice, &bob].map(|account| account.query(GET_SESSION, &[]).ok()["handle"].take()),
        ["alicia.test", "bob.test"]
    );

    pds.sql().execute("UPDATE sessions SET created_at = now() - interval '1 hour'");
    surfer.open("/account").submit("/account/email", &[("email", "thief@example.com")]).sees("sign in again");
    assert_eq!(bob.query(GET_SESSION, &[]).ok()["email"], bob.email);
    surfer.open("/.well-known/change-password").is_at("/account/login").sign_in(&bob).is_at("/account/security");
    surfer.submit("/account/logout", &[]).sees("signed out").open("/account").sees("@alicia.test");
    pds.cli(&["accounts", "takedown", &alice.did]).ok();
    surfer
        .open("/account")
        .submit("/account/login", &[("username", &alice.email), ("password", PASSWORD)])
        .sees("taken down");
}

#[test]
fn sign_up_puts_each_error_beside_its_field() {
    let server = Pds::builder().env("ATOLL_INVITE_CODE_REQUIRED", true).env("ATOLL_PASSWORD_MIN_LENGTH", 8);
    let pds = server.env("ATOLL_AVAILABLE_USER_DOMAINS", ".test,.example.test").start();
    pds.cli(&["accounts", "create", "--handle", "taken.test", "--email", "taken@example.com"]).ok();
    let invite =
        text(&pds.admin().procedure("com.atproto.server.createInviteCode", json!({ "useCount": 1 })).ok()["code"]);
    let good = [("invite", &*invite), ("handle", "carol"), ("email", "carol@example.com"), ("password", PASSWORD)];
    let mut surfer = Surfer::new(&pds);
    surfer.open("/account/signup");
    let bad = [
        ("invite", "made-up"),
        ("handle", "no_good"),
        ("handle", "taken"),
        ("handle", "admin"),
        ("email", "carol"),
        ("email", "taken@example.com"),
        ("password", "short"),
    ];
    for (field, value) in bad {
        surfer.submit("/account/signup", &good.map(|(name, good)| (name, if name == field { value } else { good })));
        surfer.is_refused_at(field).does_not_see(PASSWORD);
    }
    surfer.submit("/account/signup", &[&good[..], &[("domain", ".example.test")]].concat()).sees("@carol.example.test");
}

#[test]
fn the_owner_confirms_and_changes_the_email_address_and_the_password() {
    let pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let mailed = |surfer: &mut Surfer, form| {
        let start = pds.log().len();
        surfer.submit(form, &[]).sees("emailed you a code");
        mailed_since(&pds, start, &alice.email)
    };
    let code = mailed(&mut surfer, "/account/email/confirm/code");
    surfer.submit("/account/email/confirm", &[("code", "wrong")]).is_refused_at("code");
    surfer.submit("/account/email/confirm", &[("code", &code)]).sees("is confirmed");
    let code = mailed(&mut surfer, "/account/email/code");
    surfer.submit("/account/email", &[("email", "new@example.com")]).is_refused_at("code");
    surfer.submit("/account/email", &[("email", "new@example.com"), ("code", &code)]).sees("new@example.com");

    surfer
        .open("/account/security")
        .submit("/account/password", &[("current", "wrong"), ("password", "a new one")])
        .is_refused_at("current");
    surfer.submit("/account/password", &[("current", PASSWORD), ("password", "a new one")]).is_at("/account/login");
    alice.query(GET_SESSION, &[]).fails(400, "ExpiredToken");
    pds.sign_in("new@example.com", "a new one");
}

#[test]
fn the_owner_and_nobody_else_ends_grants_sessions_and_app_passwords() {
    let pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let tokens = app.grant(&mut surfer);
    let password = surfer
        .open("/account/apps")
        .submit("/account/app-passwords/create", &[("name", "<script>")])
        .secrets()
        .concat();
    let bot = pds.sign_in("alice.test", &password);
    surfer
        .open("/account/apps")
        .sees("Post and act as you")
        .sees("This browser")
        .sees("&#60;script")
        .does_not_see("<script>");

    let id = |kind: &str| pds.sql().value::<i64>("SELECT id FROM sessions WHERE kind = $1", &[&kind]).to_string();
    let (grant, session) = (id("oauth"), id("password"));
    let mut bob = Surfer::signed_in(&pds, &pds.sign_up("bob.test"));
    bob.open("/account/apps").submit("/account/sessions/revoke", &[("item", &grant)]).confirm();
    let (action, fields) = (format!("/account/sessions/revoke?owner={}", alice.did), bob.form("/account/logout").1);
    bob.send(pds.post(&action).form(&[("csrf", &fields[0].1), ("item", &grant)]), &action).is_at("/account/login");
    app.query(&tokens, GET_SESSION).ok();

    surfer.submit("/account/sessions/revoke", &[]).sees("Disconnect an app on your device?");
    app.query(&tokens, GET_SESSION).ok();
    surfer.confirm().sees("not authorized any app");
    app.has_lost(&tokens);
    surfer.submit("/account/app-passwords/revoke", &[]).confirm();
    surfer.submit("/account/sessions/revoke", &[("item", &session)]).confirm();
    for ended in [alice, bot] {
        ended.query(GET_SESSION, &[]).fails(400, "ExpiredToken");
    }
}

#[test]
fn the_owner_sees_storage_downloads_the_repository_deactivates_and_deletes() {
    let pds = Pds::builder().env("ATOLL_BLOB_MAX_ACCOUNT_BYTES", 3 << 20).start();
    let (alice, mut surfer) = alice(&pds);
    alice.create(post("keepsake")).ok();
    alice.upload("text/plain", vec![b'a'; 1536]).ok();
    surfer.open("/account/data").sees("1.5 KiB of 3 MiB").sees("You have 1.");
    let status = || pds.query("com.atproto.sync.getRepoStatus", &[("did", &alice.did)]);
    let key = alice.key();

    surfer.submit("/account/deactivate", &[]).confirm();
    assert_eq!(status().ok()["status"], "deactivated");
    assert_eq!(
        Export::verify(Car::parse(&surfer.open("/account/repository.car").page.body), &key).texts(),
        ["keepsake"]
    );
    Surfer::new(&pds).open("/account/repository.car").is_at("/account/login");
    surfer.open("/account/data").submit("/account/activate", &[]);
    assert_eq!(status().ok()["active"], true);

    let start = pds.log().len();
    surfer.submit("/account/delete/code", &[]);
    let code = mailed_since(&pds, start, &alice.email);
    surfer.submit("/account/delete", &[("code", &code), ("password", "wrong")]).is_refused_at("password");
    surfer.submit("/account/delete", &[("code", "wrong"), ("password", PASSWORD)]).is_refused_at("code");
    surfer.submit("/account/delete", &[("code", &code), ("password", PASSWORD)]).sees("has been deleted");
    status().fails(400, "RepoNotFound");
}

#[test]
fn too_many_attempts_leave_the_form_with_the_wait() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_ACCOUNT_LOGIN_RATE_LIMIT", 1).start();
    let mut surfer = Surfer::new(&pds);
    surfer.open("/account/login");
    assert!((0..3).any(|_| surfer.submit("/account/login", &[("username", "carol")]).page.status == 429));
    surfer.sees("Too many attempts").sees("Try again in").sees(r#"value="carol""#);
    assert!(surfer.page.header("retry-after").is_some());
}
