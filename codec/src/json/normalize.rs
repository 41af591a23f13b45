//! JSON that JavaScript reads, rewritten so that a strict parser reads the same from it.

use std::collections::BTreeMap;

use super::{
    Error,
    lexer::{Lexer, safe_integer},
    write_string,
};
use crate::cbor::MAX_DEPTH;

/// The deepest record fits, with room for the request around it.
const DEPTH_MAX: usize = 2 * MAX_DEPTH;

/// Drops a byte-order mark, keeps the last of a repeated key, and writes `1.0` or `1e3` as an integer. Bytes that are
/// not UTF-8 and lone surrogates become U+FFFD.
pub fn normalize(json: &[u8]) -> Result<String, Error> {
    let text = String::from_utf8_lossy(json);
    let lexer = Lexer::new(text.strip_prefix('\u{feff}').unwrap_or(&text));
    let mut copier = Copier { lexer, out: Vec::with_capacity(json.len()) };
    copier.value(0)?;
    copier.lexer.finish()?;
    Ok(String::from_utf8(copier.out).expect("only whole characters are written"))
}

struct Copier<'a> {
    lexer: Lexer<'a>,
    out: Vec<u8>,
}

impl Copier<'_> {
    fn value(&mut self, depth: usize) -> Result<(), Error> {
        match self.lexer.peek() {
            Some(b'{' | b'[') if depth == DEPTH_MAX => Err(Error::TooDeep),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.lexer.string().map(|text| write_string(&mut self.out, &text)),
            Some(b't') => self.token("true"),
            Some(b'f') => self.token("false"),
            Some(b'n') => self.token("null"),
            _ => {
                let (number, mut digits) = (self.lexer.number()?, itoa::Buffer::new());
                self.out.extend(safe_integer(number).map_or(number, |whole| digits.format(whole)).as_bytes());
                Ok(())
            }
        }
    }

    fn array(&mut self, depth: usize) -> Result<(), Error> {
        self.token("[")?;
        let start = self.out.len();
        while self.lexer.peek() != Some(b']') {
            if self.out.len() > start {
                self.token(",")?;
            }
            self.value(depth)?;
        }
        self.token("]")
    }

    fn object(&mut self, depth: usize) -> Result<(), Error> {
        self.token("{")?;
        let mut entries = BTreeMap::new();
        while self.lexer.peek() != Some(b'}') {
            if !entries.is_empty() {
                self.token(",")?;
            }
            let (start, name) = (self.out.len(), self.lexer.string()?);
            write_string(&mut self.out, &name);
            self.token(":")?;
            self.value(depth)?;
            // Spaces take the place of the earlier entry and the comma after it, so nothing has to move.
            if let Some(earlier) = entries.insert(name, start..self.out.len() + 1) {
                self.out[earlier].fill(b' ');
            }
        }
        self.token("}")
    }

    fn token(&mut self, token: &str) -> Result<(), Error> {
        self.lexer.expect(token).map(|()| self.out.extend(token.as_bytes()))
    }
}
