//! The pages forgive slips, without scripts too. [`Surfer`] itself sends each form twice and reloads its result.

use super::{stage::*, surfer::Surfer};
use crate::harness::*;

#[test]
fn a_form_that_two_nodes_get_at_once_works_once_and_shows_its_result_to_that_session_only() {
    let pds = Pds::start();
    let ((alice, mut surfer), node) = (alice(&pds), pds.node().start());
    let (action, mut fields) = surfer.open("/account/apps").form("/account/app-passwords/create");
    fields.retain(|(name, _)| name != "name");
    fields.push(("name".into(), "bot".into()));
    let fields: Vec<_> = fields.iter().map(|(name, value)| (&**name, &**value)).collect();
    let sendings = [&pds, &node, &pds, &node].map(|server| surfer.with_cookies(server.post(&action).form(&fields)));
    let results =
        sendings.map(|request| std::thread::spawn(move || request.send())).map(|thread| thread.join().unwrap());
    let result = results[0].header("location").unwrap();
    assert!(results.iter().all(|other| other.header("location") == Some(result)));
    let password = surfer.open(result).secrets().concat();
    assert_eq!(surfer.page.header("cache-control"), Some("no-store"));
    pds.sign_in("alice.test", &password);
    assert_eq!(["app_passwords", "browser_sessions"].map(|table| pds.sql().count(table)), [1, 1]);

    Surfer::signed_in(&pds, &alice).open(result).is_at("/account/apps").does_not_see(&password);
    surfer.open(&result.replace("/account/apps", "/account/data")).does_not_see(&password);
    let mut later = Surfer { cookies: surfer.cookies.clone(), ..Surfer::new(&pds) };
    surfer.open(result).sees(&password);
    pds.sql().execute("UPDATE form_results SET expires_at = now()");
    surfer.open(result).is_at("/account/apps").does_not_see(&password);
    pds.sql().execute("UPDATE form_results SET expires_at = now() + interval '1 minute'");
    later.open(result).sees(&password);
    later.open("/account").submit("/account/logout", &[]).open(result).is_at("/account/login");
    later.sign_in(&alice).open(result).does_not_see(&password);
    assert_eq!(later.send(pds.post(&action).form(&fields), &action).page.status, 403);
}

#[test]
fn a_late_change_is_offered_again_to_its_own_account_only_and_each_tab_keeps_its_account() {
    let pds = Pds::start();
    let ((alice, mut surfer), bob) = (alice(&pds), pds.sign_up("bob.test"));
    let age = || pds.sql().execute("UPDATE sessions SET created_at = now() - interval '1 hour'");
    let handles = || [&alice, &bob].map(|account| account.query(GET_SESSION, &[]).ok()["handle"].take());
    age();
    surfer.submit("/account/handle", &[("handle", "alicia")]).is_at("/account/login").sees("Nothing has changed yet");
    let detour = surfer.path.clone();
    surfer.sign_in(&bob).sees("@bob.test").sees("was not made").does_not_see("alicia");
    let offer = surfer.open(&detour).sign_in(&alice).sees(r#"value="alicia""#).sees("send it again").path.clone();
    assert_eq!(handles(), ["alice.test", "bob.test"]);
    surfer.submit("/account/handle", &[]).sees("changed to @alicia.test");
    surfer.open(&offer).does_not_see("Nothing has changed yet");

    surfer.open("/account/security");
    age();
    surfer.submit("/account/password", &[("current", PASSWORD), ("password", "a new one")]);
    surfer.submit("/account/login", &[("username", "alicia"), ("password", PASSWORD)]).is_at("/account/security");
    surfer.sees("Nothing has changed yet").does_not_see("a new one").does_not_see(PASSWORD);

    let tab = surfer.open("/account/data").path.clone();
    surfer.open("/account/choose").submit("/account/choose", &[("item", &bob.did)]).sees("@bob.test");
    let download = format!("/account/repository.car?owner={}", alice.did);
    surfer.open(&tab).sees(&download).open(&download);
    assert_eq!(surfer.page.header("content-disposition"), Some(r#"attachment; filename="alicia.test.car""#));
    age();
    surfer.open(&tab).submit("/account/deactivate", &[]).confirm().submit("/account/login", &[("password", PASSWORD)]);
    assert_eq!(alice.query(GET_SESSION, &[]).ok()["active"], true);
    let result =
        surfer.sees("Deactivate your account?").confirm().sees("@alicia.test").sees("is deactivated").path.clone();
    surfer.submit("/account/activate", &[]).open(&result).does_not_see("is deactivated");
}

#[test]
fn a_spent_budget_for_pages_keeps_the_form_and_the_way_back_to_the_app() {
    let server = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "");
    let pds = server.env("ATOLL_ACCOUNT_BROWSER_RATE_LIMIT", 2).start();
    let mut surfer = Surfer::new(&pds);
    let sign_in = OauthApp::loopback(&pds, GENERIC).ask(&mut surfer, json!({})).path.clone();
    surfer.submit("/account/login", &[("username", "carol"), ("password", PASSWORD)]);
    surfer.sees("Too many pages").sees("Try again in").sees(r#"value="carol""#).sees("/oauth/cancel?request=");
    assert!(surfer.page.status == 429 && surfer.page.header("retry-after").is_some());
    let cancel = sign_in.replace("/account/login", "/oauth/cancel");
    surfer.open(&sign_in).sees("Try again in").sees(&cancel);
    assert_eq!(surfer.open(&cancel).answer("error"), "access_denied");
}

#[test]
fn a_browser_at_a_wrong_address_gets_a_page_and_a_program_gets_json() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    surfer.open("/account/").is_at("/account").open("/account/handle").is_at("/account");
    surfer.open("/account/login/passkey").is_at("/account/login").open("/account/login/code").is_at("/account/login");
    for path in ["/account/nothing", "/acount", "/oauth/token"] {
        assert_eq!(surfer.open(path).sees("There is no page").page.status, 404);
    }
    pds.get("/account/nothing").fails(404, "NotFound");
}
