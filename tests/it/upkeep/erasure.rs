use super::{delete_own, tables_with};
use crate::harness::*;

#[test]
fn erasure_leaves_only_what_a_moderator_did() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    for account in [&alice, &bob] {
        pds.cli(&["revisions", "prune", &account.did]).ok();
        pds.cli(&["repos", "announce", &account.did]).ok();
        pds.cli(&["accounts", "takedown", &account.did]).ok();
        pds.cli(&["accounts", "restore", &account.did]).ok();
    }
    delete_own(&pds, &pds.sign_in(&alice.handle, PASSWORD));
    let history = |did| pluck(&pds.cli(&["moderation", "history", "--did", did]).ok()["entries"], "operation");
    assert_eq!(history(&alice.did), ["atoll.accounts.takedown", "atoll.accounts.restore"]);
    assert_eq!(history(&bob.did).len(), 4);
}

#[test]
fn invites_forget_a_deleted_account_and_give_no_use_back() {
    let pds = Pds::builder().env("ATOLL_INVITE_CODE_REQUIRED", true).env("ATOLL_INVITE_INTERVAL_SECONDS", 3600).start();
    let (sql, shared) = (pds.sql(), pds.cli(&["invites", "create", "--uses", "2"]).ok()["code"].take());
    let request = |handle, code: &Value| pds.sign_up_request(handle).with("inviteCode", code);
    let join = |handle, code| Account::from_session(&pds, &request(handle, code).ok());
    let (alice, bob) = (join("alice.test", &shared), join("bob.test", &shared));
    sql.execute("UPDATE accounts SET created_at = now() - interval '3 hours'");
    let codes = || pluck(&alice.query("com.atproto.server.getAccountInviteCodes", &[]).ok()["codes"], "code");
    let earned = codes();
    let (carol, dave) = (join("carol.test", &earned[0]), join("dave.test", &earned[1]));

    delete_own(&pds, &dave);
    request("erin.test", &earned[1]).fails(400, "InvalidInviteCode");
    assert_eq!(codes(), earned, "nor is the code earned again");

    delete_own(&pds, &alice);
    for code in [&shared, &earned[2]] {
        request("erin.test", code).fails(400, "InvalidInviteCode");
    }
    let invite = |account: &Account| {
        pds.admin().query("com.atproto.admin.getAccountInfo", &[("did", &account.did)]).ok()["invitedBy"].take()
    };
    assert_eq!((&invite(&bob)["available"], pluck(&invite(&bob)["uses"], "usedBy")), (&json!(1), vec![json!(bob.did)]));
    assert_eq!(invite(&carol)["forAccount"], "deleted");
    for account in [&alice, &dave] {
        assert_eq!(tables_with(&sql, &account.did), ["events"]);
    }

    [bob, carol].iter().for_each(|account| delete_own(&pds, account));
    assert_eq!((sql.count("invite_codes"), sql.count("invite_uses")), (0, 0));
}
