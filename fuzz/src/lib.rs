//! What the targets share.

pub mod model;

use std::{fs, path::Path};

/// Adds `seeds` to the corpus of `target`, which libFuzzer reads next.
pub fn sow(target: &str, seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("the corpus is writable");
    for (index, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed).expect("the corpus is writable");
    }
}
