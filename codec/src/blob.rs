//! References from records to blobs.

use smallvec::{SmallVec, smallvec};

use crate::{
    Cid,
    cbor::{self, Item, Reader},
};

/// A record's reference to a blob.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlobRef<'a> {
    pub cid: Cid,
    pub mime_type: &'a str,
    /// Absent from a legacy reference.
    pub size: Option<u64>,
}

impl<'a> BlobRef<'a> {
    /// The reference that is next in `reader`, if one is. It never looks inside a nested value.
    pub fn read(mut reader: Reader<'a>) -> Option<Self> {
        let entries = reader.map().ok().filter(|entries| matches!(entries, 2 | 4))?;
        let mut typed = false;
        let mut cid = None;
        let mut mime_type = None;
        let mut size = None;
        for _ in 0..entries {
            match (entries, reader.text_bytes().ok()?) {
                (4, b"$type") => typed = reader.text_bytes().ok()? == b"blob",
                (4, b"ref") => cid = Some(reader.link().ok()?),
                (4, b"size") => size = Some(reader.int().ok()?),
                (2, b"cid") => cid = Some(reader.text().ok()?.parse().ok()?),
                (_, b"mimeType") => mime_type = Some(reader.text().ok()?),
                _ => return None,
            }
        }
        // Some libraries rewrote legacy references in the typed form, with a size of -1.
        let size = size.and_then(|size| u64::try_from(size).ok());
        (typed || entries == 2).then_some(Self {
            cid: cid?,
            mime_type: mime_type.filter(|text| !text.is_empty())?,
            size,
        })
    }

    /// Whether this is the old `{cid, mimeType}` form, which new records may not use.
    pub fn is_legacy(&self) -> bool {
        self.size.is_none()
    }
}

/// Every reference in `record`, at any depth and in the order of its bytes, repeats included.
///
/// It reads as leniently as [`write_from_cbor`](crate::json::write_from_cbor), so a record that passes has a JSON form.
pub fn find(record: &[u8]) -> Result<Vec<BlobRef<'_>>, cbor::Error> {
    let mut found = Vec::new();
    let mut reader = Reader::lenient(record);
    // For each open container, the values still to come and whether a key precedes each.
    let mut open: SmallVec<[(usize, bool); 16]> = smallvec![(1, false)];
    while let Some((values_left, is_map)) = open.pop() {
        if values_left == 0 {
            continue;
        }
        open.push((values_left - 1, is_map));
        if is_map {
            reader.text_bytes()?;
        }
        let before = reader;
        match reader.item()? {
            Item::Map(entries) => {
                found.extend(BlobRef::read(before));
                open.push((entries, true));
            }
            Item::Array(items) => open.push((items, false)),
            _ => {}
        }
    }
    reader.finish().map(|()| found)
}
