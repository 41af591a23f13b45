use super::*;

const OPERATION: &str = "atoll.repos.announce";

#[test]
fn announcing_repeats_identity_status_and_head() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let commit = alice.create(post("kept")).ok()["commit"].take();
    let mut firehose = pds.subscribe();

    assert_eq!(pds.cli(&["repos", "announce", &alice.did]).ok(), json!({ "announced": 1 }));
    let frames = [(); 3].map(|()| firehose.next_frame());
    assert_eq!(frames.each_ref().map(|frame| frame.kind.as_str()), ["#identity", "#account", "#sync"]);
    assert!(frames.iter().all(|frame| frame.body["did"] == alice.did));
    let [identity, account, sync] = frames;
    assert_eq!((&identity.body["handle"], &account.body["active"]), (&json!("alice.test"), &json!(true)));
    assert_eq!((&sync.body["rev"], json!(sync.blocks().roots[0].to_string())), (&commit["rev"], commit["cid"].clone()));
    assert_eq!(alice.head(), commit["cid"]);

    pds.cli(&["repos", "announce", &alice.did, "--resign"]).ok();
    let sync = firehose.next_of("#sync");
    assert!(text(&sync.body["rev"]) > text(&commit["rev"]));
    assert_eq!(sync.blocks().roots[0].to_string(), alice.head());
    alice.create(post("next")).ok();
    assert_eq!(firehose.next_frame().body["since"], sync.body["rev"]);
    assert_eq!(alice.export().texts(), ["kept", "next"]);
    assert_eq!(audited(&pds, OPERATION, Some(&alice.did)), [json!({ "resign": false }), json!({ "resign": true })]);

    let events = pds.sql().count("events");
    pds.cli(&["repos", "announce", "did:web:nobody.example.com"]).fails("not found");
    pds.cli(&["repos", "announce"]).fails("required");
    pds.cli(&["repos", "announce", &alice.did, "--all"]).fails("cannot be used");
    pds.sql().execute("ALTER TABLE audit_log ADD CHECK (false) NOT VALID");
    pds.cli(&["repos", "announce", &alice.did]).fails("audit_log");
    pds.cli(&["repos", "announce", "--all"]).fails("audit_log");
    assert_eq!(pds.sql().count("events"), events);
}

#[test]
fn announcing_all_is_paced_resumable_and_keeps_inactive_commits_private() {
    let pds = Pds::start();
    let mut accounts = ["alice.test", "bob.test", "carol.test"].map(|handle| pds.sign_up(handle));
    accounts.sort_by(|a, b| a.did.cmp(&b.did));
    accounts[1].procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    let mut firehose = pds.subscribe();

    let started = std::time::Instant::now();
    assert_eq!(pds.cli(&["repos", "announce", "--all", "--per-second", "2"]).ok()["announced"], 3);
    assert!(started.elapsed().as_secs() >= 1, "three accounts at two a second");
    for (account, kinds) in accounts.iter().zip([3, 2, 3]) {
        for kind in &["#identity", "#account", "#sync"][..kinds] {
            let frame = firehose.next_frame();
            assert_eq!((frame.kind.as_str(), &frame.body["did"]), (*kind, &json!(account.did)));
            assert_eq!(frame.body["status"] == "deactivated", kinds == 2 && *kind == "#account");
        }
    }
    let entries = audited(&pds, OPERATION, None);
    assert_eq!(
        (pluck(&json!(entries), "phase"), &entries[1]["announced"]),
        (vec![json!("attempt"), json!("completion")], &json!(3))
    );

    let last: i64 = pds.sql().value("SELECT id FROM accounts WHERE did = $1", &[&accounts[2].did]);
    pds.sql().execute(&format!("ALTER TABLE events ADD CONSTRAINT fault CHECK (account_id <> {last}) NOT VALID"));
    pds.cli(&["repos", "announce", "--all"]).fails(&format!("--after {}", accounts[1].did));
    firehose.kinds(5);
    pds.sql().execute("ALTER TABLE events DROP CONSTRAINT fault");
    assert_eq!(pds.cli(&["repos", "announce", "--all", "--after", &accounts[1].did]).ok()["announced"], 1);
    assert_eq!(firehose.next_frame().body["did"], accounts[2].did);
}

#[test]
fn the_announcements_that_a_failover_owes_are_paced_made_once_and_pass_over_damage() {
    let mut pds = Pds::start();
    let mut dids = ["alice.test", "bob.test", "carol.test"].map(|handle| pds.sign_up(handle).did);
    dids.sort();
    let sql = pds.sql();
    let syncs = || sql.count("events WHERE kind = 2") - 3;
    let round_ends = || eventually("the round to end", || sql.count("owed_announcements") == 0);

    sql.execute("INSERT INTO owed_announcements (spacing, due_at) VALUES ('1 hour', now())");
    eventually("the first", || sql.count("owed_announcements WHERE due_at > now() + '50 minutes'") == 1);
    pds.stop();
    assert_eq!((syncs(), &sql.value::<String>("SELECT after_did FROM owed_announcements", &[])), (1, &dids[0]));

    // A command that signs them again settles them, unless it has passed over one that is owed.
    pds.cli(&["repos", "announce", "--all", "--resign", "--after", &dids[1]]).ok();
    assert_eq!(sql.value::<String>("SELECT after_did FROM owed_announcements", &[]), dids[0]);
    sql.execute("UPDATE firehose SET lineage = 'old'");
    pds.cli(&["repos", "announce", "--all", "--resign"]).ok();
    pds.restart();
    round_ends();
    assert_eq!(syncs(), 5);

    pds.stop();
    sql.execute(&format!(
        "UPDATE accounts SET signing_key = '' WHERE did = '{}'; UPDATE firehose SET lineage = 'old';
        DELETE FROM repos WHERE id = (SELECT id FROM accounts WHERE did = '{}')",
        dids[0], dids[1]
    ));
    pds.restart();
    round_ends();
    assert_eq!(syncs(), 6);
    assert!(pds.wait_for_log("cannot sign a repository again").contains(&dids[0]));
}
