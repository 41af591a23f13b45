mod car;
mod cbor;
mod json;
mod properties;
mod vectors;

/// Bytes written as hexadecimal, with any spaces.
fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn json_of(cbor: &[u8]) -> String {
    let mut out = Vec::new();
    codec::json::write_from_cbor(&mut out, cbor).unwrap();
    String::from_utf8(out).unwrap()
}
