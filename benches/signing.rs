//! What a write, a proxied read and an authenticated request each pay for cryptography.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use protocol::crypto::{Curve, SigningKey, jwt};
use serde_json::json;

fn signatures(c: &mut Criterion) {
    let commit = [7; 120];
    for curve in [Curve::K256, Curve::P256] {
        let key = SigningKey::generate(curve);
        let (public, signature) = (key.public(), key.sign(&commit));
        let mut group = c.benchmark_group(format!("{curve:?}"));
        group.bench_function("sign", |b| b.iter(|| key.sign(black_box(&commit))));
        group.bench_function("verify", |b| b.iter(|| public.verify(black_box(&commit), &signature).unwrap()));
        group.finish();
    }
}

fn tokens(c: &mut Criterion) {
    let claims = json!({
        "iss": "did:plc:ewvi7nxzyoun6zhxrhs64oiz",
        "aud": "did:web:appview.example.com",
        "lxm": "app.bsky.feed.getTimeline",
        "exp": 1_800_000_060,
    });
    let key = SigningKey::generate(Curve::K256);
    let secret = jwt::Secret::new(&[1; 32], &[]);
    let session = secret.sign(jwt::Type::Access, &claims);
    c.bench_function("jwt/sign_service", |b| b.iter(|| jwt::sign(&key, jwt::Type::Jwt, black_box(&claims))));
    c.bench_function("jwt/verify_session", |b| b.iter(|| secret.verify(black_box(&session)).unwrap().typ));
}

criterion_group!(benches, signatures, tokens);
criterion_main!(benches);
