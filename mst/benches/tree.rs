use std::hint::black_box;

use codec::Cid;
use criterion::{Criterion, criterion_group, criterion_main};
use mst::{Blocks, Builder, Tree, Walk};

const RECORDS: usize = 100_000;

fn keys(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|n| format!("app.bsky.feed.post/3m{n:011}")).collect()
}

fn build(keys: &[String], mut each: impl FnMut(&[u8])) -> Tree {
    let value = Cid::of_cbor(b"record");
    let mut builder = Builder::new(|_, _, block| each(block));
    for key in keys {
        builder.push(key, value).unwrap();
    }
    builder.finish().unwrap()
}

/// All that a write asks of the tree: the edit, its proof and the rows to store.
fn commit(tree: &Tree, keys: &[String]) -> usize {
    let mut edit = tree.edit();
    for key in keys {
        edit.set(key, Some(tree.root())).unwrap();
    }
    let next = edit.finish().unwrap();
    let mut bytes = 0;
    next.covering_proof(keys.iter().map(String::as_str), |_, block| bytes += block.len()).unwrap();
    next.diff(tree, |change| bytes += change.after.map_or(0, <[u8]>::len)).unwrap();
    bytes
}

fn tree(criterion: &mut Criterion) {
    let old = keys(0..RECORDS);
    let new = keys(RECORDS..RECORDS + 200);
    let mut nodes = Vec::new();
    let cold = build(&old, |block| nodes.push(block.to_vec()));
    let blocks: Blocks = nodes.iter().map(Vec::as_slice).collect();
    let load = || {
        let mut tree = cold.clone();
        tree.load([new[0].as_str()], &blocks).unwrap();
        tree
    };
    let warm = load();

    let mut group = criterion.benchmark_group("tree of 100,000");
    group.bench_function("load a path", |bencher| bencher.iter(load));
    group.bench_function("commit 1 key", |bencher| bencher.iter(|| commit(&warm, black_box(&new[..1]))));
    group.bench_function("commit 200 keys", |bencher| bencher.iter(|| commit(&warm, black_box(&new))));
    group.sample_size(10);
    group.bench_function("build", |bencher| bencher.iter(|| build(black_box(&old), |_| {})));
    group.bench_function("walk", |bencher| bencher.iter(|| Walk::new(cold.root(), |cid| blocks.get(cid)).count()));
}

criterion_group!(benches, tree);
criterion_main!(benches);
