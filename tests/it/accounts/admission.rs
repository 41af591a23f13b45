//! Modes, blocks and the check against bots.

use atoll::service::bot_check::ROUNDS;
use aws_lc_rs::pbkdf2;

use super::{ask, call, race};
use crate::{harness::*, oauth::surfer::Surfer};

/// `createAccount` for a DID that `old` hosts.
fn arrival(old: &Pds, new: &Pds, handle: &str) -> Request {
    let mover = old.sign_up(handle);
    let token = ask(&mover, "getServiceAuth").param("aud", text(&ask(new, "describeServer").ok()["did"]));
    let token = text(&token.param("lxm", "com.atproto.server.createAccount").ok()["token"]);
    new.sign_up_request(handle).with("did", &mover.did).bearer(&token)
}

fn on_page<'a>(surfer: &'a mut Surfer, name: &str, email: &str, more: &[(&str, &str)]) -> &'a mut Surfer {
    let typed = [&[("handle", name), ("email", email), ("password", PASSWORD)], more].concat();
    surfer.open("/account/signup").submit("/account/signup", &typed)
}

#[test]
fn a_mode_overrides_the_settings_until_it_is_given_back() {
    let old = Pds::start();
    let pds = Pds::builder().env("ATOLL_PLC_DIRECTORY_URL", old.plc_url()).start();
    let invite = pds.cli(&["invites", "create", "--uses", "9"]).ok()["code"].take();
    let invited = |request: &Request| request.clone().with("inviteCode", &invite);
    let (alice, mover) = (pds.sign_up_request("alice.test"), arrival(&old, &pds, "mover.test"));

    pds.cli(&["signup", "mode", "closed"]).ok();
    for request in [&alice, &mover] {
        invited(request).fails(400, "InvalidRequest").mentions("sign-ups");
    }
    eventually("the page is shut", || pds.get("/account/signup").send().status == 403);
    pds.cli(&["signup", "mode", "migration"]).ok();
    invited(&alice).fails(400, "InvalidRequest");
    mover.fails(400, "InvalidInviteCode");
    invited(&mover).ok();
    pds.cli(&["signup", "mode", "Invite"]).ok();
    alice.fails(400, "InvalidInviteCode");
    assert_eq!(ask(&pds, "describeServer").ok()["inviteCodeRequired"], true);
    invited(&alice).ok();
    assert_eq!(pds.cli(&["signup", "mode", "settings"]).ok(), json!({ "mode": "open", "fromSettings": true }));
    pds.sign_up("bob.test");
    pds.cli(&["signup", "mode", "ajar"]).fails("possible values");
}

#[test]
fn blocks_and_built_in_rules_hold_at_sign_up_and_for_changes() {
    let pds = Pds::builder().env("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.1").start();
    let block = |args: &[&str]| pds.cli(&[&["signup", "block"], args].concat());
    let early = Account::from_session(&pds, &pds.sign_up_request("casino1.test").with("email", "a@spam.example").ok());
    assert_eq!(block(&["--email-domain", "@Spam.Example", "--note", "A wave"]).ok()["value"], "spam.example");
    block(&["--email-domain", "bücher.example"]).ok();
    block(&["--handle", "casino*"]).ok();
    assert!(block(&["--network", "192.0.2.9/24", "--expires", "7d"]).ok()["expiresAt"].is_string());
    block(&["--network", "2001:db8::1"]).ok();
    for (flag, value) in [("--handle", "*"), ("--handle", "a%"), ("--email-domain", "a@b.c"), ("--network", "x")] {
        block(&[flag, value]).fails("A ");
    }

    let alice = pds.sign_up("alice.test");
    let bob = pds.sign_up_request("bob.test");
    for email in
        ["b@spam.example", "b@a.SPAM.example", "b@xn--bcher-kva.example", "b@mailinator.com", "b@x.yopmail.com"]
    {
        bob.clone().with("email", email).fails(400, "InvalidRequest").mentions("not supported");
        call(&alice, "updateEmail", json!({ "email": email })).fails(400, "InvalidRequest").mentions("not supported");
    }
    let rename =
        |account: &Account, handle| account.procedure("com.atproto.identity.updateHandle", json!({ "handle": handle }));
    for (handle, error) in [
        ("casino77.test", "HandleNotAvailable"),
        ("team.test", "HandleNotAvailable"),
        ("password.test", "HandleNotAvailable"),
        ("t0welhead.test", "InvalidHandle"),
    ] {
        bob.clone().with("handle", handle).fails(400, error);
        rename(&alice, handle).fails(400, error);
    }
    for address in ["192.0.2.200", "2001:db8::2"] {
        bob.clone().header("x-forwarded-for", address).fails(400, "InvalidRequest").mentions("your network");
    }
    on_page(&mut Surfer::new(&pds), "bob", "b@spam.example", &[]).is_refused_at("email");
    on_page(&mut Surfer::new(&pds), "casino", "b@example.com", &[]).is_refused_at("handle");
    let mut blocked = Surfer::new(&pds.with_header("x-forwarded-for", "192.0.2.1"));
    on_page(&mut blocked, "bob", "alice@example.com", &[]).sees("your network");

    // Neither look-alikes, nor what an account has already, nor an operator is refused.
    for email in ["a@notspam.example", "a@duck.com", "a@mozmail.com", "a@gmail.com", "a@proton.me"] {
        call(&alice, "updateEmail", json!({ "email": email })).send().expect(200);
    }
    rename(&alice, "nocasino.test").send().expect(200);
    rename(&early, "casino1.test").send().expect(200);
    pds.cli(&["accounts", "create", "--handle", "casino2.test", "--email", "c@mailinator.com"]).succeeds();

    pds.sql().execute("UPDATE signup_blocks SET expires_at = now() WHERE expires_at IS NOT NULL");
    pds.cli(&["signup", "unblock", "--email-domain", "spam.example"]).ok();
    pds.cli(&["signup", "unblock", "--email-domain", "spam.example"]).fails("no block");
    bob.header("x-forwarded-for", "192.0.2.200").with("email", "b@spam.example").ok();
    let left = pluck(&pds.cli(&["signup", "show"]).ok()["blocks"], "value");
    assert_eq!(left, ["2001:db8::/64", "casino*", "xn--bcher-kva.example"]);
}

/// A code for the gate's puzzle, which is right or wrong as asked.
fn code(pds: &Pds, work: u32, is_right: bool) -> String {
    let page = pds.get("/gate/signup").send().expect(200).text();
    let puzzle = page.split("data-puzzle=\"").nth(1).unwrap().split('"').next().unwrap();
    let fits = |answer: &String| {
        let mut start = [0; 4];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, puzzle.as_bytes(), answer.as_bytes(), &mut start);
        u32::from_be_bytes(start).is_multiple_of(work) == is_right
    };
    format!("{puzzle}.{}", (0..).map(|answer: u32| answer.to_string()).find(fits).unwrap())
}

#[test]
fn a_proof_of_work_opens_one_account() {
    let old = Pds::start();
    old.get("/gate/signup").send().expect(404);
    let pds = Pds::builder().env("ATOLL_SIGNUP_CHECK", "work").env("ATOLL_SIGNUP_WORK", 8);
    let pds = pds.env("ATOLL_PLC_DIRECTORY_URL", old.plc_url()).start();
    assert_eq!(ask(&pds, "describeServer").ok()["phoneVerificationRequired"], true);
    let alice = pds.sign_up_request("alice.test");
    alice.fails(400, "InvalidRequest").mentions("Verification is required");
    for wrong in [code(&pds, 8, false), format!("A{}", code(&pds, 8, true)), "nonsense".into()] {
        alice.clone().with("verificationCode", wrong).fails(400, "InvalidRequest").mentions("bots");
    }
    let right = code(&pds, 8, true);
    let rivals = (0..3).map(|n| pds.sign_up_request(&format!("rival{n}.test")).with("verificationCode", &right));
    assert_eq!(race(rivals), [200, 400, 400]);
    on_page(&mut Surfer::new(&pds), "bob", "bob@example.com", &[("verification", &right)]).sees("bots failed");

    let mover = arrival(&old, &pds, "mover.test");
    mover.fails(400, "InvalidRequest").mentions("Verification");
    mover.clone().with("inviteCode", "made-up").fails(400, "InvalidInviteCode");
    mover.with("inviteCode", &pds.cli(&["invites", "create"]).ok()["code"]).ok();

    let gate = pds.get("/gate/signup/attempt-attest").param("state", "\"><b>").send().expect(200);
    assert!(gate.header("content-security-policy").unwrap().contains("frame-ancestors https://bsky.app;"));
    assert!(gate.text().contains("action=\"https://bsky.app/\"") && !gate.text().contains("<b>"));
    pds.get("/gate/signup").param("redirect_url", "https://elsewhere.example").send().expect(400);
}

#[test]
fn hcaptcha_is_asked_and_its_failure_admits_nobody() {
    let hcaptcha = Mock::start(|asked| {
        let form = String::from_utf8_lossy(&asked.body);
        match form.strip_prefix("secret=s%26cret&sitekey=site&response=") {
            Some("good") => Reply::json(200, json!({ "success": true })),
            Some("down") => Reply::status(503),
            Some("keys") => Reply::json(200, json!({ "success": false, "error-codes": ["invalid-input-secret"] })),
            _ => Reply::json(200, json!({ "success": false, "error-codes": ["invalid-input-response"] })),
        }
    });
    let pds = Pds::builder().env("ATOLL_SIGNUP_CHECK", "hcaptcha").env("ATOLL_HCAPTCHA_VERIFY_URL", &hcaptcha.url);
    let pds = pds.env("ATOLL_HCAPTCHA_SITE_KEY", "site").env("ATOLL_HCAPTCHA_SECRET_KEY", "s&cret").start();
    let with = |code| pds.sign_up_request("alice.test").with("verificationCode", code);
    with("bad").fails(400, "InvalidRequest").mentions("bots");
    with("down").fails(502, "UpstreamFailure");
    with("keys").fails(502, "UpstreamFailure");
    with("good").ok();
    let mut surfer = Surfer::new(&pds);
    let page = &surfer.open("/account/signup").sees("data-sitekey=\"site\"").page;
    assert!(page.header("content-security-policy").unwrap().contains("frame-src https://hcaptcha.com"));
    on_page(&mut surfer, "bob", "bob@example.com", &[("verification", "good")]);
    pds.sign_in("bob.test", PASSWORD);
    assert!(!pds.get("/account/login").send().header("content-security-policy").unwrap().contains("hcaptcha"));
}
