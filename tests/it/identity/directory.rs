//! The PLC directory of `atoll dev`.

use std::io::Write;

use atoll::resolve::directory::Directory;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use protocol::{
    crypto::SigningKey,
    plc::{Data, Entry, Invalid, Log, Operation},
};

use super::stage::{data, new_key};
use crate::harness::{Pds, Value, json, pluck, scratch};

/// A DID with a recovery key above an everyday one.
fn two_keys() -> (SigningKey, SigningKey, Data, Operation) {
    let (recovery, everyday) = (new_key(), new_key());
    let mut data = data(&everyday, "alice.test");
    data.rotation_keys.insert(0, recovery.public().to_string());
    let genesis = Operation::sign(&data, None, &everyday).unwrap();
    (recovery, everyday, data, genesis)
}

fn renamed(data: &Data, handle: &str, prev: &Operation, key: &SigningKey) -> Operation {
    let mut data = data.clone();
    data.set_handle(handle);
    Operation::sign(&data, Some(prev.cid), key).unwrap()
}

#[test]
fn it_verifies_operations_serves_every_read_route_and_survives_a_kill() {
    let mut pds = Pds::start();
    let (recovery, everyday, data, genesis) = two_keys();
    let (plc, did) = (pds.plc(), genesis.did());
    let submit = |did: &str, operation: Value| plc.post(&format!("/{did}")).json(operation).send();
    let read = |route: &str| plc.get(&format!("/{}{route}", did.as_str().replace(':', "%3A")));

    read("").send().expect(404);
    submit("did:plc:aaaaaaaaaaaaaaaaaaaaaaaa", json!(genesis)).expect(400).mentions("hash");
    submit(did.as_str(), json!(Operation::sign(&data, None, &new_key()).unwrap())).expect(400).mentions("signature");
    for malformed in [json!([]), json!({}), json!({"type": "plc_operation", "sig": ""})] {
        submit(did.as_str(), malformed).expect(400);
    }
    submit(did.as_str(), json!(genesis)).expect(200);
    submit(did.as_str(), json!(genesis)).expect(400);

    let stolen = renamed(&data, "thief.test", &genesis, &everyday);
    let restored = renamed(&data, "restored.test", &genesis, &recovery);
    submit(did.as_str(), json!(renamed(&data, "outsider.test", &genesis, &new_key()))).expect(400);
    submit(did.as_str(), json!(stolen)).expect(200);
    submit(did.as_str(), json!(renamed(&data, "fork.test", &genesis, &everyday))).expect(400);
    submit(did.as_str(), json!(restored)).expect(200);
    submit(did.as_str(), json!(renamed(&data, "again.test", &stolen, &everyday))).expect(400);

    pds.kill();
    pds.restart();
    let document = read("").ok();
    assert_eq!((&document["id"], &document["alsoKnownAs"]), (&json!(did), &json!(["at://restored.test"])));
    assert_eq!(document["verificationMethod"][0]["publicKeyMultibase"], everyday.public().to_multibase());
    assert_eq!(read("/data").ok()["rotationKeys"], json!(data.rotation_keys));
    assert_eq!(read("/log").ok(), json!([genesis, restored]));
    assert_eq!(read("/log/last").ok(), json!(restored));
    assert_eq!(pluck(&read("/log/audit").ok(), "nullified"), [false, true, false]);
}

#[test]
fn a_recovery_key_has_72_hours() {
    let (recovery, everyday, data, genesis) = two_keys();
    let entry = |operation: Operation, hours| Entry {
        did: genesis.did(),
        cid: operation.cid,
        operation,
        nullified: false,
        created_at: Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours),
    };
    let mut log = Log::default();
    log.push(entry(genesis.clone(), 0));
    log.push(entry(renamed(&data, "thief.test", &genesis, &everyday), 100));
    let undo = renamed(&data, "restored.test", &genesis, &recovery);
    assert!(log.check(&entry(undo.clone(), 172)).is_ok());
    assert!(matches!(log.check(&entry(undo, 173)), Err(Invalid::LateRecovery)));
}

#[test]
fn a_line_torn_by_a_crash_is_written_over() {
    let folder = scratch();
    let file = folder.path().join("plc");
    let operations = [two_keys().3, two_keys().3];
    for genesis in &operations {
        let body = serde_json::to_vec(genesis).unwrap();
        assert_eq!(Directory::new(&file).answer(&Method::POST, genesis.did().as_str(), &body).0, 200);
        std::fs::File::options().append(true).open(&file).unwrap().write_all(&[b'{'; 2000]).unwrap();
    }
    let mut directory = Directory::new(&file);
    for genesis in &operations {
        assert_eq!(directory.answer(&Method::GET, genesis.did().as_str(), b"").0, 200);
    }
}
