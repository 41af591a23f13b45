//! The pages in a real browser. The steps are in `tests/node/pages.mjs`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use protocol::crypto::{Curve, SigningKey};

use super::stage::*;
use crate::accounts::archive::unpack;
use crate::harness::{
    mail::{Security, Smtp},
    *,
};
use crate::https::stage::Host;
use crate::identity::stage::{Fault, NameServer, Plc};

/// Runs a journey from `link`, and gives what it reports.
fn journey(name: &str, pds: &Client, link: &str) -> Value {
    journey_with(name, pds, link, |wish| panic!("nothing here does {wish:?}"))
}

/// `backstage` does what the journey cannot do in a browser, such as reading mail, and answers in one line.
pub fn journey_with(name: &str, pds: &Client, link: &str, mut backstage: impl FnMut(&str) -> String) -> Value {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node/pages.mjs"));
    node.args([name, &format!("{}{link}", pds.url), "alice.test", PASSWORD, &address.port().to_string()]);
    let (mut script, mut connection, mut report) = (Process::spawn(node), None, Value::Null);
    listener.set_nonblocking(true).unwrap();
    script.wait_until(|| {
        connection = listener.accept().ok();
        connection.is_some()
    });
    let (mut socket, _) = connection.unwrap();
    for wish in BufReader::new(socket.try_clone().unwrap()).lines().map_while(Result::ok) {
        match wish.strip_prefix("report ") {
            Some(json) => report = serde_json::from_str(json).unwrap(),
            None => writeln!(socket, "{}", backstage(&wish)).unwrap(),
        }
    }
    assert!(script.wait().success(), "{}", script.log());
    report
}

/// An app whose callback sends the browser on to another origin, as many do.
fn app_and_sites(pds: &Pds, scope: &str) -> (OauthApp, [Mock; 2]) {
    let home = Mock::start(|_| Reply::bytes(200, "text/html", "<h1>Welcome back</h1>"));
    let onward = home.url.clone();
    let callback = Mock::start(move |_| Reply::status(303).header("location", &onward));
    let redirect = format!("http://127.0.0.1:{}/callback", callback.port);
    (OauthApp { redirect, ..OauthApp::loopback(pds, scope) }, [callback, home])
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_user_signs_in_by_keyboard_unticks_a_scope_and_reaches_the_app() {
    let pds = Pds::start();
    pds.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&pds, "atproto transition:generic transition:email");
    for mode in ["query", "form_post"] {
        journey("consent", &pds, &app.link(app.push(json!({ "response_mode": mode }))));
        let landed = callback.next_request();
        let answer = if mode == "query" { landed.query.as_bytes() } else { &landed.body };
        let code = url::form_urlencoded::parse(answer).find(|(name, _)| name == "code").unwrap().1;
        assert_eq!(Tokens::from(app.exchange(&code)).scope, GENERIC);
    }
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_user_sets_up_an_authenticator_and_needs_its_code_to_authorize() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&pds, GENERIC);
    journey("totp", &pds, &app.link(app.push(json!({}))));
    pds.wait_for_log("An authenticator app was set up");
    assert_eq!(Tokens::from(app.exchange(&callback.next_request().param("code").unwrap())).did, alice.did);
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_passkey_signs_in_by_itself_or_after_the_password_and_its_name_is_checked_first() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&pds, GENERIC);
    let recovery = journey("passkey", &pds, &app.link(app.push(json!({}))));
    assert_eq!(Tokens::from(app.exchange(&callback.next_request().param("code").unwrap())).did, alice.did);
    pds.wait_for_log("A passkey was added");

    pds.set("ATOLL_PASSKEYS_ENABLED", false).restart();
    assert!(!pds.get("/account/login").send().expect(200).text().contains("passkey"));
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthFactorTokenRequired");
    pds.sign_in_request("alice.test", PASSWORD).with("authFactorToken", &recovery[0]).ok();
}

#[test]
#[ignore = "needs Node and Chromium"]
fn the_pages_forgive_slips_and_tell_the_truth() {
    let (plc, smtp, dns, folder) = (Plc::start(), Smtp::start(Security::Plain), NameServer::start(), scratch());
    let logo = folder.path().join("logo.svg");
    let picture = r#"<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="9" height="9"/></svg>"#;
    std::fs::write(&logo, picture).unwrap();
    let server = plc.pds().env("ATOLL_DNS_SERVERS", dns.address).env("ATOLL_PASSWORD_MIN_LENGTH", 8);
    let server = server.mailing_to(&smtp).env("ATOLL_BRAND_COLOR", "ffd60a").env("ATOLL_BRAND_LOGO", logo.display());
    let mut pds = server.env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_SIGN_IN_RATE_LIMIT", 2).start();
    let alice = pds.sign_up("alice.test");
    alice.create(post("It fills the quota.")).ok();
    pds.set("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", 3).restart();
    let (app, _sites) = app_and_sites(&pds, "atproto transition:generic repo:app.bsky.feed.post transition:email");
    let mut mails = 0;
    let backstage = |wish: &str| {
        match wish.split_once(' ').unwrap_or((wish, "")) {
            ("code", _) => {
                mails += 1;
                return smtp.code(mails - 1);
            }
            ("link", _) => return format!("{}{}", pds.url, app.link(app.push(json!({})))),
            ("mail", "refuses") => smtp.refuse("RCPT", "550 no such mailbox"),
            ("mail", "accepts") => smtp.accept(),
            ("directory", "fails") => plc.fail(Fault::BeforeAccepting),
            ("point", handle) => dns.set_handle(handle, &alice.did),
            ("wait", "an hour") => pds.sql().execute("UPDATE sessions SET created_at = now() - interval '1 hour'"),
            _ => panic!("nothing here does {wish:?}"),
        }
        String::new()
    };
    journey_with("slips", &pds, "/account", backstage);
    assert_eq!(smtp.codes().len(), mails, "a form that was sent twice mailed twice");
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_passkey_signs_in_over_https_with_host_cookies() {
    let origin = |port| format!("https://localhost:{port}");
    let host = Host::with(Pds::builder(), |builder, port| builder.env("ATOLL_PUBLIC_URL", origin(port)).start());
    let alice = host.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&host, GENERIC);
    let app = OauthApp { issuer: origin(host.https), ..app };
    journey("passkey", &Client::new(&app.issuer), &app.link(app.push(json!({}))));
    assert_eq!(Tokens::from(app.exchange(&callback.next_request().param("code").unwrap())).did, alice.did);
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_browser_solves_the_puzzle_on_the_page_and_in_an_apps_frame() {
    let app = Mock::start(|_| Reply::status(204));
    let pds = Pds::builder().env("ATOLL_SIGNUP_CHECK", "work").env("ATOLL_SIGNUP_WORK", 50);
    let pds = pds.env("ATOLL_SIGNUP_APP_ORIGINS", format!("https://bsky.app,{}", app.url)).start();
    let frame = format!(r#"<iframe src="{}/gate/signup?handle=bob.test&state=a%26b"></iframe>"#, pds.url);
    app.answer(move |asked| Reply::bytes(200, "text/html", if asked.query.is_empty() { &frame } else { "Back" }));
    let landed = journey_with("puzzle", &pds, "/account/signup", |_| app.url.clone());
    pds.sign_in("alice.test", PASSWORD);
    assert_eq!(landed["state"], "a&b");
    pds.sign_up_request("bob.test").with("verificationCode", &landed["code"]).ok();
}

#[test]
#[ignore = "needs Node, Chromium and Python"]
fn a_user_undoes_abuse_downloads_everything_and_holds_a_recovery_key() {
    let (plc, smtp, folder) = (Plc::start(), Smtp::start(Security::Plain), scratch());
    let pds = plc.pds().mailing_to(&smtp).start();
    let alice = pds.sign_up("alice.test");
    alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "bot" })).ok();
    let pixel = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    let image = json!({ "alt": "", "image": alice.upload("image/gif", pixel).ok()["blob"] });
    let mut cat = post("<b>My cat</b>");
    cat["embed"] = json!({ "$type": "app.bsky.embed.images", "images": [image] });
    let uri = text(&alice.create(cat).ok()["uri"]);
    let undamaged = alice.export().records;
    alice.delete("app.bsky.feed.post", uri.rsplit('/').next().unwrap()).ok();
    alice.create(post("Buy coins")).ok();

    let mut codes = 0;
    let backstage = |wish: &str| {
        match *wish.split(' ').collect::<Vec<_>>() {
            ["code"] => {
                codes += 1;
                return smtp.code(codes - 1);
            }
            ["address"] => return alice.email.clone(),
            ["app", "passwords"] => return pds.sql().count("app_passwords").to_string(),
            ["unpack", zip] => {
                unpack(Path::new(zip), folder.path());
                return folder.path().display().to_string();
            }
            ["is", "undamaged?", answer] => assert_eq!(alice.export().records == undamaged, answer == "yes"),
            ["first", "key", public, multibase, hex] => {
                let secret = data_encoding::HEXLOWER.decode(hex.as_bytes()).unwrap();
                assert_eq!(multibase::decode(multibase).unwrap().1, [&[0x86, 0x26], &secret[..]].concat());
                assert_eq!(plc.read(&alice.did, "/data")["rotationKeys"][0], public);
                // The directory takes what the saved key signs, without this host.
                let key = SigningKey::from_secret(Curve::P256, &secret.try_into().unwrap()).unwrap();
                plc.update(&alice.did, &key, |data| data.also_known_as.push("https://example.com".into()));
            }
            ["directory", "fails"] => plc.fail(Fault::BeforeAccepting),
            ["directory", "works"] => {
                plc.fail(Fault::None);
                alice.procedure("com.atproto.identity.updateHandle", json!({ "handle": alice.handle })).ok();
            }
            ["wait", "an", "hour"] => pds.sql().execute("UPDATE sessions SET created_at = now() - interval '1 hour'"),
            _ => panic!("nothing here does {wish:?}"),
        }
        String::new()
    };
    journey_with("rescue", &pds, "/account", backstage);
    eventually("an empty outbox", || pds.sql().count("mail_outbox") == 0);
    let count = |words| smtp.deliveries().iter().filter(|mail| mail.subject().contains(words)).count();
    assert_eq!([count("keys of your identity"), count("password was changed"), smtp.codes().len()], [2, 2, 3]);
}
