//! Each role's work in a real browser. The steps are in `tests/node/console.mjs`.

use super::{Member, totp};
use crate::{harness::*, oauth::chromium::journey_with};

/// One red pixel.
const PICTURE: &[u8] =
    b"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

#[test]
#[ignore = "needs Node and Chromium"]
fn each_role_does_its_work_and_is_refused_the_rest() {
    let pds = Pds::start();
    let members = [Member::new(&pds, "support", "sam.test"), Member::new(&pds, "owner", "olive.test")];
    pds.sign_up("maya.test");
    pds.cli(&["staff", "grant", "maya.test", "--role", "moderator"]).ok();
    let host = pds.sign_up("host.test");
    let code = &pds.cli(&["invites", "create", "--uses", "2", "--for-account", "host.test"]).json()["code"];
    pds.cli(&["signup", "mode", "invite"]).ok();
    let spammers = ["spam1.test", "spam2.test"]
        .map(|handle| Account::from_session(&pds, &pds.sign_up_request(handle).with("inviteCode", code).ok()));
    let image = &spammers[0].upload("image/png", data_encoding::BASE64.decode(PICTURE).unwrap()).ok()["blob"];
    let mut record = post("<img src=x onerror=alert(1)> Buy now");
    record["embed"] = json!({ "$type": "app.bsky.embed.images", "images": [{ "alt": "", "image": image }] });
    spammers[0].create(record).ok();

    journey_with("console", &pds, "/admin", |wish| match wish.split_once(' ').unwrap() {
        ("code", handle) => totp(&members.iter().find(|member| member.account.handle == handle).unwrap().key, 30),
        ("status", handle) => text(&pds.cli(&["accounts", "show", handle]).json()["status"]),
        _ => panic!("nothing here does {wish:?}"),
    });

    let log = pds.sql().value::<Vec<String>>(
        "SELECT array_agg(DISTINCT handle || ' ' || substr(operation, 7)) FROM audit_log JOIN accounts a ON a.did = actor",
        &[],
    );
    let by = |handle: &str| Vec::from_iter(log.iter().filter_map(|line| line.strip_prefix(handle))).concat();
    assert_eq!(by("sam.test"), " accounts.resend_mail invites.create");
    assert_eq!(
        by("maya.test"),
        " accounts.restore accounts.takedown blobs.block invites.disable records.takedown signup.block signup.unblock"
    );
    assert_eq!(
        by("olive.test"),
        " accounts.delete accounts.email accounts.export accounts.handle accounts.lock blobs.block blobs.purge \
         limits.clear limits.set signup.mode staff.grant staff.revoke"
    );
    pds.sign_in_request(&host.did, PASSWORD).fails(401, "AuthenticationRequired");
    assert_eq!(pds.sql().count("blobs"), 0);
}
