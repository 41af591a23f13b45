//! Every XRPC endpoint against every kind of credential.

use std::collections::BTreeSet;

use atoll::base::runtime::unix_seconds;

use super::stage::*;
use crate::{harness::*, identity::stage::service_token};

/// `-` nothing; `F` the main password; `P` a privileged and `S` a plain app password; `T` a taken-down account;
/// `R` a refresh token; `A` the operator; `M` the moderation service; `U` a token that the user minted for a service;
/// OAuth with `o` only `atproto`, `g` the transitional scopes, and `w` every granular one.
const EVERYONE: &str = "-FPSTRAMUogw";

/// Who gets in. Names drop `com.atproto.`.
const TABLE: &[(&str, &str)] = &[
    (
        EVERYONE,
        "_health server.describeServer server.reserveSigningKey server.createSession server.requestPasswordReset \
         server.resetPassword server.deleteAccount identity.resolveHandle identity.resolveDid identity.resolveIdentity \
         repo.getRecord repo.listRecords repo.describeRepo sync.getRepoStatus sync.listRepos \
         sync.listReposByCollection sync.subscribeRepos",
    ),
    ("-AMU", "server.createAccount"),
    ("-FPSTAogw", "sync.getRepo sync.getCheckout sync.getBlob sync.listBlobs"),
    ("-FPSAogw", "sync.getRecord sync.getBlocks sync.getLatestCommit sync.getHead"),
    (
        "FPSogw",
        "server.getSession server.checkAccountStatus identity.getRecommendedDidCredentials identity.refreshIdentity \
         repo.listMissingBlobs",
    ),
    ("FPS", "server.listAppPasswords server.revokeAppPassword temp.checkSignupQueue"),
    (
        "F",
        "server.createAppPassword server.getAccountInviteCodes server.requestAccountDelete server.requestEmailUpdate \
         server.updateEmail server.activateAccount",
    ),
    ("FPSw", "server.requestEmailConfirmation server.confirmEmail identity.updateHandle identity.submitPlcOperation"),
    ("FTw", "server.deactivateAccount identity.requestPlcOperationSignature identity.signPlcOperation"),
    ("Fw", "repo.importRepo"),
    (
        "FPSgw",
        "repo.createRecord repo.putRecord repo.deleteRecord repo.applyWrites app.bsky.actor.putPreferences \
         app.bsky.feed.getFeed app.bsky.notification.registerPush app.bsky.notification.unregisterPush \
         app.bsky.actor.getProfile app.bsky.actor.getProfiles app.bsky.feed.getActorLikes app.bsky.feed.getAuthorFeed \
         app.bsky.feed.getPostThread app.bsky.feed.getTimeline app.bsky.graph.getMutes",
    ),
    ("FPSUgw", "repo.uploadBlob"),
    ("FPgw", "chat.bsky.convo.listConvos"),
    ("FPSTgw", "moderation.createReport"),
    // Asked for the token with which an account moves away.
    ("FPTgw", "server.getServiceAuth"),
    ("FPSTMgw", "app.bsky.actor.getPreferences"),
    (
        "A",
        "server.createInviteCode server.createInviteCodes admin.deleteAccount admin.updateAccountEmail \
         admin.updateAccountHandle admin.updateAccountPassword admin.updateAccountSigningKey",
    ),
    (
        "AM",
        "temp.revokeAccountCredentials admin.getAccountInfo admin.getAccountInfos admin.searchAccounts admin.getSubjectStatus \
         admin.updateSubjectStatus admin.sendEmail admin.getInviteCodes admin.disableInviteCodes \
         admin.enableAccountInvites admin.disableAccountInvites",
    ),
    ("R", "server.refreshSession server.deleteSession"),
];

/// Where the permission depends on the request, a well-formed one. Elsewhere a malformed one, which changes nothing.
fn with_input(request: Request, nsid: &str, repo: &str, service: &Service) -> Request {
    let write = json!({ "repo": repo, "collection": "com.example.note", "rkey": "self", "record": {} });
    match nsid.rsplit('.').next().unwrap() {
        "createRecord" => request.json(merged(write, json!({ "rkey": null }))),
        "putRecord" | "deleteRecord" => request.json(write),
        "applyWrites" => {
            let create = json!({ "$type": format!("{nsid}#create"), "collection": "com.example.note", "value": {} });
            request.json(json!({ "repo": repo, "writes": [create] }))
        }
        "uploadBlob" => request.body("text/plain", "hello"),
        "putPreferences" => request.json(json!({ "preferences": [] })),
        "getPreferences" => request.param("did", repo),
        "registerPush" | "unregisterPush" => request.json(json!({ "serviceDid": service.did })),
        "getServiceAuth" => request
            .param("aud", format!("{}#bsky_appview", service.did))
            .param("lxm", "com.atproto.server.createAccount"),
        _ => request,
    }
}

fn audience(pds: &Pds) -> String {
    format!("did:web:localhost%3A{}", pds.port)
}

fn is_refusal(response: &Response) -> bool {
    assert!(response.status < 500, "{response:?}");
    let names = ["InvalidToken", "AccountNotFound"].map(|name| format!(r#""error":"{name}""#));
    // `getServiceAuth` has no error name for a plain app password.
    let lacks_privilege = response.text().contains("needs a privileged app password");
    [401, 403].contains(&response.status) || lacks_privilege || names.iter().any(|name| response.text().contains(name))
}

#[test]
fn each_endpoint_admits_exactly_the_credentials_that_it_should() {
    let service = Service::start();
    let pds = service.serves(Pds::builder()).start();
    let ((alice, mut surfer), banned) = (alice(&pds), pds.sign_up("banned.test"));
    pds.cli(&["accounts", "takedown", &banned.did]).ok();
    let banned =
        Account::from_session(&pds, &pds.sign_in_request(&banned.did, PASSWORD).with("allowTakendown", true).ok());
    let [privileged, plain] = [true, false].map(|privileged| {
        let input = json!({ "name": privileged.to_string(), "privileged": privileged });
        pds.sign_in(&alice.did, &text(&alice.procedure("com.atproto.server.createAppPassword", input).ok()["password"]))
    });
    let spare = pds.sign_in(&alice.did, PASSWORD);
    let minted = |method: &str| {
        let method = if atoll::store::account::is_protected(method) || !method.contains('.') {
            "com.example.other"
        } else {
            method
        };
        text(
            &alice.query("com.atproto.server.getServiceAuth", &[("aud", &audience(&pds)), ("lxm", method)]).ok()["token"],
        )
    };
    let appview = service.audience();
    let granular = format!(
        "atproto repo:* blob:*/* identity:* account:email?action=manage account:repo?action=manage \
         account:status?action=manage rpc:*?aud={appview} rpc:*?aud={} \
         rpc:com.atproto.moderation.createReport?aud=*",
        appview.replace("bsky_appview", "bsky_notif")
    );
    let grants =
        ["atproto", "atproto transition:generic transition:chat.bsky transition:email", &granular].map(|scope| {
            let app = OauthApp::loopback(&pds, scope);
            (app.grant(&mut surfer), app)
        });

    let endpoints = atoll::serve::api::endpoints();
    let mut untested: BTreeSet<_> = endpoints.iter().filter_map(|endpoint| endpoint.nsid()).collect();
    let mut wrong = Vec::new();
    for (expected, name) in
        TABLE.iter().flat_map(|(expected, names)| names.split(' ').map(move |name| (expected, name)))
    {
        let nsid = &if name.matches('.').count() == 1 { format!("com.atproto.{name}") } else { name.to_owned() };
        untested.remove(nsid.as_str());
        let method = endpoints
            .iter()
            .find(|endpoint| endpoint.name() == nsid)
            .map_or("GET", |endpoint| endpoint.method().as_str());
        let path = &format!("/xrpc/{nsid}");
        let complete = |request: Request| {
            let request = if method == "POST" { request.body("application/json", "[") } else { request };
            with_input(request, nsid, &alice.did, &service)
        };
        let claims = json!({ "iss": service.did, "aud": audience(&pds), "lxm": nsid, "exp": unix_seconds() + 600 });
        let send = |client: &Client| complete(client.request(method, path)).send();
        let respond = |credential| match credential {
            '-' => send(&pds),
            'F' => send(&alice),
            'P' => send(&privileged),
            'S' => send(&plain),
            'T' => send(&banned),
            'R' => send(&pds.with_token(&spare.refresh)),
            'A' => send(&pds.admin()),
            'M' => send(&pds.with_token(&service_token(&service.key, &claims))),
            'U' => send(&pds.with_token(&minted(nsid))),
            oauth => {
                let (tokens, app) = &grants["ogw".find(oauth).unwrap()];
                app.send(|| complete(app.request(method, path, Some(&tokens.access))))
            }
        };
        let admitted: String = EVERYONE.chars().filter(|&credential| !is_refusal(&respond(credential))).collect();
        if admitted != *expected {
            wrong.push(format!("{nsid} admits {admitted}, not {expected}"));
        }
    }
    assert!(wrong.is_empty() && untested.is_empty(), "{wrong:#?}\nmissing from the table: {untested:?}");
}
