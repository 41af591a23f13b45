//! The streaming CAR reader of imports agrees with the one that borrows, and gives only blocks that match their CIDs.
#![no_main]

use std::io::BufReader;

use codec::{Cid, car};
use fuzz::model;
use libfuzzer_sys::fuzz_target;
use protocol::crypto::sha256;

fuzz_target!(init: fuzz::sow("car", [0, 1, 12].map(seed)), |file: &[u8]| check(file));

type Blocks = Vec<(Cid, Vec<u8>)>;

/// The roots, the blocks before the first fault, and whether there was none.
type Contents = (Vec<Cid>, Blocks, bool);

fn seed(posts: u8) -> Vec<u8> {
    let (tree, rows) = model::build(&model::posts(posts));
    let records = (0..posts).map(|index| vec![index]);
    write(Some(&tree.root()), &rows.into_values().chain(records).map(|block| (Cid::of_cbor(&block), block)).collect())
}

fn check(file: &[u8]) {
    let contents = borrow(file);
    for buffer in [1, 4096] {
        assert_eq!(stream(file, buffer, file.len()), contents);
    }
    if let Some((roots, blocks, is_whole)) = contents {
        assert!(blocks.iter().all(|(cid, block)| cid.digest() == sha256(block)));
        assert!(!is_whole || borrow(&file[..file.len() - 1]).is_none_or(|(_, _, is_whole)| !is_whole));
        if let Some(limit) = blocks.iter().map(|(_, block)| block.len()).max().and_then(|most| most.checked_sub(1)) {
            let allowed = blocks.iter().take_while(|(_, block)| block.len() <= limit).cloned().collect();
            assert_eq!(stream(file, 64, limit), Some((roots, allowed, false)));
        }
    }

    // No mutation of a block keeps its hash, so the input also serves as blocks.
    let blocks = file.splitn(4, |&byte| byte == 0xff).map(|block| (Cid::of_cbor(block), block.to_vec())).collect();
    assert_eq!(stream(&write(None, &blocks), 7, file.len()), Some((vec![], blocks, true)));
}

fn write(root: Option<&Cid>, blocks: &Blocks) -> Vec<u8> {
    let mut file = Vec::new();
    car::write_header(&mut file, root);
    blocks.iter().for_each(|(cid, block)| car::write_block(&mut file, cid, block));
    file
}

fn borrow(file: &[u8]) -> Option<Contents> {
    let reader = car::Reader::new(file).ok()?;
    let (roots, results) = (reader.roots().to_vec(), Vec::from_iter(reader));
    let blocks = results.iter().flatten().map(|(cid, block)| (*cid, block.to_vec())).collect();
    Some((roots, blocks, results.iter().all(Result::is_ok)))
}

fn stream(file: &[u8], buffer: usize, block_bytes_max: usize) -> Option<Contents> {
    let mut reader = car::StreamReader::new(BufReader::with_capacity(buffer, file), block_bytes_max).ok()?;
    let (roots, mut blocks) = (reader.roots().to_vec(), Blocks::new());
    loop {
        match reader.next_block() {
            Ok(Some((cid, block))) => blocks.push((cid, block.to_vec())),
            end => return Some((roots, blocks, end.is_ok())),
        }
    }
}
