//! The start of an archive of `pg_dump`. The layout is that of `ReadHead` in PostgreSQL's `pg_backup_archiver.c`.

/// A sign, and four bytes with the lowest first.
const INT_BYTES: usize = 5;
const TIME_BYTES: usize = 7 * INT_BYTES;

/// The versions of the server and of `pg_dump`, as each names itself.
pub fn versions(start: &[u8]) -> Option<[&str; 2]> {
    let [b'P', b'G', b'D', b'M', b'P', 1, minor, _, 4, _, _, rest @ ..] = start else { return None };
    let compression_bytes = if *minor >= 15 { 1 } else { INT_BYTES };
    let mut rest = rest.get(compression_bytes + TIME_BYTES..)?;
    let mut text = || {
        let &[_sign, length @ ..] = rest.split_off(..INT_BYTES)?.first_chunk::<INT_BYTES>()?;
        rest.split_off(..u32::from_le_bytes(length) as usize)
    };
    let (_database, server, pg_dump) = (text()?, text()?, text()?);
    Some([str::from_utf8(server).ok()?, str::from_utf8(pg_dump).ok()?])
}
