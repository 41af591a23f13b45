//! The checker can fail: it finds each of the ways in which the database is made to cheat here.

use super::{trial::Trial, writer::Outcome};
use crate::harness::Pds;

/// Accounts are numbered from the first. Every repository ends with the record `last`, which cites a blob.
const CHEATS: &str = "
    CREATE FUNCTION nth(n int) RETURNS bigint LANGUAGE sql
        RETURN (SELECT id FROM accounts WHERE handle = 'writer' || n || '.test');
    CREATE SEQUENCE dropped;
    CREATE SEQUENCE repeated;
    CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE FUNCTION repeat_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO events (seq, account_id, kind, body) VALUES (nextval('event_seq'), NEW.account_id, 1, NEW.body);
        RETURN NULL;
    END $$;

    CREATE TRIGGER drop_event BEFORE INSERT ON events FOR EACH ROW
        WHEN (CASE WHEN NEW.account_id = nth(0) AND NEW.kind = 1 THEN nextval('dropped') = 1 END)
        EXECUTE FUNCTION skip_row();
    CREATE TRIGGER repeat_event AFTER INSERT ON events FOR EACH ROW
        WHEN (CASE WHEN NEW.account_id = nth(1) AND NEW.kind = 1 THEN nextval('repeated') = 1 END)
        EXECUTE FUNCTION repeat_event();
    CREATE TRIGGER drop_record BEFORE INSERT ON records FOR EACH ROW
        WHEN (NEW.repo_id = nth(2) AND NEW.path LIKE '%/last') EXECUTE FUNCTION skip_row();
    CREATE TRIGGER drop_reference BEFORE INSERT ON blob_refs FOR EACH ROW
        WHEN (NEW.account_id = nth(3) AND NEW.path LIKE '%/last') EXECUTE FUNCTION skip_row();
    CREATE TRIGGER drop_usage BEFORE INSERT ON blob_usage FOR EACH ROW EXECUTE FUNCTION skip_row();";

#[test]
fn the_checker_finds_what_a_broken_server_does() {
    let pds = Pds::start();
    let trial = Trial::new(0, [&pds, &pds]);
    pds.sql().execute(CHEATS);
    let findings = trial.run(|| {
        trial.wait_for_writes(60);
        // No trigger can make the server lie in its reply, so the note of one is changed instead.
        crate::harness::eventually("a write to deny", || {
            let mut attempts = trial.attempts.lock();
            let mut own = attempts.iter_mut().filter(|attempt| attempt.did == trial.repos[3].account.did);
            let stored = own.find(|attempt| matches!(attempt.outcome, Outcome::Acknowledged(Some(_))));
            stored.map(|attempt| attempt.outcome = Outcome::Refused).is_some()
        });
        pds.sql()
    });
    for expected in [
        "an acknowledged write is missing",
        "the chain breaks",
        "made twice",
        "a refused write is present",
        &format!("the export of {} does not verify", trial.repos[2].account.did),
        &format!("the blob references of {} differ", trial.repos[3].account.did),
        "repository usage differs",
        "blob usage differs",
    ] {
        assert!(findings.iter().any(|finding| finding.contains(expected)), "{expected:?} is not in {findings:#?}");
    }
}
