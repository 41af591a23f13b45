use std::hint::black_box;

use codec::{Cid, Nsid, Tid, blob, car, cbor, json};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// A reply with an image.
fn post() -> String {
    let parent = serde_json::json!({
        "uri": "at://did:plc:ewvi7nxzyoun6zhxrhs64oiz/app.bsky.feed.post/3kznmn7xqxl22",
        "cid": Cid::of_cbor(b"parent"),
    });
    let image = serde_json::json!({
        "$type": "blob", "ref": { "$link": Cid::of_raw(b"image") }, "mimeType": "image/jpeg", "size": 482_113,
    });
    serde_json::json!({
        "$type": "app.bsky.feed.post",
        "text": "Low tide on the reef this morning 🌊\nThe lagoon was so still that it doubled the sky.",
        "langs": ["en"],
        "createdAt": "2026-05-04T06:12:45.118Z",
        "reply": { "root": parent, "parent": parent },
        "embed": { "$type": "app.bsky.embed.images", "images": [{ "alt": "A lagoon", "image": image }] },
    })
    .to_string()
}

fn records(criterion: &mut Criterion) {
    let text = post();
    let collection = "app.bsky.feed.post".parse::<Nsid>().unwrap();
    let block = json::record_to_cbor(&text, &collection).unwrap();
    let mut out = Vec::new();

    let mut group = criterion.benchmark_group("record");
    group.throughput(Throughput::Bytes(block.len() as u64));
    group.bench_function("json_to_cbor", |b| b.iter(|| json::record_to_cbor(black_box(&text), &collection)));
    group.bench_function("cbor_to_json", |b| {
        b.iter(|| {
            out.clear();
            json::write_from_cbor(&mut out, black_box(&block))
        })
    });
    group.bench_function("validate", |b| b.iter(|| cbor::validate(black_box(&block))));
    group.bench_function("find_blobs", |b| b.iter(|| blob::find(black_box(&block))));
    group.bench_function("hash", |b| b.iter(|| Cid::of_cbor(black_box(&block))));
}

fn car_files(criterion: &mut Criterion) {
    let block = json::to_cbor(&post()).unwrap();
    let cid = Cid::of_cbor(&block);
    let write = || {
        let mut file = Vec::new();
        car::write_header(&mut file, Some(&cid));
        (0..1000).for_each(|_| car::write_block(&mut file, &cid, black_box(&block)));
        file
    };
    let file = write();

    let mut group = criterion.benchmark_group("car");
    group.throughput(Throughput::Bytes(file.len() as u64));
    group.bench_function("write", |b| b.iter(write));
    group.bench_function("read", |b| b.iter(|| car::Reader::new(black_box(&file)).unwrap().flatten().count()));
}

fn identifiers(criterion: &mut Criterion) {
    let cid = Cid::of_cbor(b"block");
    let tid = Tid::new(1_777_875_165_118_000, 7);
    let cid_text = cid.text();
    criterion.bench_function("cid/print", |b| b.iter(|| black_box(cid).text()));
    criterion.bench_function("cid/parse", |b| b.iter(|| black_box(&cid_text).parse::<Cid>()));
    criterion.bench_function("tid/print", |b| b.iter(|| black_box(tid).text()));
    criterion.bench_function("nsid/check", |b| b.iter(|| Nsid::check(black_box("app.bsky.feed.post"))));
}

criterion_group!(benches, records, car_files, identifiers);
criterion_main!(benches);
