//! Finding accounts by filter, and changing many at once.

use std::fs;

use super::status;
use crate::harness::*;

/// Rows for 450 accounts, which is more than two batches. They are a day older than any other.
const WAVE: &str = "
    INSERT INTO accounts (did, handle, email, password_hash, signing_key, created_at)
        SELECT 'did:web:' || n || '.test', 'spam' || n || '.test', n || '@spam.example', '', '', now() - interval '1 day'
        FROM generate_series(101, 550) n;
    INSERT INTO repos SELECT a.id, head, rev, root, root_layer, commit, 0, 0, 0
        FROM accounts a, (SELECT * FROM repos LIMIT 1) r WHERE handle LIKE 'spam___.test'";

fn accounts(pds: &Pds, line: &str) -> Output {
    pds.cli(&Vec::from_iter(["accounts"].into_iter().chain(line.split(' '))))
}

#[test]
fn accounts_are_found_by_each_filter_and_paged_in_each_order() {
    let pds = Pds::builder().env("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.1").start();
    let code = text(&pds.cli(&["invites", "create"]).ok()["code"]);
    let join = |handle, email: &str, address: &str, code: &str| {
        let request = pds.sign_up_request(handle).with("email", email).with("inviteCode", code);
        Account::from_session(&pds, &request.header("x-forwarded-for", address).ok())
    };
    let ann = join("ann.test", "z_@mail.example.org", "203.0.113.7", "");
    let bob = join("bob.test", "za@example.org", "2001:db8::1", &code);
    join("joanna.test", "a@notexample.org", "203.0.114.7", "");
    bob.upload("text/plain", vec![b'x'; 5000]).ok();
    ann.create(post("a little")).ok();
    pds.sql().execute("UPDATE accounts SET created_at = '2020-06-01 12:00Z' WHERE handle = 'joanna.test'");
    accounts(&pds, "takedown ann.test").ok();

    let names = |page: &Value| {
        Vec::from_iter(pluck(&page["accounts"], "handle").iter().map(|handle| text(handle).replace(".test", "")))
    };
    let found = |filters: &str| names(&accounts(&pds, &format!("list {filters}")).ok()).join(" ");
    for (filters, expected) in [
        ("--status takendown", "ann"),
        ("--handle @ANN", "joanna ann"),
        ("--handle ann --status active --sort storage", "joanna"),
        ("--handle %", ""),
        ("--email Z_", "ann"),
        ("--email-domain @Example.org", "ann bob"),
        (&format!("--invite {}", code.to_uppercase()), "bob"),
        ("--network 203.0.113.99/24", "ann"),
        ("--network 2001:db8::ffff", "bob"),
        ("--created-before 2020-06-02", "joanna"),
        ("--created-after 2020-06-01T13:00+02:00 --created-before 2020-06-01T12:01", "joanna"),
        ("--created-after 2020-06-01T12:01", "ann bob"),
    ] {
        assert_eq!(found(filters), expected, "{filters}");
    }
    for (sort, expected) in [
        ("email", "joanna ann bob"),
        ("oldest", "joanna ann bob"),
        ("newest", "bob ann joanna"),
        ("storage", "bob ann joanna"),
    ] {
        let first = accounts(&pds, &format!("list --sort {sort} --limit 2")).ok();
        let rest = found(&format!("--sort {sort} --cursor {}", text(&first["cursor"])));
        assert_eq!(format!("{} {rest}", names(&first).join(" ")), expected, "{sort}");
    }
    assert!(accounts(&pds, "list --handle nobody").stderr.contains("No account matches"));
    accounts(&pds, "list --sort newest --cursor storage:1:1").fails("cursor");
    accounts(&pds, "list --created-after yesterday").fails("2026-03-01");

    assert_eq!(accounts(&pds, "show bob.test").ok()["signupNetwork"], "2001:db8::/64");
    pds.sql().execute("UPDATE signup_networks SET expires_at = expires_at - interval '30 days'");
    assert_eq!(found("--network 203.0.113.7"), "");
}

#[test]
fn a_wave_is_taken_down_across_an_interruption_and_undone_as_one() {
    let pds = Pds::start();
    let (alice, caught) = (pds.sign_up("alice.test"), pds.sign_up("spam-by-name.test"));
    let sql = pds.sql();
    sql.execute(WAVE);
    pds.cli(&["staff", "grant", "spam101.test", "--role", "support"]).ok();
    accounts(&pds, "takedown spam102.test --ref earlier").ok();
    let down = || sql.count("accounts WHERE status = 'takendown'");

    let plan = accounts(&pds, "takedown --handle spam --dry-run").ok();
    assert_eq!(pluck(&plan["accounts"], "did").len(), 449);
    assert_eq!(plan["skipped"], json!({ "staff": ["spam101.test"], "unchanged": 1, "unknown": [] }));
    accounts(&pds, "takedown --handle spam").fails("pass --yes");
    accounts(&pds, "takedown --handle nobody --yes").fails("No account matches");
    accounts(&pds, "takedown --handle  --yes").fails("empty");
    accounts(&pds, "takedown --email  --status active --yes").fails("empty");
    accounts(&pds, "takedown --yes").fails("give one of these");
    accounts(&pds, "takedown alice.test --handle spam --yes").fails("give one of these");
    for everyone in ["takedown --handle test --yes", "delete --status active --yes"] {
        accounts(&pds, everyone).fails("pass --everyone");
    }
    assert_eq!((down(), sql.count("accounts")), (1, 452));

    // The command is killed while its second batch waits for an account.
    let (holder, line) = (pds.sql(), ["accounts", "takedown", "--handle", "spam", "--ref", "wave", "--yes"]);
    holder.execute(
        "BEGIN; SELECT FROM repos WHERE id = (SELECT id FROM accounts WHERE handle = 'spam400.test') FOR UPDATE",
    );
    let command = Process::spawn(pds.command(&line));
    holder.wait_until_blocking();
    drop(command);
    alice.create(post("others write meanwhile")).ok();
    holder.execute("COMMIT");
    assert_eq!(down(), 201);
    caught.create(post("refused")).fails(401, "AccountTakedown");

    let done = pds.cli(&line).ok();
    assert_eq!((&done["changed"], down()), (&json!(249), 450));
    assert_eq!(pds.cli(&line).ok()["changed"], 0);
    let listed = pds.cli(&["moderation", "bulk-takedowns"]).ok()["takedowns"].take();
    let fields = ["bulk", "accounts", "ref", "finished"].map(|field| pluck(&listed, field));
    assert_eq!(json!(fields), json!([[done["bulk"]], [449], ["wave"], [true]]));
    assert_eq!(sql.count("audit_log WHERE details->>'ref' = 'wave'"), 449);
    assert_eq!(sql.count("withheld_accounts"), 450);

    accounts(&pds, "takedown spam103.test --ref its-own-case").ok();
    assert_eq!(accounts(&pds, &format!("restore --bulk {} --yes", done["bulk"])).ok()["changed"], 448);
    assert_eq!((down(), status(&pds, &caught)), (2, Value::Null));

    let folder = scratch();
    let file = folder.path().join("list.csv");
    let lines = "\u{feff}\"SPAM104.test\",first\r\n\r\n# note\r\n @spam104.test \r\n105@spam.example;x\r\ndid:web:106.test\r\nspam101.test\r\ngone.test";
    fs::write(&file, Vec::from_iter(lines.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    assert_eq!(
        pds.cli(&["accounts", "delete", "--file", file.to_str().unwrap(), "--yes"]).ok(),
        json!({ "changed": 3, "skipped": { "staff": ["spam101.test"], "unchanged": 0, "unknown": ["gone.test"] } })
    );
    assert_eq!(run(pds.command(&["accounts", "restore", "--file", "-", "--yes"]), "spam102.test\n").ok()["changed"], 1);
    assert_eq!(accounts(&pds, "takedown --status active --yes --everyone").ok()["changed"], 447);
}
