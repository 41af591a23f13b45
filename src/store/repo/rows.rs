//! The rows that the SQL functions of the write path take, in arrays. `functions/types.sql` declares their types.

use crate::base::db::{AccountId, SessionId};
use postgres_types::ToSql;

#[derive(Clone, Debug, Default, ToSql)]
#[postgres(name = "head_write")]
pub struct HeadWrite<'a> {
    pub repo: AccountId,
    pub old_head: &'a [u8],
    pub signing_key: &'a [u8],
    pub sessions: Vec<SessionId>,
    pub head: &'a [u8],
    pub rev: i64,
    pub root: &'a [u8],
    pub root_layer: i16,
    pub commit: Option<&'a [u8]>,
    pub records: i64,
    pub blocks: i64,
    pub bytes: i64,
    pub charged: bool,
}

#[derive(Clone, Debug, Default, ToSql)]
#[postgres(name = "commit_write")]
pub struct CommitWrite<'a> {
    pub repo: AccountId,
    pub rev: i64,
    pub block: &'a [u8],
    pub written: String,
    pub event: &'a [u8],
}

#[derive(Clone, Debug, Default, ToSql)]
#[postgres(name = "node_write")]
pub struct NodeWrite<'a> {
    pub repo: AccountId,
    pub rev: i64,
    pub layer: i16,
    pub left_key: &'a str,
    pub block: &'a [u8],
}

#[derive(Clone, Debug, Default, ToSql)]
#[postgres(name = "record_write")]
pub struct RecordWrite<'a> {
    pub repo: AccountId,
    pub rev: i64,
    pub path: &'a str,
    pub cid: &'a [u8],
    pub cid_key: i64,
    pub block: &'a [u8],
    pub subject: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, ToSql)]
#[postgres(name = "blob_citation")]
pub struct BlobCitation<'a> {
    pub repo: AccountId,
    pub rev: i64,
    pub path: &'a str,
    pub cid: &'a str,
    pub mime_type: &'a str,
    pub size: Option<i64>,
}

#[derive(Clone, Debug, Default, ToSql)]
#[postgres(name = "collection_write")]
pub struct CollectionWrite<'a> {
    pub repo: AccountId,
    pub collection: &'a str,
    pub present: bool,
}
