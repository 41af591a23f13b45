//! One operation on one record, and what it requires of the record that is there.

use codec::{Cid, Nsid, RecordKey, blob};

use super::MAX_RECORD_BYTES;
use crate::{
    base::error::{Error, Kind, Result},
    store::repo::record::Subject,
};

/// A record that is fit to store.
pub struct Record {
    pub(super) cid: Cid,
    pub(super) block: Vec<u8>,
    pub(super) subject: Option<Subject>,
    pub(super) blobs: Vec<Citation>,
}

pub(super) struct Citation {
    pub cid: String,
    pub mime_type: String,
    /// Without it, the blob is not checked and need not exist.
    pub size: Option<i64>,
}

impl Record {
    /// `block` is canonical DAG-CBOR.
    pub fn new(collection: &Nsid, block: Vec<u8>) -> Result<Self> {
        if block.len() > MAX_RECORD_BYTES {
            return Err(Error::invalid(format!("A record may have at most {MAX_RECORD_BYTES} bytes")));
        }
        let blobs = blob::find(&block).map_err(Error::internal)?.into_iter().map(|blob| {
            let cid = blob.cid.to_string();
            let mime_type = blob.mime_type.to_owned();
            match blob.size {
                None => Err(Error::invalid(format!("Legacy blobs are not allowed ({cid})"))),
                Some(_) if mime_type.contains('\0') => {
                    Err(Kind::InvalidMimeType.because(format!("The type of blob {cid} contains NUL")))
                }
                Some(size) => Ok(Citation { cid, mime_type, size: Some(size.cast_signed()) }),
            }
        });
        let blobs = blobs.collect::<Result<_>>()?;
        Ok(Self::citing(collection, block, blobs))
    }

    /// A version that the repository has held before. Like an imported record, it may cite blobs that are missing.
    pub fn from_history(collection: &Nsid, block: Vec<u8>) -> Result<Self> {
        let unchecked =
            |blob: &blob::BlobRef| Citation { cid: blob.cid.to_string(), mime_type: String::new(), size: None };
        let blobs = blob::find(&block).map_err(Error::internal)?.iter().map(unchecked).collect();
        Ok(Self::citing(collection, block, blobs))
    }

    fn citing(collection: &Nsid, block: Vec<u8>, blobs: Vec<Citation>) -> Self {
        Self { cid: Cid::of_cbor(&block), subject: Subject::of(collection.as_str(), &block), block, blobs }
    }

    pub fn cid(&self) -> Cid {
        self.cid
    }

    pub fn block(&self) -> &[u8] {
        &self.block
    }
}

pub struct Op {
    pub(super) path: String,
    /// What the path holds afterwards.
    pub(super) record: Option<Record>,
    rule: Rule,
    /// The record that must be there, or `Some(None)` if none may.
    swap: Option<Option<Cid>>,
    /// The commit also deletes the older records of the same subject.
    pub(super) sole_of_subject: bool,
}

#[derive(Clone, Copy)]
enum Rule {
    Absent,
    Present,
    /// Anything may be there, and if it is what the operation would leave, no swap is checked.
    Any,
    /// The operation is left out unless this is there.
    OnlyIf(Cid),
}

impl Op {
    fn new(collection: &Nsid, rkey: &RecordKey, record: Option<Record>, rule: Rule) -> Self {
        let path = [collection.as_str(), "/", rkey.as_str()].concat();
        Self { path, record, rule, swap: None, sole_of_subject: false }
    }

    pub fn create(collection: &Nsid, rkey: &RecordKey, record: Record) -> Self {
        Self::new(collection, rkey, Some(record), Rule::Absent)
    }

    /// Replaces a record that must exist, or deletes it.
    pub fn replace(collection: &Nsid, rkey: &RecordKey, record: Option<Record>) -> Self {
        Self::new(collection, rkey, record, Rule::Present)
    }

    /// Makes the path hold `record`, or nothing, whatever it holds now.
    pub fn set(collection: &Nsid, rkey: &RecordKey, record: Option<Record>) -> Self {
        Self::new(collection, rkey, record, Rule::Any)
    }

    pub(super) fn delete_duplicate(path: String, cid: Cid) -> Self {
        Self { path, record: None, rule: Rule::OnlyIf(cid), swap: None, sole_of_subject: false }
    }

    pub fn swapping(self, swap: Option<Option<Cid>>) -> Self {
        Self { swap, ..self }
    }

    /// If this is a like, repost, follow or block, it takes the place of the older ones of its subject.
    pub fn superseding(self) -> Self {
        Self { sole_of_subject: self.subject().is_some(), ..self }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn cid(&self) -> Option<Cid> {
        self.record.as_ref().map(Record::cid)
    }

    pub(super) fn subject(&self) -> Option<Subject> {
        self.record.as_ref()?.subject
    }

    /// Roughly the memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.path.len() + self.record.as_ref().map_or(0, |record| record.block.len())
    }

    /// Whether it applies to a path that holds `current`, and is not simply left out.
    pub(super) fn admit(&self, current: Option<Cid>) -> Result<bool> {
        match (self.rule, current) {
            (Rule::Any, _) if current == self.cid() => Ok(false),
            (Rule::OnlyIf(cid), _) => Ok(current == Some(cid)),
            _ if self.swap.is_some_and(|swap| swap != current) => {
                let current = current.map_or_else(|| "null".to_owned(), |cid| cid.to_string());
                Err(Kind::InvalidSwap.because(format!("Record was at {current}")))
            }
            (Rule::Absent, Some(_)) => Err(Error::invalid(format!("A record already exists at {}", self.path))),
            (Rule::Present, None) => Err(Error::invalid(format!("Could not find a record at {}", self.path))),
            _ => Ok(true),
        }
    }
}
