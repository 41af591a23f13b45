use std::io::BufReader;

use codec::{Cid, car};

use crate::hex;

type Contents = (Vec<Cid>, Vec<(Cid, Vec<u8>)>);

fn write((roots, blocks): &Contents) -> Vec<u8> {
    let mut file = Vec::new();
    car::write_header(&mut file, roots.first());
    blocks.iter().for_each(|(cid, block)| car::write_block(&mut file, cid, block));
    file
}

fn borrowed(file: &[u8]) -> Result<Contents, car::Error> {
    let reader = car::Reader::new(file)?;
    let roots = reader.roots().to_vec();
    Ok((roots, reader.map(|block| block.map(|(cid, bytes)| (cid, bytes.to_vec()))).collect::<Result<_, _>>()?))
}

fn streamed(file: &[u8], max_block_bytes: usize) -> Result<Contents, car::Error> {
    let mut reader = car::StreamReader::new(BufReader::with_capacity(7, file), max_block_bytes)?;
    let mut blocks = Vec::new();
    while let Some((cid, bytes)) = reader.next_block()? {
        blocks.push((cid, bytes.to_vec()));
    }
    Ok((reader.roots().to_vec(), blocks))
}

fn sample() -> Contents {
    let blocks = [0, 91, 92, 300].map(|len| vec![7; len]).map(|block| (Cid::of_cbor(&block), block));
    (vec![blocks[0].0], blocks.into())
}

#[test]
fn both_readers_read_what_was_written() {
    for contents in [sample(), (Vec::new(), sample().1), (sample().0, Vec::new())] {
        assert_eq!(borrowed(&write(&contents)).unwrap(), contents);
        assert_eq!(streamed(&write(&contents), 300).unwrap(), contents);
    }
    assert_eq!(write(&(Vec::new(), Vec::new())), hex("11 a2 65726f6f7473 80 6776657273696f6e 01"));
}

#[test]
fn a_damaged_file_is_refused_by_both_readers() {
    let file = write(&sample());
    let mut flipped = file.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for (file, message) in [
        (Vec::new(), "ends early"),
        (file[..file.len() - 1].to_vec(), "ends early"),
        (flipped, "does not match its CID"),
        (hex("0a a1 6776657273696f6e 02"), "no valid version 1 header"),
        ([&file[..], &[0xff; 10]].concat(), "malformed length"),
        ([&file[..], &[0]].concat(), "whose CID is not"),
    ] {
        for error in [borrowed(&file).unwrap_err(), streamed(&file, 300).unwrap_err()] {
            assert!(error.to_string().contains(message), "{error}");
        }
    }
}

#[test]
fn a_stream_refuses_a_block_over_its_limit() {
    assert!(matches!(streamed(&write(&sample()), 299), Err(car::Error::TooLong(_))));
}
