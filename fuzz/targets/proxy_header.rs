//! A PROXY header is read to its end and no further, and names the address that stands in it.
#![no_main]

use std::net::IpAddr;

use libfuzzer_sys::fuzz_target;
use protocol::proxy_header::{Reading, read};

const SEEDS: [&[u8]; 5] = [
    b"PROXY TCP4 192.0.2.1 192.0.2.2 5000 443\r\nGET /",
    b"PROXY TCP6 2001:db8::1 ::1 5000 443\r\n\x16\x03",
    b"PROXY UNKNOWN\r\nGET /",
    b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x10\xc0\0\x02\x01\xc0\0\x02\x02\x09\x09\x01\xbb\x04\0\x01\0GET /",
    b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0GET /",
];

fuzz_target!(init: fuzz::sow("proxy_header", SEEDS), |input: &[u8]| {
    check(input);
});

fn check(input: &[u8]) -> Option<()> {
    let mut header = &input[..0];
    let client = loop {
        match read(header) {
            Reading::Needs(0) => panic!("the reader would never end"),
            Reading::Needs(more) => header = input.get(..header.len() + more)?,
            Reading::Client(client) => break client,
            Reading::Invalid => return None,
        }
    };
    if header.starts_with(b"PROXY") {
        assert!(header.len() <= 107 && header.ends_with(b"\r\n"));
        assert_eq!(header.iter().position(|&byte| byte == b'\r'), Some(header.len() - 2));
        let client = client?;
        let word = header.split(|&byte| byte == b' ').nth(2).unwrap();
        assert_eq!(str::from_utf8(word).unwrap().parse(), Ok(client));
    } else {
        assert_eq!(header.len(), 16 + 256 * usize::from(header[14]) + usize::from(header[15]));
        let octets = match client? {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        };
        assert!(header[12] == 0x21 && header[16..].starts_with(&octets));
    }
    Some(())
}
