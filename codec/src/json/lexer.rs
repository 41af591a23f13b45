//! The tokens of JSON text (RFC 8259), limited to what the data model can hold.

use std::borrow::Cow;

use super::{Error, MAX_SAFE_INTEGER, plain_prefix};

pub(super) struct Lexer<'a> {
    text: &'a str,
    /// Only ever moves over ASCII and whole runs of string content, so it is a character boundary.
    at: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The first byte of the next token.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        self.run(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.rest().first().copied()
    }

    /// Passes over `token` if it is next.
    #[inline]
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.eat_adjacent(token)
    }

    #[inline]
    pub(super) fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.malformed()) }
    }

    pub(super) fn finish(&mut self) -> Result<(), Error> {
        if self.peek().is_none() { Ok(()) } else { Err(self.malformed()) }
    }

    /// Reads a string, which is copied only if it has escapes.
    pub(super) fn string(&mut self) -> Result<Cow<'a, str>, Error> {
        self.expect("\"")?;
        let mut string = Cow::Borrowed(self.plain());
        while !self.eat_adjacent("\"") {
            let string = string.to_mut();
            string.push(self.escape()?);
            string.push_str(self.plain());
        }
        Ok(string)
    }

    /// Reads a number that JavaScript takes for a safe integer, however it is spelled: `1000`, `1000.0` or `1e3`.
    pub(super) fn integer(&mut self) -> Result<i64, Error> {
        safe_integer(self.number()?)
    }

    /// Reads any number, as it is written.
    pub(super) fn number(&mut self) -> Result<&'a str, Error> {
        let start = self.at;
        self.eat_adjacent("-");
        if !self.eat_adjacent("0") {
            self.digits()?;
        }
        if self.eat_adjacent(".") {
            self.digits()?;
        }
        if self.eat_adjacent("e") || self.eat_adjacent("E") {
            if !self.eat_adjacent("+") {
                self.eat_adjacent("-");
            }
            self.digits()?;
        }
        Ok(&self.text[start..self.at])
    }

    fn digits(&mut self) -> Result<(), Error> {
        if self.run(|byte| byte.is_ascii_digit()) == 0 { Err(self.malformed()) } else { Ok(()) }
    }

    #[inline]
    fn plain(&mut self) -> &'a str {
        let start = self.at;
        self.at += plain_prefix(self.rest());
        &self.text[start..self.at]
    }

    fn escape(&mut self) -> Result<char, Error> {
        let character = match self.rest() {
            [b'\\', b'u', ..] => return self.unicode_escape(),
            [b'\\', same @ (b'"' | b'\\' | b'/'), ..] => char::from(*same),
            [b'\\', b'b', ..] => '\x08',
            [b'\\', b'f', ..] => '\x0c',
            [b'\\', b'n', ..] => '\n',
            [b'\\', b'r', ..] => '\r',
            [b'\\', b't', ..] => '\t',
            _ => return Err(self.malformed()),
        };
        self.at += 2;
        Ok(character)
    }

    /// Half of a surrogate pair, which is what cutting a JavaScript string can leave, becomes U+FFFD.
    fn unicode_escape(&mut self) -> Result<char, Error> {
        let first = self.code_unit().ok_or_else(|| self.malformed())?;
        let after_first = self.at;
        let second = if (0xd800..0xdc00).contains(&first) { self.code_unit() } else { None };
        if let Some(Ok(character)) = char::decode_utf16([first].into_iter().chain(second)).next() {
            return Ok(character);
        }
        self.at = after_first;
        Ok(char::REPLACEMENT_CHARACTER)
    }

    /// Reads `\uXXXX` if it is next.
    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest().strip_prefix(b"\\u")?.first_chunk::<4>()?;
        let unit =
            digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))?;
        self.at += 6;
        Some(unit)
    }

    #[inline]
    fn eat_adjacent(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        if found {
            self.at += token.len();
        }
        found
    }

    /// Passes over the bytes that are `wanted`, and counts them.
    #[inline]
    fn run(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let len = self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        self.at += len;
        len
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn malformed(&self) -> Error {
        Error::Syntax(self.at)
    }
}

/// The value of what `Lexer::number` has read.
pub(super) fn safe_integer(number: &str) -> Result<i64, Error> {
    match number.parse::<f64>() {
        Ok(number) if number.abs() > MAX_SAFE_INTEGER as f64 => Err(Error::UnsafeInteger),
        Ok(number) if number.fract() == 0.0 => Ok(number as i64),
        _ => Err(Error::Float),
    }
}
