//! Only a token that was issued verifies, a JWT's parts are what its text says, and any claims can be signed.
#![no_main]

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use libfuzzer_sys::fuzz_target;
use protocol::crypto::{
    Curve, PublicKey, SigningKey,
    jwk::{self, Jwk},
    jwt::{self, Secret, Token, Type},
};
use serde_json::{Value, json};

fuzz_target!(init: fuzz::sow("tokens", seeds()), |text: &[u8]| check(&String::from_utf8_lossy(text)));

struct Issuer {
    secret: Secret,
    key: PublicKey,
    session: String,
    service: String,
}

static ISSUER: LazyLock<Issuer> = LazyLock::new(|| {
    let (secret, key) =
        (Secret::new(&"active", &["previous"]), SigningKey::from_secret(Curve::P256, &[1; 32]).unwrap());
    let claims = json!({ "sub": "did:web:example.com", "exp": 1 });
    let (session, service) = (secret.sign(Type::Access, &claims), jwt::sign(&key, Type::Jwt, &claims));
    Issuer { secret, key: key.public(), session, service }
});

fn issuer_jwk() -> Value {
    let point = ISSUER.key.to_sec1(false);
    json!({ "kty": "EC", "crv": "P-256", "x": BASE64.encode(&point[1..33]), "y": BASE64.encode(&point[33..]) })
}

fn seeds() -> [String; 6] {
    let rsa = json!({ "kty": "RSA", "n": BASE64.encode([0xff; 256]), "e": "AAEAAQ==" });
    let edwards = json!({ "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode([9; 32]) });
    let header = r#"{"typ":"dpop+jwt","alg":"none","crit":null}"#;
    [
        ISSUER.session.clone(),
        ISSUER.service.clone(),
        issuer_jwk().to_string(),
        rsa.to_string(),
        edwards.to_string(),
        header.into(),
    ]
}

fn check(text: &str) {
    token(text);
    // Mutations of base64 seldom make JSON, so the input also serves as a decoded header.
    token(&format!("{}.e30.", BASE64.encode(text)));

    let signed = Secret::new(&"previous", &[]).sign(Type::Refresh, &json!({ "sub": text }));
    match ISSUER.secret.verify(&signed) {
        Ok(token) => assert!(token.typ == Type::Refresh && token.claims::<Value>().unwrap()["sub"] == text),
        Err(_) => assert!(signed.len() > jwt::TOKEN_MAX),
    }

    // A thumbprint is of the members as they are spelled, and only the issuer's own key verifies its token.
    if let Ok(jwk) = serde_json::from_str::<Jwk>(text)
        && let Some(key) = jwk.key()
        && let Ok(Value::Object(mut members)) = serde_json::from_str(text)
    {
        let required: &[&str] = match members["kty"].as_str() {
            Some("RSA") => &["e", "kty", "n"],
            Some("OKP") => &["crv", "kty", "x"],
            _ => &["crv", "kty", "x", "y"],
        };
        members.retain(|name, _| required.contains(&name.as_str()));
        members.sort_keys();
        assert_eq!(jwk.thumbprint(), jwk::digest(&Value::Object(members).to_string()));
        let issuers = serde_json::from_value::<Jwk>(issuer_jwk()).unwrap().key().unwrap();
        assert_eq!(key.verify(&Token::parse(&ISSUER.service).unwrap()).is_ok(), key.pin() == issuers.pin());
    }
}

fn token(text: &str) {
    assert_eq!(ISSUER.secret.verify(text).is_ok(), text == ISSUER.session);
    let loose = Token::parse_loosely(text);
    assert!(loose.is_ok() || Token::parse(text).is_err());
    // The signature may be spelled in many ways, but not what it covers.
    assert!(
        loose.ok().is_none_or(|token| token.verify(&ISSUER.key).is_err() || ISSUER.service.starts_with(token.signed()))
    );
    let Ok(token) = Token::parse(text) else { return assert_ne!(text, ISSUER.service) };
    let parts: Vec<_> = text.split('.').map(|part| BASE64.decode(part).unwrap()).collect();
    let object = |json: &[u8]| {
        let strict = serde_json::from_slice::<Value>(json).ok();
        strict.or_else(|| serde_json::from_str(&codec::json::normalize(json).ok()?).ok()).filter(Value::is_object)
    };
    assert_eq!((parts.len(), token.signature()), (3, &parts[2][..]));
    assert_eq!((token.header().ok(), token.claims().ok()), (object(&parts[0]), object(&parts[1])));
    assert!(object(&parts[0]).is_none_or(|header| header["crit"].is_null()));
    // ECDSA has two signatures for each message, and no mutation finds the other.
    assert_eq!(token.verify(&ISSUER.key).is_ok(), text == ISSUER.service);
}
