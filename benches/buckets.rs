//! What one check of a budget costs in the memory backend.

use std::{hint::black_box, net::Ipv4Addr};

use atoll::base::ratelimit::{Bucket, Charge, Key, memory::Memory};
use criterion::{Criterion, criterion_group, criterion_main};

const NOW: u64 = 1_800_000_000;

/// Charges `addresses` clients in turn, with room for `max_buckets`, after checking that the last gets `allowed`.
fn measure(c: &mut Criterion, name: &str, addresses: u32, max_buckets: usize, limit: u32, allowed: bool) {
    let memory = Memory::new(max_buckets);
    let mut turn = 0;
    let mut check = || {
        turn = (turn + 1) % addresses;
        let key = Key::address(Bucket::Xrpc, Ipv4Addr::from(black_box(turn)).into());
        memory.charge(Charge { key, cost: 1, limit }, black_box(NOW))
    };
    let mut last = check();
    (1..2 * addresses).for_each(|_| last = check());
    assert_eq!(last.allowed, allowed);
    c.bench_function(&format!("buckets/{name}"), |b| b.iter(&mut check));
}

fn charges(c: &mut Criterion) {
    measure(c, "one_address", 1, 1_000_000, u32::MAX, true);
    measure(c, "100k_addresses", 100_000, 1_000_000, u32::MAX, true);
    measure(c, "over_budget", 1, 1_000_000, 1, false);
    measure(c, "flood_past_the_cap", 1_000_000, 100_000, u32::MAX, false);
}

criterion_group!(benches, charges);
criterion_main!(benches);
