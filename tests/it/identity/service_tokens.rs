//! Service tokens, as `createAccount` checks them for an arriving DID.

use atoll::base::runtime::unix_seconds;
use data_encoding::BASE64URL_NOPAD;
use protocol::crypto::{Curve, SigningKey, jwt};

use super::stage::{Plc, new_key, service_token};
use crate::harness::{Value, json};

#[test]
fn each_fault_of_a_service_token_has_its_name() {
    let plc = Plc::start();
    let pds =
        plc.pds().env("ATOLL_PDS_DID", "did:web:pds.test").env("ATOLL_PDS_DID_ALIASES", "did:web:alias.test").start();
    let (did, key) = plc.stranger("alice.test");
    let claims = |did: &str, name: &str, value: Value| {
        let mut claims = json!({"iss": did, "aud": "did:web:pds.test", "lxm": "com.atproto.server.createAccount", "exp": unix_seconds() + 600});
        claims[name] = value;
        claims
    };
    let arrive = |did: &str, handle: &str, token: &str| pds.sign_up_request(handle).with("did", did).bearer(token);

    for (name, value, error) in [
        ("exp", json!(unix_seconds() - 1), "JwtExpired"),
        ("exp", json!("soon"), "BadJwt"),
        ("aud", json!("did:web:other.test"), "BadJwtAudience"),
        ("aud", json!("did:web:pds.test#bsky_appview"), "BadJwtAudience"),
        ("lxm", json!("com.atproto.repo.uploadBlob"), "BadJwtLexiconMethod"),
        ("lxm", Value::Null, "BadJwtLexiconMethod"),
        ("iss", json!("alice.test"), "BadJwtIss"),
        ("iss", json!("did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"), "BadJwtIss"),
        ("iss", json!(format!("{did}#atproto_labeler")), "UntrustedIss"),
    ] {
        arrive(&did, "alice.test", &service_token(&key, &claims(&did, name, value))).fails(401, error);
    }
    let right = claims(&did, "jti", json!("1"));
    arrive(&did, "alice.test", "not.a.token").fails(401, "BadJwt");
    arrive(&did, "alice.test", &jwt::sign(&key, jwt::Type::Dpop, &right)).fails(401, "BadJwtType");
    arrive(&did, "alice.test", &service_token(&new_key(), &right)).fails(401, "BadJwtSignature");

    // The document with the old key is cached by now.
    let rotated = SigningKey::generate(Curve::P256);
    plc.update(&did, &key, |data| {
        drop(data.verification_methods.insert("atproto".into(), rotated.public().to_string()))
    });
    arrive(&did, "alice.test", &service_token(&rotated, &right)).ok();

    for (handle, name, value) in [
        ("fraction.test", "exp", json!(unix_seconds() as f64 + 600.5)),
        ("other-name.test", "aud", json!("did:web:alias.test")),
        ("fragment.test", "aud", json!("did:web:pds.test#atproto_pds")),
    ] {
        let (did, key) = plc.stranger(handle);
        arrive(&did, handle, &service_token(&key, &claims(&did, name, value))).ok();
    }
}

#[test]
fn only_a_trusted_labeler_may_sign_with_its_label_key() {
    let plc = Plc::start();
    let ((labeler, key), label_key) = (plc.stranger("labeler.test"), new_key());
    let (other, other_key) = plc.stranger("other.test");
    plc.update(&labeler, &key, |data| {
        drop(data.verification_methods.insert("atproto_label".into(), label_key.public().to_string()))
    });
    let builder = plc.pds().env("ATOLL_MOD_SERVICE_PROXY", format!("{labeler}#atproto_labeler"));
    let pds = builder.env("ATOLL_PDS_DID", "did:web:pds.test").start();
    let (alice, lxm) = (pds.sign_up("alice.test"), "com.atproto.admin.getAccountInfo");
    let ask = |iss: &str, key| {
        let claims = json!({"iss": iss, "aud": "did:web:pds.test", "lxm": lxm, "exp": unix_seconds() + 600});
        pds.query(lxm, &[("did", &alice.did)]).bearer(&service_token(key, &claims))
    };
    ask(&labeler, &key).ok();
    ask(&format!("{labeler}#atproto_labeler"), &label_key).ok();
    ask(&labeler, &label_key).fails(401, "BadJwtSignature");
    ask(&format!("{labeler}#atproto_labeler"), &key).fails(401, "BadJwtSignature");
    let signed_as = |kid: &str, key: &SigningKey, lxm: &str| {
        let claims = json!({"iss": labeler, "aud": "did:web:pds.test", "lxm": lxm, "exp": unix_seconds() + 600});
        let parts = [json!({ "alg": jwt::Algorithm::from(key.curve()), "kid": kid }), claims];
        let signed = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
        format!("{signed}.{}", BASE64URL_NOPAD.encode(&key.sign(signed.as_bytes())))
    };
    let ask_as = |kid, key| pds.query(lxm, &[("did", &alice.did)]).bearer(&signed_as(kid, key, lxm));
    for kid in ["#atproto_label", "atproto_label"] {
        ask_as(kid, &label_key).ok();
        ask_as(kid, &key).fails(401, "BadJwtSignature");
    }
    ask_as("#atproto", &key).ok();
    ask_as("#atproto", &label_key).fails(401, "BadJwtSignature");
    let moving_in = signed_as("#atproto_label", &label_key, "com.atproto.server.createAccount");
    pds.sign_up_request("labeler.test").with("did", &labeler).bearer(&moving_in).fails(401, "UntrustedIss");
    ask(&other, &other_key).fails(401, "UntrustedIss");
    assert_eq!(plc.lookups(&other), 0);
}
