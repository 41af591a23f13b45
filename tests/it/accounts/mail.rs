use atoll::base::config::{
    Setting,
    mail::{SmtpTls, SmtpUrl},
};

use super::call;
use crate::harness::{
    Builder, Pds, Value, eventually, free_port, json,
    mail::{Security, Smtp, code_in},
};

fn mailing_to(url: &str) -> Builder {
    Pds::builder().env("ATOLL_EMAIL_SMTP_URL", url).env("ATOLL_EMAIL_FROM_ADDRESS", "Example PDS <pds@example.com>")
}

#[test]
fn the_url_settles_the_port_and_tls() {
    for (url, host, port, tls) in [
        ("smtps://mail.example.com", "mail.example.com", 465, SmtpTls::Implicit),
        ("smtp://user:secret@mail.example.com:465/", "mail.example.com", 465, SmtpTls::Implicit),
        ("SMTP://Mail.example.com", "mail.example.com", 587, SmtpTls::StartTls),
        ("smtp://192.0.2.1:25?pool=true", "192.0.2.1", 25, SmtpTls::StartTls),
        ("smtp://[::1]:1025", "::1", 1025, SmtpTls::None),
    ] {
        let parsed = SmtpUrl::parse(url).unwrap();
        assert_eq!((&*parsed.host, parsed.port, parsed.tls), (host, port, tls));
    }
    for url in ["mail.example.com", "https://mail.example.com", "smtp://", "smtp://user:secret@host:port"] {
        assert!(SmtpUrl::parse(url).is_err_and(|problem| !problem.contains("secret")), "{url}");
    }
}

#[test]
fn the_test_command_logs_in_over_either_kind_of_tls_or_says_why_not() {
    let mut pds = mailing_to("").production().stopped();
    pds.cli(&["migrate"]).succeeds();
    let send = |pds: &Pds| pds.cli(&["mail", "test", "operator@example.com"]);
    send(&pds).fails("ATOLL_EMAIL_SMTP_URL");

    let implicit = Smtp::start(Security::Implicit);
    for credentials in ["me@example.com:a/b#c?d:e@f", "me%40example.com:a%2Fb%23c%3Fd%3Ae%40f"] {
        send(pds.set("ATOLL_EMAIL_SMTP_URL", format!("smtps://{credentials}@localhost:{}", implicit.port))).ok();
    }
    let upgraded = Smtp::start(Security::StartTls);
    pds.set("ATOLL_EMAIL_SMTP_URL", upgraded.url()).set("ATOLL_EMAIL_SMTP_TLS", "starttls");
    send(pds.set("ATOLL_EMAIL_SMTP_USERNAME", "me@example.com").set("ATOLL_EMAIL_SMTP_PASSWORD", "a/b#c?d:e@f")).ok();
    for delivery in [implicit.delivery(0), implicit.delivery(1), upgraded.delivery(0)] {
        assert!(delivery.encrypted && delivery.recipients == ["operator@example.com"], "{delivery:?}");
        assert_eq!(delivery.login.as_deref(), Some("me@example.com a/b#c?d:e@f"));
    }

    upgraded.refuse("AUTH", "535 bad credentials");
    assert!(!send(&pds).fails("user name and password").stderr.contains("a/b#c"));
    upgraded.refuse("RCPT", "550 no such mailbox");
    send(&pds).fails("no such mailbox");
    // The certificate names `localhost` alone.
    send(pds.set("ATOLL_EMAIL_SMTP_URL", format!("smtp://127.0.0.1:{}", upgraded.port)))
        .fails("invalid peer certificate");
    let plain = Smtp::start(Security::Plain);
    send(pds.set("ATOLL_EMAIL_SMTP_URL", plain.url())).fails("STARTTLS");
    assert!(plain.deliveries().is_empty());
    let closed = free_port();
    send(pds.set("ATOLL_EMAIL_SMTP_URL", format!("smtp://localhost:{closed}"))).fails(&format!("port {closed}"));
}

#[test]
fn a_code_outlasts_an_outage_and_a_crash_and_is_never_readable_in_the_database() {
    let port = free_port();
    let mut pds = mailing_to(&format!("smtp://localhost:{port}")).start();
    let alice = pds.sign_up("alice.test");
    call(&alice, "requestEmailConfirmation", Value::Null).ok();
    pds.wait_for_log("mail was not sent");
    pds.kill();
    let sql = pds.sql();
    let stored: Vec<u8> = sql.value("SELECT letter || digest FROM mail_outbox, email_codes", &[]);
    // The crash may have come in the middle of an attempt, whose lease is not worth waiting out here.
    sql.execute("UPDATE mail_outbox SET due_at = now()");

    let smtp = Smtp::start_at(port, Security::Plain);
    smtp.refuse("MAIL", "451 try later");
    pds.restart();
    pds.wait_for_log("try later");
    smtp.accept();
    let message = smtp.delivery(0).message;
    let code = code_in(&message).unwrap();
    assert!(message.contains("<pds@example.com>") && message.contains("Message-ID: <"), "{message}");
    assert!(!String::from_utf8_lossy(&stored).contains(&code) && !pds.log().contains(&code));
    call(&alice, "confirmEmail", json!({ "email": alice.email, "token": code })).ok();
    eventually("an empty outbox", || sql.count("mail_outbox") == 0);
    assert_eq!(smtp.deliveries().len(), 1);
}

#[test]
fn hopeless_mail_is_given_up_and_a_subject_stays_a_subject() {
    let smtp = Smtp::start(Security::Plain);
    let pds = mailing_to(&smtp.url()).start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let request_code = call(&alice, "requestEmailConfirmation", Value::Null);

    smtp.refuse("RCPT", "550 no such mailbox");
    request_code.ok();
    assert!(pds.wait_for_log("no such mailbox").contains("given up"));
    smtp.refuse("RCPT", "450 greylisted");
    request_code.ok();
    sql.execute("UPDATE mail_outbox SET expires_at = now()");
    eventually("an empty outbox", || sql.count("mail_outbox") == 0);

    smtp.accept();
    let (subject, content) = ("Hello\r\nBcc: eve@example.com", "one\r\n.\r\nRCPT TO:<eve@example.com>\r\ntwo");
    let input = json!({ "recipientDid": alice.did, "senderDid": alice.did, "subject": subject, "content": content });
    pds.admin().procedure("com.atproto.admin.sendEmail", input).ok();
    let delivery = smtp.delivery(0);
    assert_eq!(delivery.recipients, [&*alice.email]);
    assert!(!delivery.message.contains("\nBcc:") && delivery.message.contains("\ntwo"), "{delivery:?}");
}
