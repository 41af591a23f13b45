//! Several kinds of greed at once, chosen at random. `ATOLL_TEST_SEED` decides the choices.

use std::thread;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{
    Crowd, Stage,
    bodies::{large_upload, large_write},
    transfers::{large_export, small_import},
};
use crate::{
    blobs::{self, NOTE},
    faults::setting,
    harness::Pds,
};

const ROUNDS: usize = 2;
const CROWDS_AT_ONCE: usize = 4;

#[test]
#[ignore = "heavy"]
fn any_mix_of_greedy_clients() {
    let mut random = StdRng::seed_from_u64(setting("ATOLL_TEST_SEED", 1));
    let stage = Stage::start(Pds::builder().env("ATOLL_SPOOL_MAX_BYTES", 1 << 30));
    let export = large_export(&stage, 20);
    let owner = stage.sign_up("filmer.test");
    let blob = blobs::publish(&owner, "video", &blobs::content(3, 4 << 20));
    let large = [("repo", "large.test"), ("collection", NOTE)];
    // Each with the most copies of it that are sent.
    let kinds = [
        (large_write(&stage), 500),
        (large_upload(&stage), 200),
        (small_import(&stage.sign_up("mover.test")), 16),
        (export, 26),
        (blobs::fetch(&stage, &owner, &blob), 100),
        (stage.query("com.atproto.repo.listRecords", &large), 30),
        (stage.query("com.atproto.repo.getRecord", &large).param("rkey", "k0000000"), 300),
    ];
    for _ in 0..ROUNDS {
        let crowds = [(); CROWDS_AT_ONCE].map(|()| {
            let (request, most) = kinds.choose(&mut random).unwrap();
            let crowd = Crowd::of(random.random_range(most / 2..=*most), request.clone());
            let crowd = if random.random() { crowd.over_http2(random.random_range(1..=100)) } else { crowd };
            if random.random() { crowd.sending_slowly().reading_slowly() } else { crowd }
        });
        stage.withstands_while(|| {
            thread::scope(|scope| crowds.iter().for_each(|crowd| drop(scope.spawn(|| crowd.send(&stage)))));
        });
    }
}
