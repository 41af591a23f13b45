use atoll::{base::vault::Vault, store::account::password_hash};
use codec::Did;
use data_encoding::{BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER};
use protocol::crypto::{
    Curve, Error, PublicKey, SigningKey,
    jwt::{self, Secret, Token, Type},
    random,
};
use serde_json::{Value, json};

const CURVES: [Curve; 2] = [Curve::K256, Curve::P256];

fn vectors(name: &str) -> Vec<Value> {
    let folder = std::env::var("ATOLL_TEST_VECTORS").expect("ATOLL_TEST_VECTORS is set");
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(format!("{folder}/interop/crypto/{name}")).unwrap()).unwrap();
    assert!(!cases.is_empty());
    cases
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn vectors_of_signatures_verify_as_published() {
    for case in vectors("signature-fixtures.json") {
        let text = |name: &str| case[name].as_str().unwrap();
        let bytes = |name: &str| BASE64_NOPAD.decode(text(name).as_bytes()).unwrap();
        let key: PublicKey = text("publicKeyDid").parse().unwrap();
        assert_eq!(PublicKey::from_verification_method(text("didDocSuite"), text("publicKeyMultibase")), Ok(key));

        let (message, signature) = (bytes("messageBase64"), bytes("signatureBase64"));
        let valid = case["validSignature"] == true;
        let high_s = case["tags"].as_array().unwrap().contains(&json!("high-s"));
        assert_eq!(key.verify(&message, &signature).is_ok(), valid, "{case}");
        assert_eq!(key.verify_malleable(&message, &signature).is_ok(), valid || high_s, "{case}");
    }
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn vectors_of_secrets_give_their_did_keys() {
    for (curve, file) in [(Curve::K256, "w3c_didkey_K256.json"), (Curve::P256, "w3c_didkey_P256.json")] {
        for case in vectors(file) {
            let secret = match case["privateKeyBytesHex"].as_str() {
                Some(hex) => HEXLOWER.decode(hex.as_bytes()).unwrap(),
                None => multibase::Base::Base58Btc.decode(case["privateKeyBytesBase58"].as_str().unwrap()).unwrap(),
            };
            let key = SigningKey::from_secret(curve, &secret.try_into().unwrap()).unwrap();
            assert_eq!(key.public().to_string(), case["publicDidKey"]);
        }
    }
}

#[test]
fn every_signature_has_a_low_s_and_covers_its_message() {
    for key in CURVES.map(SigningKey::generate) {
        let public: PublicKey = key.public().to_string().parse().unwrap();
        for n in 0..16 {
            assert_eq!(public.verify(&[n], &key.sign(&[n])), Ok(()));
        }
        assert_eq!(public.verify(b"other", &key.sign(b"message")), Err(Error::BadSignature));
    }
}

#[test]
fn malformed_keys_are_refused() {
    let off_curve = multibase::encode(multibase::Base::Base58Btc, [&[0xe7, 0x01, 2][..], &[0xff; 32]].concat());
    let ed25519 = "z6MkhaXgBZDvotDkL5257faiztiGiC2QtKLGpbnnEGta2doK";
    for text in ["", "z", "zé", "z0OIl", ed25519, &off_curve, &"z".repeat(1_000_000)] {
        assert_eq!(format!("did:key:{text}").parse::<PublicKey>(), Err(Error::InvalidKey));
    }
}

#[test]
fn a_sealed_key_opens_only_for_its_owner_and_under_a_known_master_key() {
    let [alice, bob]: [Did; 2] = ["did:web:alice.test", "did:web:bob.test"].map(|did| did.parse().unwrap());
    let (old, rotated) = (Vault::new(&[1; 32], &[]), Vault::new(&[2; 32], &[[1; 32]]));
    for key in CURVES.map(SigningKey::generate) {
        let mut sealed = old.seal_key(&key, &alice);
        assert_eq!(rotated.open_key(&sealed, &alice).unwrap().public(), key.public());
        assert_eq!(rotated.open_key(&sealed, &bob).unwrap_err(), Error::Unsealable);
        assert_eq!(old.open_key(&rotated.seal_key(&key, &alice), &alice).unwrap_err(), Error::Unsealable);
        sealed[20] ^= 1;
        assert_eq!(rotated.open_key(&sealed, &alice).unwrap_err(), Error::Unsealable);
        assert_eq!(rotated.open_key(&sealed[..5], &alice).unwrap_err(), Error::Unsealable);
    }
}

#[test]
fn a_session_token_outlives_a_rotation_of_its_key() {
    let claims = json!({"sub": "did:web:alice.test", "padding": "x".repeat(900)});
    let (old, rotated) = (Secret::new(&[1; 32], &[]), Secret::new(&[2; 32], &[[1; 32]]));
    let text = old.sign(Type::Access, &claims);
    let token = rotated.verify(&text).unwrap();
    assert_eq!((token.typ, token.claims()), (Type::Access, Ok(claims.clone())));
    assert_eq!(old.verify(&rotated.sign(Type::Access, &claims)).err(), Some(Error::BadSignature));
}

#[test]
fn a_token_cannot_choose_how_it_is_checked() {
    let key = SigningKey::generate(Curve::K256);
    let forge = |header: Value| {
        let signed = format!("{}.e30", BASE64URL_NOPAD.encode(header.to_string().as_bytes()));
        format!("{signed}.{}", BASE64URL_NOPAD.encode(&key.sign(signed.as_bytes())))
    };
    let check = |text: String| Token::parse(&text).and_then(|token| token.verify(&key.public()));
    assert_eq!(check(jwt::sign(&key, Type::Jwt, &json!({}))), Ok(()));
    assert_eq!(check(forge(json!({"alg": "ES256K"}))), Ok(()));
    for alg in ["none", "HS256", "ES256"] {
        assert_eq!(check(forge(json!({"alg": alg}))), Err(Error::BadSignature));
    }
    for header in [json!({"alg": "ES256K", "crit": ["b64"]}), json!(["JWT", "ES256K", null]), json!({})] {
        assert_eq!(check(forge(header)), Err(Error::MalformedToken));
    }
    for text in ["", ".", "..", "a.b.c", "e30.e30.e30.e30", "é.é.é"] {
        assert_eq!(check(text.into()), Err(Error::MalformedToken));
    }
}

#[test]
fn a_password_matches_only_its_own_hash() {
    let hash = password_hash::hash("correct horse");
    assert!(hash.starts_with("$argon2id$v=19$m=19456,t=2,p=1$"), "{hash}");
    assert!(password_hash::verify("correct horse", Some(&hash)));
    assert!(!password_hash::verify("Correct horse", Some(&hash)));
    assert!(!password_hash::verify("correct horse", None));
}

#[test]
fn codes_are_grouped_capitals_and_digits() {
    let code = random::code(2, 5);
    let groups: Vec<_> = code.split('-').collect();
    assert_eq!(groups.iter().map(|group| group.len()).collect::<Vec<_>>(), [5, 5]);
    assert!(groups.concat().bytes().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()));
    assert_ne!(code, random::code(2, 5));
}
