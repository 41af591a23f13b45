use super::{ask, call, race, take_down};
use crate::harness::{Account, Builder, Pds, Request, json, pluck, text};

fn invite_only() -> Builder {
    Pds::builder().env("ATOLL_INVITE_CODE_REQUIRED", true)
}

fn join(pds: &Pds, handle: &str, code: &str) -> Request {
    pds.sign_up_request(handle).with("inviteCode", code)
}

fn founder(pds: &Pds) -> Account {
    let code = text(&pds.cli(&["invites", "create"]).ok()["code"]);
    Account::from_session(pds, &join(pds, "alice.test", &format!(" {} ", code.to_uppercase())).ok())
}

#[test]
fn a_code_admits_exactly_as_many_accounts_as_it_has_uses() {
    let pds = invite_only().start();
    assert_eq!(ask(&pds, "describeServer").ok()["inviteCodeRequired"], true);
    pds.sign_up_request("alice.test").fails(400, "InvalidInviteCode");
    join(&pds, "alice.test", "made-up").fails(400, "InvalidInviteCode");
    let alice = founder(&pds);

    let code = text(&pds.cli(&["invites", "create", "--uses", "2", "--for-account", "alice.test"]).ok()["code"]);
    join(&pds, "alice.test", &code).with("password", "somebody else's").fails(400, "InvalidRequest");
    take_down(&pds, &alice, true);
    join(&pds, "bob.test", &code).fails(400, "InvalidInviteCode");
    take_down(&pds, &alice, false);
    assert_eq!(race((0..4).map(|n| join(&pds, &format!("rival{n}.test"), &code))), [200, 200, 400, 400]);

    let own = ask(&alice, "getAccountInviteCodes");
    assert_eq!(pluck(&own.ok()["codes"][0]["uses"], "usedBy").len(), 2);
    assert_eq!(own.param("includeUsed", false).ok()["codes"], json!([]));
}

#[test]
fn only_the_operator_makes_codes_within_bounds_and_on_the_record() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let input = json!({ "codeCount": 3, "useCount": 1, "forAccounts": [alice.did] });
    for client in [&*pds, &*alice, &pds.with_basic("admin", "wrong")] {
        call(client, "createInviteCodes", input.clone()).fails(401, "AuthenticationRequired");
    }
    let create = call(&pds.admin(), "createInviteCodes", input);
    for (field, value) in [("useCount", 0), ("useCount", -1), ("useCount", 10_001), ("codeCount", 10_001)] {
        create.clone().with(field, value).fails(400, "InvalidRequest");
    }
    let made = create.ok()["codes"][0]["codes"].take();
    assert_eq!(json!(pluck(&ask(&alice, "getAccountInviteCodes").ok()["codes"], "code")), made);
    assert_eq!(pds.sql().count("audit_log WHERE operation = 'atoll.invites.create' AND actor = 'admin'"), 1);
    pds.cli(&["invites", "create", "--for-account", "nobody.test"]).fails("not found");

    pds.stop();
    let pds = pds.node().production().unset("ATOLL_ADMIN_PASSWORD").start();
    call(&pds.with_basic("admin", ""), "createInviteCode", json!({ "useCount": 1 })).fails(503, "ServiceUnavailable");
}

#[test]
fn an_account_earns_a_code_per_interval_up_to_the_unused_limit() {
    let pds = invite_only().env("ATOLL_INVITE_INTERVAL_SECONDS", 3600).env("ATOLL_INVITE_MAX_OPEN", 2).start();
    let alice = founder(&pds);
    let own = || ask(&alice, "getAccountInviteCodes");
    let codes = || pluck(&own().ok()["codes"], "code");
    assert!(codes().is_empty());

    pds.sql().execute("UPDATE accounts SET created_at = now() - interval '3 hours'");
    assert_eq!(own().param("createAvailable", false).ok()["codes"], json!([]));
    assert_eq!(race((0..3).map(|_| own())), [200; 3]);
    let earned = codes();
    assert_eq!(earned.len(), 2);
    for (handle, code) in ["bob.test", "carol.test"].iter().zip(&earned) {
        join(&pds, handle, &text(code)).ok();
    }
    assert_eq!(codes().len(), 3);

    pds.admin().procedure("com.atproto.admin.disableAccountInvites", json!({ "account": alice.did })).ok();
    pds.sql().execute("UPDATE accounts SET created_at = now() - interval '4 hours'");
    assert_eq!(codes().len(), 3);
}
