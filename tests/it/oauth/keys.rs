//! The algorithms and spellings of keys that deployed JOSE libraries use.

use atoll::base::runtime::unix_seconds;
use aws_lc_rs::{
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self as lc, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents},
};
use data_encoding::{BASE64, BASE64URL_NOPAD, Encoding};
use protocol::crypto::{jwk::Jwk, random, sha256};

use super::{clients::site, stage::*};
use crate::harness::*;

type Spelling = fn(&[u8]) -> String;
type Sign = Box<dyn Fn(&[u8]) -> Vec<u8>>;

const PROPER: Spelling = |bytes| BASE64URL_NOPAD.encode(bytes);
/// As Java's big integers and plain base64 give it.
const SIGNED: Spelling = |bytes| BASE64.encode(&[&[0], bytes].concat());

struct Signer {
    alg: &'static str,
    /// Only the members of its thumbprint, in their order.
    jwk: Value,
    sign: Sign,
}

impl Signer {
    fn new(alg: &'static str, spell: Spelling) -> Self {
        let ec = |crv: &str, scheme| -> (Value, Sign) {
            let key = EcdsaKeyPair::generate(scheme).unwrap();
            let point = &key.public_key().as_ref()[1..];
            let (x, y) = point.split_at(point.len() / 2);
            let jwk = json!({ "crv": crv, "kty": "EC", "x": spell(x), "y": spell(y) });
            (jwk, Box::new(move |message| key.sign(&SystemRandom::new(), message).unwrap().as_ref().into()))
        };
        let rsa = |scheme: &'static dyn lc::RsaEncoding| -> (Value, Sign) {
            let key = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
            let RsaPublicKeyComponents::<Vec<u8>> { n, e } = key.public_key().into();
            let sign = move |message: &[u8]| {
                let mut signature = vec![0; 256];
                key.sign(scheme, &SystemRandom::new(), message, &mut signature).map(|()| signature).unwrap()
            };
            (json!({ "e": spell(&e), "kty": "RSA", "n": spell(&n) }), Box::new(sign))
        };
        let (jwk, sign) = match alg {
            "ES256" => ec("P-256", &lc::ECDSA_P256_SHA256_FIXED_SIGNING),
            "ES256K" => ec("secp256k1", &lc::ECDSA_P256K1_SHA256_FIXED_SIGNING),
            "ES384" => ec("P-384", &lc::ECDSA_P384_SHA384_FIXED_SIGNING),
            "ES512" => ec("P-521", &lc::ECDSA_P521_SHA512_FIXED_SIGNING),
            "RS256" => rsa(&lc::RSA_PKCS1_SHA256),
            "RS384" => rsa(&lc::RSA_PKCS1_SHA384),
            "RS512" => rsa(&lc::RSA_PKCS1_SHA512),
            "PS256" => rsa(&lc::RSA_PSS_SHA256),
            "PS384" => rsa(&lc::RSA_PSS_SHA384),
            "PS512" => rsa(&lc::RSA_PSS_SHA512),
            _ => {
                let key = Ed25519KeyPair::generate().unwrap();
                let jwk = json!({ "crv": "Ed25519", "kty": "OKP", "x": PROPER(key.public_key().as_ref()) });
                (jwk, Box::new(move |message: &[u8]| key.sign(message).as_ref().to_vec()) as Sign)
            }
        };
        Self { alg, jwk, sign }
    }

    fn token(&self, header: Value, claims: Value, base64: &Encoding) -> String {
        let claims = merged(json!({ "jti": random::hex::<16>(), "iat": unix_seconds() }), claims);
        let parts = [merged(json!({ "alg": self.alg }), header), claims];
        let signed = parts.map(|part| base64.encode(part.to_string().as_bytes())).join(".");
        format!("{signed}.{}", base64.encode(&(self.sign)(signed.as_bytes())))
    }

    /// Sends a POST with a proof by this key.
    fn prove(&self, app: &OauthApp, path: &str, access: Option<&str>, request: impl Fn() -> Request) -> Response {
        app.send(|| {
            let ath = access.map(|token| PROPER(&sha256(token.as_bytes())));
            let htu = format!("{}{path}", app.issuer);
            let claims = json!({ "htm": "POST", "htu": htu, "nonce": *app.nonce.borrow(), "ath": ath });
            request()
                .header("dpop", self.token(json!({ "typ": "dpop+jwt", "jwk": self.jwk }), claims, &BASE64URL_NOPAD))
        })
    }
}

#[test]
fn every_advertised_algorithm_signs_in_and_writes_however_its_key_is_spelled() {
    let (pds, site) = (Pds::start(), site());
    let (alice, mut surfer) = alice(&pds);
    let algorithms =
        ["ES256", "ES256K", "ES384", "ES512", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "EdDSA", "Ed25519"];
    let advertised = pds.get("/.well-known/oauth-authorization-server").ok();
    assert_eq!(advertised["dpop_signing_alg_values_supported"], json!(algorithms));
    assert_eq!(advertised["token_endpoint_auth_signing_alg_values_supported"], json!(algorithms));

    let app = OauthApp::published(&pds, &site, GENERIC);
    let client_keys = algorithms.map(|alg| Signer::new(alg, SIGNED));
    let keys: Vec<_> = client_keys.iter().map(|key| merged(key.jwk.clone(), json!({ "kid": key.alg }))).collect();
    let confidential = json!({ "token_endpoint_auth_method": "private_key_jwt", "jwks": { "keys": keys } });
    let metadata = merged(app.metadata(), confidential);
    site.answer(move |_| Reply::json(200, metadata.clone()));

    let spellings = [SIGNED, PROPER].into_iter().cycle();
    for (client_key, spell) in client_keys.iter().zip(spellings) {
        let key = Signer::new(client_key.alg, spell);
        let submit = |path: &str, fields: Value| {
            key.prove(&app, path, None, || {
                let claims = json!({ "iss": app.id, "sub": app.id, "aud": app.issuer });
                let assertion = json!({
                    "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                    "client_assertion": client_key.token(json!({ "kid": client_key.alg }), claims, &BASE64),
                });
                app.form(path, merged(assertion, fields.clone()))
            })
        };
        let jkt = PROPER(&sha256(key.jwk.to_string().as_bytes()));
        let link = app.link(submit("/oauth/par", app.pushed(json!({ "dpop_jkt": jkt }))));
        let code = surfer.open(&link).consent().answer("code");
        let access = Tokens::from(submit("/oauth/token", app.exchange_fields(&code))).access;
        let write = || alice.create(post(key.alg)).header("authorization", format!("DPoP {access}"));
        key.prove(&app, "/xrpc/com.atproto.repo.createRecord", Some(&access), write).ok();
    }
}

#[test]
fn a_proof_may_spell_its_type_and_parts_freely_but_not_choose_another_algorithm() {
    let pds = Pds::start();
    let (app, key) = (OauthApp::loopback(&pds, GENERIC), Signer::new("PS256", PROPER));
    let push = |changes: Value| {
        app.send(|| {
            let claims =
                json!({ "htm": "POST", "htu": format!("{}/oauth/par", pds.url), "nonce": *app.nonce.borrow() });
            let header = merged(json!({ "typ": "application/DPoP+JWT", "jwk": key.jwk }), changes.clone());
            app.form("/oauth/par", app.pushed(json!({}))).header("dpop", key.token(header, claims, &BASE64))
        })
    };
    push(json!({})).expect(201);
    for alg in ["RS256", "PS384", "ES256", "HS256", "none"] {
        push(json!({ "alg": alg })).fails(400, "invalid_dpop_proof").mentions("does not verify");
    }
    let (small, large) = (PROPER(&[0xff; 128]), PROPER(&[0xff; 1025]));
    for changes in [json!({ "n": small }), json!({ "n": large }), json!({ "e": small }), json!({ "d": "AQ" })] {
        let jwk = merged(key.jwk.clone(), changes);
        push(json!({ "jwk": jwk })).fails(400, "invalid_dpop_proof").mentions("2048 to 8192 bits");
    }
}

#[test]
fn a_clients_key_has_one_pin_in_every_spelling() {
    let x = [&[0][..], &[0xfb; 31]].concat();
    let proper = json!({ "crv": "P-256", "kty": "EC", "x": PROPER(&x), "y": PROPER(&[7; 32]) });
    let pin = PROPER(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA512, proper.to_string().as_bytes()).as_ref());
    for spelled in [PROPER(&x), PROPER(&x[1..]), SIGNED(&x), BASE64.encode(&x) + "\n"] {
        let jwk: Jwk = serde_json::from_value(merged(proper.clone(), json!({ "x": spelled }))).unwrap();
        assert_eq!(jwk.key().unwrap().pin(), pin);
    }
}
