//! A connection URL is read as libpq reads it. A password file and the header of a dump give back what was written.
#![no_main]

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_char, c_int},
    ptr,
    sync::LazyLock,
};

use libfuzzer_sys::fuzz_target;
use protocol::postgres::{dump, password_file::password, url};
use regex_lite::Regex;

const SEEDS: [&str; 6] = [
    "me:a%2Fb?c@db.example:5432,[::1]:6,other/name?sslmode=require&ssl=true",
    "/name?host=%2Frun&user=me&password=a@b&port=",
    "me:a/b@host/name",
    "host:5/name?user=me@example",
    "db\n5432\nname\nme\na:b\\c",
    "*\n::1\n#\n\n*",
];

/// libpq lets brackets hold these, although no address does.
static ODD_BRACKETS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[[^\]]*[/?,]").unwrap());

fuzz_target!(init: fuzz::sow("postgres", SEEDS), |input: &[u8]| {
    check_dump(input);
    if let Ok(text) = str::from_utf8(input) {
        check_url(text);
        check_password_file(text);
    }
});

fn check_url(rest: &str) -> Option<()> {
    let keys = url::keys(&format!("postgres://{rest}"));
    let expected = libpq_keys(rest)?;
    percent_encoding::percent_decode_str(rest).decode_utf8().ok()?;
    // Newer versions of libpq trim spaces.
    if rest.contains(' ') || ODD_BRACKETS.is_match(rest) || has_password_with_slash(rest) {
        return None;
    }
    let mut keys = keys.unwrap();
    // The server refuses these older ways to write `sslmode`.
    if !keys.contains_key("requiressl") && !keys.contains_key("ssl") {
        keys.retain(|_, value| !value.is_empty());
        assert_eq!(keys, expected);
    }
    Some(())
}

/// In `me:a/b@host`, libpq takes `a` for a port.
fn has_password_with_slash(rest: &str) -> bool {
    let Some((start, _)) = rest.split_once('@').and_then(|(start, _)| start.split_once('/')) else { return false };
    let ports = libpq_keys(&start.replace('%', "x")).and_then(|mut keys| keys.remove("port"));
    !start.contains('?') && ports.is_some_and(|ports| ports.contains(|c: char| !c.is_ascii_digit() && c != ','))
}

/// `PQconninfoOption`.
#[repr(C)]
struct LibpqOption {
    keyword: *const c_char,
    _defaults: [*const c_char; 2],
    value: *const c_char,
    _labels: [*const c_char; 2],
    _width: c_int,
}

// By this name, the library needs no development package.
#[link(name = "libpq.so.5", modifiers = "+verbatim")]
unsafe extern "C" {
    fn PQconninfoParse(text: *const c_char, error: *mut *mut c_char) -> *mut LibpqOption;
    fn PQconninfoFree(options: *mut LibpqOption);
}

/// The keys that have a value. It only parses: no file is read, and no host is looked up.
fn libpq_keys(rest: &str) -> Option<BTreeMap<String, String>> {
    let url = CString::new(format!("postgres://{rest}")).ok()?;
    // SAFETY: libpq gives null, or an array that ends at a null keyword. Its texts are copied before it is freed.
    unsafe {
        let first = ptr::NonNull::new(PQconninfoParse(url.as_ptr(), ptr::null_mut()))?;
        let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
        let options = (0..).map(|index| first.add(index).as_ref()).take_while(|option| !option.keyword.is_null());
        let given = options.filter(|option| !option.value.is_null() && *option.value != 0);
        let keys = given.map(|option| (text(option.keyword), text(option.value))).collect();
        PQconninfoFree(first.as_ptr());
        Some(keys)
    }
}

/// The input's first lines are a host, port, database, user and password.
fn check_password_file(text: &str) -> Option<()> {
    password(text, ["db", "5432", "name", "me"]);
    let fields @ [host, port, database, user, secret] = *Vec::from_iter(text.split(['\r', '\n'])).first_chunk()?;
    let wanted = [host, port, database, user];
    let escape = |c| ":\\*#".contains(c).then_some('\\').into_iter().chain([c]);
    let escaped = fields.map(|field| String::from_iter(field.chars().flat_map(escape)));
    let line = escaped.join(":");
    assert_eq!(password(&format!("#{line}x\n{line}\r\n*:*:*:*:later"), wanted).as_deref(), Some(secret));
    for index in 0..wanted.len() {
        let (mut other, mut with_star) = (wanted, escaped.clone());
        let longer = format!("{}x", wanted[index]);
        (other[index], with_star[index]) = (&longer, "*".to_owned());
        assert_eq!(password(&line, other), None);
        assert_eq!(password(&with_star.join(":"), other).as_deref(), Some(secret));
    }
    Some(())
}

/// The input is tried as all that follows the fixed part, and its first lines as the three texts.
fn check_dump(input: &[u8]) -> Option<()> {
    for (minor, compression_bytes) in [(14, 5), (15, 1)] {
        let mut header = [b"PGDMP\x01", &[minor, 0, 4, 8, 1][..], &vec![0; compression_bytes + 35]].concat();
        dump::versions(&[&header, input].concat());
        let lines = Vec::from_iter(input.split(|&byte| byte == b'\n'));
        let texts: &[_; 3] = lines.first_chunk()?;
        for text in texts {
            header.extend([&[0][..], &(text.len() as u32).to_le_bytes(), text].concat());
        }
        let expected = [str::from_utf8(texts[1]).ok()?, str::from_utf8(texts[2]).ok()?];
        assert_eq!(dump::versions(&[&header, input].concat()), Some(expected));
        assert_eq!(dump::versions(&header[..header.len() - 1]), None);
    }
    Some(())
}
