//! Writing an import's differences, a few megabytes at a time. New rows go by binary `COPY`.

use std::{mem, pin::pin, sync::Arc};

use bytes::{BufMut, Bytes};
use codec::{Cid, Tid, blob, cbor::Reader};
use futures_util::SinkExt;

use super::{
    compare::Difference,
    failure::{ImportFailure, malformed},
};
use crate::{
    base::{
        db::{AccountId, Tx, columns::stored},
        error::Result,
    },
    store::{
        account::quota::Quotas,
        repo::{
            cid_key,
            quota::Usage,
            record::Subject,
            rows::{NodeWrite, RecordWrite},
        },
    },
};

const FLUSH_BYTES: usize = 2 << 20;
/// They reach `replace_blob_refs` in one call, so the database holds them all in memory.
pub const BLOB_REFS_MAX: usize = 1_000_000;

pub struct Loader<'a> {
    tx: &'a Tx,
    repo: AccountId,
    rev: i64,
    /// `None` where no limit applies.
    used: Option<(Usage, Quotas)>,
    growth: Usage,
    /// Whether any record is written, as quota never refuses what only deletes.
    is_charged: bool,
    blob_refs: usize,
    /// Whether the temporary table exists in which references wait for `finish`.
    has_refs_table: bool,
    pending: UnsentRows,
}

#[derive(Default)]
struct UnsentRows {
    bytes: usize,
    gone_nodes: Vec<(u8, Arc<str>)>,
    deleted: Vec<Arc<str>>,
    updated: Vec<ReplacedRecord>,
    nodes: CopyRows,
    records: CopyRows,
    collections: CopyRows,
    refs: CopyRows,
}

struct ReplacedRecord {
    path: Arc<str>,
    cid: Cid,
    block: Bytes,
    subject: Option<Vec<u8>>,
}

impl<'a> Loader<'a> {
    pub async fn begin(tx: &'a Tx, repo: AccountId, rev: Tid, used: Option<(Usage, Quotas)>) -> Result<Self> {
        tx.execute("DELETE FROM repo_collections WHERE repo_id = $1", &[&repo]).await?;
        let rev = stored(rev);
        let growth = Usage::default();
        let pending = UnsentRows::default();
        Ok(Self { tx, repo, rev, used, growth, is_charged: false, blob_refs: 0, has_refs_table: false, pending })
    }

    pub async fn load(&mut self, batch: Vec<Difference>) -> Result<(), ImportFailure> {
        let repo = self.repo.0.to_be_bytes();
        let rev = self.rev.to_be_bytes();
        for difference in batch {
            let pending = &mut self.pending;
            match difference {
                Difference::Node { layer, left_key, block, comes: true } => {
                    self.growth.add_block(&block);
                    let layer = i16::from(layer).to_be_bytes();
                    pending.bytes +=
                        pending.nodes.row([&repo[..], &rev, &layer, left_key.as_bytes(), &block].map(Some));
                }
                Difference::Node { layer, left_key, block, comes: false } => {
                    self.growth.remove_block(&block);
                    pending.bytes += block.len();
                    pending.gone_nodes.push((layer, left_key));
                }
                Difference::Collection(name) => {
                    pending.bytes += pending.collections.row([name.as_bytes(), &repo].map(Some));
                }
                Difference::Deleted { path } => {
                    self.growth.records -= 1;
                    pending.bytes += pending.refs.row([Some(path.as_bytes()), None]);
                    pending.deleted.push(path);
                }
                Difference::Written { path, cid, block, replaces } => {
                    let block = match block {
                        Some(block) => block,
                        None => self.find(&path, &cid).await?,
                    };
                    self.write(path, cid, block, replaces)?;
                }
            }
            if self.pending.bytes >= FLUSH_BYTES {
                self.flush().await?;
            }
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        let tx = self.tx;
        let repo = self.repo;
        let rev = self.rev;
        if let Some((used, quotas)) = self.used.filter(|_| self.is_charged) {
            used.plus(self.growth).check(&quotas)?;
        }
        let UnsentRows { gone_nodes, deleted, updated, nodes, records, collections, refs, .. } =
            mem::take(&mut self.pending);
        if !(gone_nodes.is_empty() && deleted.is_empty() && updated.is_empty()) {
            let gone = gone_nodes.iter().map(|(layer, left_key)| NodeWrite {
                repo,
                rev,
                layer: (*layer).into(),
                left_key,
                block: &[],
            });
            let deleted = deleted.iter().map(|path| RecordWrite { repo, rev, path, ..RecordWrite::default() });
            let updated = updated.iter().map(|ReplacedRecord { path, cid, block, subject }| RecordWrite {
                repo,
                rev,
                path,
                cid: cid.as_bytes(),
                cid_key: cid_key(cid),
                block,
                subject: subject.clone(),
            });
            let sql = "SELECT delete_nodes($1, '{}'), retire_records($2, $3, '{}'), update_records($2, '{}')";
            tx.execute(sql, &[&Vec::from_iter(gone), &Vec::from_iter(updated), &Vec::from_iter(deleted)]).await?;
        }
        if !refs.0.is_empty() && !mem::replace(&mut self.has_refs_table, true) {
            tx.batch("CREATE TEMPORARY TABLE import_refs (path text COLLATE \"C\", cid text) ON COMMIT DROP").await?;
        }
        records.send(tx, "records (repo_id, rev, path, cid, cid_key, block, subject)").await?;
        nodes.send(tx, "nodes (repo_id, rev, layer, left_key, block)").await?;
        collections.send(tx, "repo_collections (collection, repo_id)").await?;
        refs.send(tx, "import_refs (path, cid)").await
    }

    /// Stores the blob references, which may end in locking the account. Gives the change in usage, and whether quota may refuse it.
    pub async fn finish(self) -> Result<(Usage, bool)> {
        if self.has_refs_table {
            let sql = "
                SELECT replace_blob_refs(old.repos, old.paths, new.repos, new.paths, new.cids, new.revs, $1::bigint) FROM (
                    SELECT array_agg($1::bigint) AS repos, array_agg(path) AS paths FROM import_refs WHERE cid IS NULL
                ) old, (
                    SELECT array_agg($1) AS repos, array_agg(path) AS paths, array_agg(cid) AS cids,
                        array_agg($2::bigint) AS revs
                    FROM import_refs WHERE cid IS NOT NULL
                ) new";
            self.tx.execute(sql, &[&self.repo, &self.rev]).await?;
        }
        Ok((self.growth, self.is_charged))
    }

    /// A record that the archive leaves out. If this import has replaced it already, it is in history.
    async fn find(&self, path: &str, cid: &Cid) -> Result<Bytes, ImportFailure> {
        let sql = "
            SELECT block FROM records WHERE repo_id = $1 AND cid_key = $2 AND cid = $3 UNION ALL
            SELECT block FROM record_versions WHERE repo_id = $1 AND cid_key = $2 AND cid = $3 LIMIT 1";
        let row = self.tx.query_opt(sql, &[&self.repo, &cid_key(cid), &cid.as_bytes()]).await?;
        let row = row.ok_or_else(|| missing(path, cid))?;
        Ok(Bytes::copy_from_slice(row.get(0)))
    }

    fn write(&mut self, path: Arc<str>, cid: Cid, block: Bytes, replaces: bool) -> Result<(), ImportFailure> {
        let blobs = cited_blobs(&path, &cid, &block)?;
        self.blob_refs += blobs.len();
        if self.used.is_some() && self.blob_refs > BLOB_REFS_MAX {
            return Err(too_many_refs());
        }
        let pending = &mut self.pending;
        for blob in blobs {
            pending.bytes += pending.refs.row([path.as_bytes(), blob.cid.text().as_bytes()].map(Some));
        }
        self.is_charged = true;
        self.growth.add_block(&block);
        let (collection, _) = path.split_once('/').unwrap_or_default();
        let subject = Subject::of(collection, &block).map(|subject| subject.stored(self.repo));
        if replaces {
            pending.bytes += pending.refs.row([Some(path.as_bytes()), None]) + block.len();
            pending.updated.push(ReplacedRecord { path, cid, block, subject });
        } else {
            self.growth.records += 1;
            let [repo, rev, key] = [self.repo.0, self.rev, cid_key(&cid)].map(i64::to_be_bytes);
            let [repo, rev, path, cid, key, block] =
                [&repo[..], &rev, path.as_bytes(), cid.as_bytes(), &key, &block].map(Some);
            pending.bytes += pending.records.row([repo, rev, path, cid, key, block, subject.as_deref()]);
        }
        Ok(())
    }
}

/// Only a record's framing is checked: old repositories hold floats and records that fit no schema.
pub fn cited_blobs<'a>(path: &str, cid: &Cid, block: &'a [u8]) -> Result<Vec<blob::BlobRef<'a>>, ImportFailure> {
    if cid.is_raw() || Reader::lenient(block).map().is_err() {
        return Err(malformed(format_args!("the record {path} is not a DAG-CBOR map")));
    }
    blob::find(block).map_err(|error| malformed(format_args!("the record {path} is malformed: {error}")))
}

pub fn too_many_refs() -> ImportFailure {
    malformed(format_args!("it has more than {BLOB_REFS_MAX} new references to blobs"))
}

pub fn missing(path: &str, cid: &Cid) -> ImportFailure {
    malformed(format_args!("block {cid} of the record {path} is missing"))
}

/// Rows in the binary format of `COPY`. The library's writer would wake the connection for every four kilobytes.
#[derive(Default)]
struct CopyRows(Vec<u8>);

impl CopyRows {
    /// Returns the bytes that it takes.
    fn row<const FIELDS: usize>(&mut self, fields: [Option<&[u8]>; FIELDS]) -> usize {
        let start = self.0.len();
        if start == 0 {
            // The signature, no flags, and no header extension.
            self.0.extend_from_slice(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
        }
        self.0.put_i16(FIELDS as i16);
        for field in fields {
            self.0.put_i32(field.map_or(-1, |bytes| bytes.len() as i32));
            self.0.extend_from_slice(field.unwrap_or_default());
        }
        self.0.len() - start
    }

    async fn send(mut self, tx: &Tx, table: &str) -> Result<()> {
        if !self.0.is_empty() {
            self.0.put_i16(-1);
            let mut sink = pin!(tx.raw().copy_in(&format!("COPY {table} FROM STDIN BINARY")).await?);
            sink.send(Bytes::from(self.0)).await?;
            sink.finish().await?;
        }
        Ok(())
    }
}
