//! Finds what `make.mjs` stored, as its users and its operator would.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair},
};
use data_encoding::BASE64URL_NOPAD;
use protocol::crypto::sha256;

use super::Upgrade;
use crate::{
    blobs::{NOTE, assert_hidden, cid, fetch, note},
    harness::{Account, Client, PASSWORD, Value, eventually, json, mail::code_in, pluck, post, text},
    oauth::{
        factors::totp,
        stage::{Es256, GENERIC, GET_SESSION, OauthApp, Tokens},
        surfer::Surfer,
    },
};

const HOST: &str = "pds.example.com";
const ORIGIN: &str = "https://pds.example.com";

fn decoded(value: &Value) -> Vec<u8> {
    BASE64URL_NOPAD.decode(text(value).as_bytes()).unwrap()
}

impl Upgrade {
    pub fn find_everything(&self) {
        self.finish_interrupted_work();
        let report = self.pds.cli(&["repos", "verify"]).ok();
        assert_eq!([&report["verified"], &report["blobs"], &report["missingBlobs"]], [7, 5, 1]);
        self.find_events();
        self.find_accounts();
        self.find_sessions();
        self.find_factors();
        self.find_grants();
        self.find_invites();
        self.find_blobs();
        self.find_records();
        self.use_rotation_key();
    }

    fn public(&self) -> Client {
        self.pds.with_header("x-forwarded-proto", "https")
    }

    fn admin(&self) -> Client {
        self.pds.admin().with_header("x-forwarded-proto", "https")
    }

    fn session(&self, session: &Value) -> Account {
        let mut session = session.clone();
        for token in ["accessJwt", "refreshJwt"] {
            session[token] = self.recent_token(&session[token]).into();
        }
        Account::from_session(&self.public(), &session)
    }

    fn account(&self, name: &str) -> Account {
        self.session(&self.facts["accounts"][name])
    }

    fn find_events(&self) {
        let alice = self.account("alice");
        let commits = format!("events e JOIN accounts a ON a.id = account_id WHERE kind = 1 AND did = '{}'", alice.did);
        let (sql, key) = (self.original.sql(), alice.key());
        let last: i64 = sql.value("SELECT max(seq) FROM events", &[]);
        let (mut firehose, mut replayed) = (self.public().subscribe_from(0), 0);
        let withheld = ["banned", "gone"].map(|name| self.account(name).did);
        while firehose.seq < last {
            let frame = firehose.next_frame();
            if frame.kind == "#commit" {
                let commit = frame.commit();
                assert!(!withheld.contains(&commit.repo));
                if commit.repo == alice.did {
                    commit.verify(&key);
                    replayed += 1;
                }
            }
        }
        assert_eq!(replayed, sql.count(&commits));
    }

    fn find_accounts(&self) {
        let listed = self.pds.cli(&["accounts", "list"]).ok();
        let statuses = ["active", "deactivated", "takendown", "active", "deactivated", "active", "active"];
        assert_eq!(pluck(&listed["accounts"], "status"), statuses);
        assert_eq!(listed["accounts"][2]["takedownRef"], "case 7");
        let history = |name| self.pds.cli(&["moderation", "history", "--did", &self.account(name).did]).ok();
        assert!(history("banned")["entries"].to_string().contains("case 7"));
        assert_eq!(history("gone")["entries"][0]["actor"], "operator");

        let preferences = self.account("alice").query("app.bsky.actor.getPreferences", &[]).ok();
        for stored in self.facts["preferences"].as_array().unwrap() {
            assert!(preferences["preferences"].as_array().unwrap().contains(stored), "{preferences}");
        }
        let reserved = &self.facts["reserved"];
        let again = self.public().procedure("com.atproto.server.reserveSigningKey", json!({ "did": reserved["did"] }));
        assert_eq!(again.ok()["signingKey"], reserved["key"]);

        let reset = json!({ "token": self.facts["resetCode"], "password": "another passphrase" });
        self.public().procedure("com.atproto.server.resetPassword", reset).ok();
        let asleep = self.public().sign_in("asleep@example.com", "another passphrase");
        asleep.procedure("com.atproto.server.activateAccount", Value::Null).ok();
        assert_eq!(asleep.export().texts(), ["only"]);
    }

    fn find_sessions(&self) {
        let (alice, public) = (self.account("alice"), self.public());
        assert_eq!(alice.query(GET_SESSION, &[]).ok()["emailConfirmed"], true);
        public.with_token(&alice.refresh).procedure("com.atproto.server.refreshSession", Value::Null).ok();
        public.sign_in(&alice.handle, PASSWORD);
        let listed = alice.query("com.atproto.server.listAppPasswords", &[]).ok();
        assert_eq!(pluck(&listed["passwords"], "privileged"), [true, false]);
        for made in self.facts["appPasswords"].as_array().unwrap() {
            self.session(&made["session"]).query(GET_SESSION, &[]).ok();
            public.sign_in(&alice.did, &text(&made["password"]));
        }
        let banned = self.account("banned");
        public.sign_in_request(&banned.did, PASSWORD).fails(401, "AccountTakedown");
        assert!(!banned.query("com.atproto.sync.getRepo", &[("did", &banned.did)]).bytes().is_empty());
    }

    fn find_factors(&self) {
        let guarded = self.account("guarded");
        assert_eq!(guarded.query(GET_SESSION, &[]).ok()["emailAuthFactor"], true);
        let sign_in = || self.public().sign_in_request(&guarded.handle, PASSWORD);
        sign_in().fails(401, "AuthFactorTokenRequired");
        sign_in().with("authFactorToken", totp(&text(&self.facts["totp"]), 30)).ok();
        sign_in().with("authFactorToken", &self.facts["recoveryCodes"][0]).ok();

        self.sign_in_by_passkey().is_at("/account").sees(&guarded.handle);
    }

    fn sign_in_by_passkey(&self) -> Surfer {
        let mut surfer = Surfer::new(&self.public());
        let ceremony = surfer.open("/account/login/passkey/options").page.json();
        let credential = self.passkey_answer(&text(&ceremony["options"]["challenge"])).to_string();
        let answer = [("ceremony", &*text(&ceremony["state"])), ("credential", &credential)];
        surfer.open("/account/login").submit("/account/login/passkey", &answer);
        surfer
    }

    /// What the device that holds the passkey would answer.
    fn passkey_answer(&self, challenge: &str) -> Value {
        const USER_PRESENT_AND_VERIFIED: u8 = 5;
        let passkey = &self.facts["passkey"];
        let client =
            format!(r#"{{"type":"webauthn.get","challenge":"{challenge}","origin":"{ORIGIN}","crossOrigin":false}}"#);
        let data = [&sha256(HOST.as_bytes())[..], &[USER_PRESENT_AND_VERIFIED], &1_u32.to_be_bytes()].concat();
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &decoded(&passkey["pkcs8"])).unwrap();
        let signature = key.sign(&SystemRandom::new(), &[&data[..], &sha256(client.as_bytes())].concat()).unwrap();
        json!({
            "id": passkey["id"],
            "userHandle": passkey["userHandle"],
            "authenticatorData": BASE64URL_NOPAD.encode(&data),
            "clientDataJSON": BASE64URL_NOPAD.encode(client.as_bytes()),
            "clientExtensionResults": {},
            "signature": BASE64URL_NOPAD.encode(signature.as_ref()),
        })
    }

    fn find_grants(&self) {
        let mut surfer = Surfer::new(&self.public());
        surfer.cookies = serde_json::from_value(self.facts["cookies"].clone()).unwrap();
        surfer.open("/account/apps").is_at("/account/apps").sees("an app on your device");

        let oauth = &self.facts["oauth"];
        let dpop_key = Es256::from_pkcs8(&decoded(&oauth["pkcs8"]));
        let app = OauthApp { issuer: ORIGIN.into(), dpop_key, ..OauthApp::loopback(&self.public(), GENERIC) };
        let [did, refresh, scope] = ["sub", "refresh_token", "scope"].map(|name| text(&oauth["tokens"][name]));
        let tokens = Tokens { did, refresh, scope, access: self.recent_token(&oauth["tokens"]["access_token"]) };
        app.query(&tokens, GET_SESSION).ok();
        assert_eq!(Tokens::from(app.refresh(&tokens)).scope, GENERIC);
        app.verifier.replace(text(&oauth["approved"]["code_verifier"]));
        assert_eq!(Tokens::from(app.exchange(&text(&oauth["approved"]["code"]))).did, tokens.did);
    }

    fn find_invites(&self) {
        let codes = self.admin().query("com.atproto.admin.getInviteCodes", &[]).ok();
        let shared = codes["codes"].as_array().unwrap().iter().find(|entry| entry["code"] == self.facts["invite"]);
        assert_eq!(shared.unwrap()["uses"].as_array().unwrap().len(), 8);
        let own = self.account("alice").query("com.atproto.server.getAccountInviteCodes", &[]).ok();
        assert_eq!(own["codes"][0]["code"], self.facts["ownInvite"]);
        let sign_up =
            |code| self.public().sign_up_request(&format!("new.{HOST}")).with("inviteCode", &self.facts[code]);
        sign_up("disabledInvite").fails(400, "InvalidInviteCode");
        sign_up("ownInvite").ok();
    }

    fn find_blobs(&self) {
        let (alice, blobs) = (self.account("alice"), &self.facts["blobs"]);
        assert_hidden(&self.public(), &alice, &blobs["hidden"]);
        assert_hidden(&self.public(), &alice, &blobs["deleted"]);
        alice.put("staged", note(&[&blobs["staged"]])).ok();
        for name in ["postgres", "disk", "s3", "staged"] {
            assert_eq!(fetch(&self.public(), &alice, &blobs[name]).bytes(), name.as_bytes());
        }
        alice.delete(NOTE, "staged").ok();
        let missing = self.account("mover").query("com.atproto.repo.listMissingBlobs", &[]).ok();
        assert_eq!(pluck(&missing["blobs"], "cid"), [cid(&blobs["missing"])]);
    }

    fn find_records(&self) {
        let alice = self.account("alice");
        assert_eq!(alice.export().records.len(), 18);
        assert_eq!(alice.get_record(NOTE, "edited").ok()["value"]["text"], "naïve \0 🐚");
        alice.get_record(NOTE, "hidden").fails(400, "RecordNotFound");
        alice.create(post("after the upgrade")).ok();
        self.pds.cli(&["repos", "rewind", &alice.did, "--rev", &text(&self.facts["earlyRev"])]).ok();
        assert_eq!(alice.export().records.len(), 2);
        assert_eq!(alice.get_record(NOTE, "edited").ok()["value"]["text"], "first draft");
    }

    fn finish_interrupted_work(&self) {
        let (renamed, public, sql) = (self.account("renamed"), self.public(), self.pds.sql());
        let mut code = None;
        eventually("the queued mail and the change of handle", || {
            sql.execute("UPDATE plc_operations SET due_at = now(); UPDATE mail_outbox SET due_at = now()");
            let mail = self.smtp.deliveries().into_iter().find(|mail| mail.message.contains(&renamed.email));
            code = mail.and_then(|mail| code_in(&mail.message));
            code.is_some() && renamed.query(GET_SESSION, &[]).ok()["handle"] == format!("newname.{HOST}")
        });
        renamed.procedure("com.atproto.server.confirmEmail", json!({ "email": renamed.email, "token": code })).ok();
        assert_eq!(self.plc.read(&renamed.did, "")["alsoKnownAs"][0], format!("at://newname.{HOST}"));

        let pending = public.sign_in_request(&format!("pending.{HOST}"), PASSWORD);
        eventually("the sign-up", || sql.count("accounts WHERE pending") == 0);
        assert_eq!(
            pending.ok()["did"],
            self.original.sql().value::<String>("SELECT did FROM accounts WHERE pending", &[])
        );
    }

    /// The release made that key for itself, and stored it.
    fn use_rotation_key(&self) {
        let handle = json!({ "handle": format!("alicia.{HOST}") });
        self.account("alice").procedure("com.atproto.identity.updateHandle", handle).ok();
    }
}

/// It is here because these files hold the only passkey that answers without a browser.
#[test]
fn a_passkey_that_answered_just_before_a_reset_opens_no_session() {
    let mut upgrade = Upgrade::new();
    super::load_dump(upgrade.pds.database());
    upgrade.pds.cli(&["migrate"]).ok();
    upgrade.pds.restart();
    let sql = upgrade.pds.sql();
    sql.execute("BEGIN; SELECT FROM repos WHERE id IN (SELECT account_id FROM passkeys) FOR UPDATE");
    std::thread::scope(|threads| {
        threads.spawn(move || {
            sql.wait_until_blocking();
            sql.execute("DELETE FROM passkeys; COMMIT");
        });
        upgrade.sign_in_by_passkey().sees("No account here has that passkey").open("/account").is_at("/account/login");
    });
}
