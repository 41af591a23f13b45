//! A takeover of 200 accounts that the real reference wrote, and what their users and relays see afterwards.

use std::thread;

use super::{
    apply,
    reference::{Reference, attach, blob_subject, get_blob, grant, take_down},
    snapshot,
};
use crate::{
    harness::*,
    oauth::stage::{GENERIC, GET_SESSION, OauthApp, Tokens},
};

const ACCOUNTS: usize = 200;
const RAISED_SEQUENCE: i64 = 50_000;
const QUOTAS: [(&str, u32); 4] = [
    ("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", 1),
    ("ATOLL_BLOB_MAX_ACCOUNT_COUNT", 0),
    ("ATOLL_BLOB_MAX_BYTES", 1),
    ("ATOLL_IMPORT_MAX_BYTES", 1024),
];

/// Checks what must still hold once Atoll has taken over.
type Promise = Box<dyn FnOnce(&Pds)>;

#[test]
#[ignore = "needs Node and the reference PDS"]
fn users_and_relays_of_200_accounts_notice_nothing() {
    let (directory, mut pds) = (Pds::start(), Pds::builder().stopped());
    let mut reference = Reference::start(&pds, &directory, &[]);
    let client: &Client = &pds;
    let accounts = in_parallel(&Vec::from_iter(0..ACCOUNTS), |n| {
        let account = client.sign_up(&format!("user{n}.test"));
        account.create(post(&account.handle)).ok();
        account
    });
    let (cast, crowd) = accounts.split_at(12);
    let promises = [
        passwords(&cast[0]),
        sessions(&cast[1], &cast[2]),
        oauth(&pds, &cast[3]),
        content(&pds, &cast[4]),
        statuses(&pds, &cast[5], &cast[6], &cast[7]),
        imported_repositories(&cast[8], &cast[9], &crowd[0]),
        invites_and_codes(&pds, &reference, &cast[10]),
    ];
    let heads = in_parallel(crowd, Account::head);
    let latest = cast[11].create(post("the last word")).ok();
    let frames = frames_until(&mut pds.subscribe_from(0), &latest["commit"]["rev"]);
    run(reference.import(&pds, &[]), "").fails("still running");
    reference.kill();
    reference.sqlite("sequencer.sqlite").execute("UPDATE sqlite_sequence SET seq = ?", [RAISED_SEQUENCE]).unwrap();
    assert!(reference.data().join("account.sqlite-wal").metadata().unwrap().len() > 0);
    let before = snapshot(&reference.data());

    let dry = run(reference.import(&pds, &["--dry-run"]), "");
    assert!(dry.stderr.contains("checked 199 of 199 accounts, 3 blobs"), "{}", dry.stderr);
    assert_eq!(pds.sql().count("pg_tables WHERE schemaname = 'public'"), 0);
    QUOTAS.iter().for_each(|(name, value)| _ = pds.set(name, value));
    pds.restart();
    let elsewhere = pds.node().stopped();
    run(reference.import(&elsewhere, &[]), "").fails("a node or another command is using the database");
    pds.stop();
    // The first run dies among the accounts, and the second at its very end.
    for table in ["blob_usage", "audit_log"] {
        let blocker = pds.sql();
        blocker.execute(&format!("BEGIN; LOCK {table} IN SHARE MODE"));
        let import = Process::spawn(reference.import(&pds, &[]));
        blocker.wait_until_blocking();
        drop(import);
        blocker.execute("ROLLBACK");
        pds.refuses_to_start("a takeover has not finished");
    }
    let done = run(reference.import(&pds, &[]), "");
    assert_eq!(done.succeeds(), dry.succeeds());
    assert!(before == snapshot(&reference.data()), "the source was changed");
    pds.cli(&["repos", "verify"]).succeeds();
    let allowance = pds.cli(&["limits", "show", &cast[4].did]).ok();
    assert_eq!(allowance["limits"]["ATOLL_BLOB_MAX_ACCOUNT_COUNT"], 6);
    pds.sql().execute("UPDATE accounts SET quota_repo_blocks = NULL, quota_blob_count = NULL");
    QUOTAS.iter().for_each(|(name, _)| _ = pds.unset(name));
    apply(&mut pds, &done.stdout);
    pds.set("ATOLL_INVITE_CODE_REQUIRED", true);
    pds.restart();

    let mut firehose = pds.subscribe_from(0);
    // Unlike the reference, Atoll withholds the content of an account that is taken down.
    let withheld =
        |frame: &Frame| frame.body["repo"] == cast[5].did || frame.kind == "#sync" && frame.body["did"] == cast[5].did;
    for old in frames.iter().filter(|frame| !withheld(frame)) {
        let new = firehose.next_frame();
        assert!(new.bytes == old.bytes, "{} became {}", old.body, new.body);
    }
    let mut relays = [firehose.seq, RAISED_SEQUENCE].map(|cursor| pds.subscribe_from(cursor));
    cast[11].create(post("the next word")).ok();
    for relay in &mut relays {
        assert_eq!(relay.next_frame().body["did"], cast[9].did);
        let commit = relay.next_commit();
        commit.verify(&cast[11].key());
        assert_eq!((commit.seq, json!(commit.since)), (RAISED_SEQUENCE + 2, latest["commit"]["rev"].clone()));
    }
    let kept = in_parallel(crowd, |account| {
        let export = account.export();
        assert_eq!(export.texts(), [&account.handle]);
        assert_eq!(account.query(GET_SESSION, &[]).ok()["email"], account.email);
        Account::from_session(account, &refresh(account).ok()).create(post("still here")).ok();
        export.commit.cid.to_string()
    });
    assert_eq!(kept, heads);
    promises.into_iter().for_each(|promise| promise(&pds));

    // A late repeat brings back nothing that has been deleted since.
    pds.stop();
    let count = pds.sql().count("accounts");
    assert!(run(reference.import(&pds, &[]), "").stderr.contains("taken over already"));
    assert_eq!(pds.sql().count("accounts"), count);
}

fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(4));
        let parts: Vec<_> = parts.map(|part| scope.spawn(|| part.iter().map(&work).collect::<Vec<_>>())).collect();
        parts.into_iter().flat_map(|part| part.join().unwrap()).collect()
    })
}

fn frames_until(firehose: &mut Firehose, rev: &Value) -> Vec<Frame> {
    let mut frames = vec![firehose.next_frame()];
    while frames[frames.len() - 1].body["rev"] != *rev {
        frames.push(firehose.next_frame());
    }
    frames
}

fn refresh(session: &Account) -> Request {
    session.post("/xrpc/com.atproto.server.refreshSession").bearer(&session.refresh)
}

fn repo_subject(account: &Account) -> Value {
    json!({ "$type": "com.atproto.admin.defs#repoRef", "did": account.did })
}

fn passwords(alice: &Account) -> Promise {
    let alice = alice.clone();
    let [plain, privileged] = [false, true].map(|privileged| {
        let input = json!({ "name": format!("bot {privileged}"), "privileged": privileged });
        text(&alice.procedure("com.atproto.server.createAppPassword", input).ok()["password"])
    });
    let bot = alice.sign_in(&alice.did, &plain);
    Box::new(move |pds| {
        let outdated = || {
            let sql = "SELECT password_hash LIKE '%:%', (
                SELECT count(*) FROM app_passwords WHERE account_id = a.id AND password_hash LIKE '%:%'
            ) FROM accounts a WHERE did = $1";
            let row = &pds.sql().query(sql, &[&alice.did])[0];
            (row.get::<_, bool>(0), row.get::<_, i64>(1))
        };
        for wrong in ["not the password", "aaaa-bbbb-cccc-dddd"] {
            pds.sign_in_request(&alice.handle, wrong).fails(401, "AuthenticationRequired");
        }
        assert_eq!(outdated(), (true, 2));
        let chat = [("aud", "did:web:chat.test"), ("lxm", "chat.bsky.convo.getLog")];
        for _ in 0..2 {
            in_parallel(&[&alice.handle, &alice.email], |identifier| alice.sign_in(identifier, PASSWORD));
            assert_eq!(
                pds.sign_in(&alice.did, &plain).query("com.atproto.server.getServiceAuth", &chat).send().status,
                400
            );
            pds.sign_in(&alice.did, &privileged).query("com.atproto.server.getServiceAuth", &chat).ok();
            assert_eq!(outdated(), (false, 0));
        }
        bot.create(post("by the old token")).ok();
        for session in [&bot, &Account::from_session(pds, &refresh(&bot).ok())] {
            session
                .procedure("com.atproto.server.createAppPassword", json!({ "name": "x" }))
                .fails(400, "InvalidToken");
        }
        alice.procedure("com.atproto.server.revokeAppPassword", json!({ "name": "bot false" })).ok();
        bot.create(post("revoked")).fails(400, "ExpiredToken");
        refresh(&bot).fails(400, "ExpiredToken");
        refresh(&alice).ok();
    })
}

fn sessions(alice: &Account, bob: &Account) -> Promise {
    let (alice, bob) = (alice.clone(), bob.clone());
    let successor = Account::from_session(&alice, &refresh(&alice).ok());
    Box::new(move |pds| {
        // The rotation key came along.
        alice.procedure("com.atproto.identity.updateHandle", json!({ "handle": "renamed.test" })).ok();
        assert_eq!(pds.plc().get(&format!("/{}", alice.did)).ok()["alsoKnownAs"], json!(["at://renamed.test"]));
        // A token in its grace period is of one session with its successor.
        refresh(&alice).ok();
        pds.post("/xrpc/com.atproto.server.deleteSession").bearer(&alice.refresh).ok();
        refresh(&successor).fails(400, "ExpiredToken");
        successor.query(GET_SESSION, &[]).fails(400, "ExpiredToken");

        bob.create(post("before")).ok();
        let change = json!({ "did": bob.did, "password": "another password" });
        pds.admin().procedure("com.atproto.admin.updateAccountPassword", change).ok();
        for refused in [bob.create(post("after")), bob.query(GET_SESSION, &[]), refresh(&bob)] {
            refused.fails(400, "ExpiredToken");
        }
    })
}

fn oauth(pds: &Pds, alice: &Account) -> Promise {
    let apps = [GENERIC, "atproto repo:com.example.allowed"].map(|scope| OauthApp::loopback(pds, scope));
    let first = grant(&apps[0], alice);
    let (rotated, narrow): (Tokens, _) = (apps[0].refresh(&first).into(), grant(&apps[1], alice));
    Box::new(move |_| {
        apps[0].has_lost(&first);
        apps[0].create(&rotated, "com.example.note").ok();
        let fresh: Tokens = apps[0].refresh(&rotated).into();
        assert_eq!(apps[0].query(&fresh, GET_SESSION).ok()["did"], fresh.did);
        apps[0].has_lost(&rotated);

        apps[1].create(&narrow, "com.example.allowed").ok();
        apps[1].create(&narrow, "com.example.note").fails(403, "ScopeMissingError");
        apps[1].server.query(GET_SESSION, &[]).bearer(&narrow.access).fails(400, "InvalidToken");
        apps[0].refresh(&narrow).fails(400, "invalid_grant");
    })
}

fn content(pds: &Pds, alice: &Account) -> Promise {
    let (alice, video) = (alice.clone(), vec![7; 2_500_000]);
    for batch in 0..3 {
        let create = |n| json!({ "$type": "com.atproto.repo.applyWrites#create", "collection": POST, "value": post(&format!("{batch} {n}")) });
        alice.apply_writes(Vec::from_iter((0..100).map(create))).ok();
    }
    let (public, hidden) = (attach(&alice, &video), attach(&alice, b"forbidden"));
    let waiting = alice.upload("application/x-test", "not cited yet").ok()["blob"].clone();
    let record = alice.put("hidden", json!({ "$type": "com.example.note" })).ok();
    let record = json!({ "$type": "com.atproto.repo.strongRef", "uri": record["uri"], "cid": record["cid"] });
    take_down(pds, record.clone(), true);
    take_down(pds, blob_subject(&alice, &hidden), true);
    let preferences = json!({ "preferences": [
        { "$type": "app.bsky.actor.defs#adultContentPref", "enabled": true },
        { "$type": "app.bsky.actor.defs#interestsPref", "tags": ["über"] },
    ] });
    alice.procedure("app.bsky.actor.putPreferences", preferences.clone()).ok();
    let export = alice.export();
    Box::new(move |pds| {
        assert_eq!(alice.query("app.bsky.actor.getPreferences", &[]).ok(), preferences);
        assert!(get_blob(&alice, &public).bytes() == video);
        assert_eq!(get_blob(&alice, &public).send().header("content-type"), Some("application/x-test"));
        assert_eq!(get_blob(&alice, &hidden).send().status, 400);
        alice.get_record("com.example.note", "hidden").fails(400, "RecordNotFound");
        take_down(pds, record, false);
        take_down(pds, blob_subject(&alice, &hidden), false);
        assert_eq!(get_blob(&alice, &hidden).bytes(), b"forbidden");
        assert_eq!(alice.export().records, export.records);

        let cid = text(&waiting["ref"]["$link"]);
        assert_eq!(get_blob(&alice, &cid).send().status, 400);
        alice.create(json!({ "$type": "com.example.note", "file": waiting })).ok();
        assert_eq!(get_blob(&alice, &cid).bytes(), b"not cited yet");
        let status = alice.query("com.atproto.server.checkAccountStatus", &[]).ok();
        assert_eq!([&status["indexedRecords"], &status["importedBlobs"]], [export.records.len() + 1, 3]);
    })
}

fn statuses(pds: &Pds, banned: &Account, away: &Account, gone: &Account) -> Promise {
    let [banned, away, gone] = [banned, away, gone].map(Account::clone);
    take_down(pds, repo_subject(&banned), true);
    away.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    pds.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": gone.did })).ok();
    Box::new(move |pds| {
        let status = |account: &Account| pds.query("com.atproto.sync.getRepoStatus", &[("did", &account.did)]);
        assert_eq!([&status(&banned).ok()["status"], &status(&away).ok()["status"]], ["takendown", "deactivated"]);
        status(&gone).fails(400, "RepoNotFound");
        banned.create(post("no")).fails(401, "AccountTakedown");
        gone.query(GET_SESSION, &[]).fails(400, "ExpiredToken");

        away.post("/xrpc/com.atproto.server.activateAccount").ok();
        away.create(post("back")).ok();
        take_down(pds, repo_subject(&away), true);
        away.create(post("no")).fails(401, "AccountTakedown");
        pds.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": away.did })).ok();
        away.query(GET_SESSION, &[]).fails(400, "ExpiredToken");
    })
}

/// The reference lists a fresh revision beside an imported commit, whoever signed that.
fn imported_repositories(restored: &Account, moved: &Account, origin: &Account) -> Promise {
    let [restored, moved, origin] = [restored, moved, origin].map(Account::clone);
    let latest = |account: &Account| account.query("com.atproto.sync.getLatestCommit", &[("did", &account.did)]).ok();
    let commit = restored.export().commit;
    for (account, from) in [(&restored, &restored), (&moved, &origin)] {
        let car = from.query("com.atproto.sync.getRepo", &[("did", &from.did)]).bytes();
        account.post("/xrpc/com.atproto.repo.importRepo").body("application/vnd.ipld.car", car).ok();
    }
    assert_ne!(latest(&restored)["rev"], commit.rev);
    let listed = text(&latest(&moved)["rev"]);
    Box::new(move |_| {
        assert_eq!(latest(&restored), json!({ "cid": commit.cid.to_string(), "rev": commit.rev }));
        let export = moved.export();
        assert_eq!(export.texts(), [&origin.handle]);
        assert!(export.commit.rev > listed && latest(&moved)["rev"] == export.commit.rev);
    })
}

fn invites_and_codes(pds: &Pds, reference: &Reference, alice: &Account) -> Promise {
    let alice = alice.clone();
    let code =
        text(&pds.admin().procedure("com.atproto.server.createInviteCode", json!({ "useCount": 2 })).ok()["code"]);
    alice.procedure("com.atproto.server.requestPasswordReset", json!({ "email": alice.email })).ok();
    let database = reference.sqlite("account.sqlite");
    let mailed: String = database.query_row("SELECT token FROM email_token", [], |row| row.get(0)).unwrap();
    database
        .execute("INSERT INTO invite_code_use VALUES (?, ?, '2025-01-02T03:04:05.678Z')", [&code, &alice.did])
        .unwrap();
    let info = move |pds: &Pds, did: &str| pds.admin().query("com.atproto.admin.getAccountInfo", &[("did", did)]).ok();
    let before = info(pds, &alice.did);
    Box::new(move |pds| {
        assert_eq!(before["invitedBy"]["code"], code);
        for field in ["invitedBy", "indexedAt", "email"] {
            assert_eq!(info(pds, &alice.did)[field], before[field]);
        }
        pds.sign_up_request("second.test").with("inviteCode", &code).ok();
        pds.sign_up_request("third.test").with("inviteCode", &code).fails(400, "InvalidInviteCode");
        pds.procedure("com.atproto.server.resetPassword", json!({ "token": mailed, "password": "a new password" }))
            .ok();
        pds.sign_in(&alice.did, "a new password");
    })
}
