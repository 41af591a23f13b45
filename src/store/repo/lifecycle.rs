//! What an account's own transactions do to its repository.

use codec::{Cid, Did, Tid, car};
use mst::Tree;
use protocol::{
    commit::{Head, Signed},
    crypto::SigningKey,
};

use super::{
    Repos,
    clock::{next_tid, rev_after},
    columns::head_of,
    quota::Usage,
};
use crate::{
    base::{
        db::{
            AccountId, Conn, Row, Tx,
            columns::{rev_at, stored},
        },
        error::{Error, Kind, Result},
    },
    store::{
        account::{Lock, quota::Quotas},
        firehose::{self, Event},
    },
};

/// Takes the row that a [`Lock`] takes, of a repository that must exist.
pub(super) async fn lock_head(tx: &Tx, id: AccountId) -> Result<Head> {
    tx.execute("SELECT lock_repo($1)", &[&id]).await?;
    let sql = "SELECT head, rev, root, root_layer FROM repo_row($1)";
    head_of(&tx.query_opt(sql, &[&id]).await?.ok_or_else(not_found)?)
}

pub(super) fn not_found() -> Error {
    Kind::RepoNotFound.because("The account has no repository")
}

/// Makes the empty repository of a new account, and gives its `#commit` and `#sync`.
pub async fn create(repos: &Repos, tx: &Tx, id: AccountId, did: &Did, key: &SigningKey) -> Result<[Event; 2]> {
    let tree = Tree::empty();
    let signed = Signed::new(did, next_tid(), &tree, key);
    let Signed { head, block } = &signed;
    let mut node = Vec::new();
    tree.covering_proof([], |_, root| node.extend_from_slice(root))?;
    let mut usage = Usage::default();
    usage.add_block(block);
    usage.add_block(&node);
    usage.check(&Quotas::of_host(repos.config))?;

    let sql = "INSERT INTO nodes (repo_id, rev, layer, left_key, block) VALUES ($1, $2, 0, '', $3)";
    tx.execute(sql, &[&id, &stored(head.rev), &node]).await?;
    insert(tx, id, &signed, usage).await?;

    let mut blocks = Vec::new();
    car::write_header(&mut blocks, Some(&head.cid));
    car::write_block(&mut blocks, &head.cid, block);
    car::write_block(&mut blocks, &head.root, &node);
    let commit = firehose::Commit {
        did,
        cid: head.cid,
        rev: head.rev,
        time: jiff::Timestamp::now(),
        previous: None,
        ops: &[],
        blocks: &blocks,
    };
    Ok([Event::commit(id, &commit), Event::sync(id, did, head.rev, block)])
}

/// Makes `signed` the first head of a new account. `used` includes it.
pub(super) async fn insert(tx: &Tx, id: AccountId, Signed { head, block }: &Signed, used: Usage) -> Result<()> {
    let sql = "
        WITH history AS (INSERT INTO commits (repo_id, rev, block) VALUES ($1, $3, $6))
        INSERT INTO repos (id, head, rev, root, root_layer, commit, record_count, used_blocks, used_bytes)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let (cid, rev, root, layer) = (head.cid.as_bytes(), stored(head.rev), head.root.as_bytes(), head.root_layer as i16);
    tx.execute(sql, &[&id, &cid, &rev, &root, &layer, block, &used.records, &used.blocks, &used.bytes]).await.map(drop)
}

/// Signs the current tree at a fresh revision, and gives its `#sync`. Quota never refuses it.
pub async fn resign(lock: Lock<'_>, did: &Did, key: &SigningKey) -> Result<Event> {
    let head = lock_head(lock.tx(), lock.id()).await?;
    let signed = Signed::new(did, rev_after(head.rev), &head.tree(), key);
    advance(lock, &signed, Usage::default()).await?;
    Ok(Event::sync(lock.id(), did, signed.head.rev, &signed.block))
}

/// The `#sync` of the repository's head.
pub async fn sync_event(lock: Lock<'_>, did: &Did) -> Result<Event> {
    let row =
        lock.tx().query_opt("SELECT rev, commit FROM repo_row($1)", &[&lock.id()]).await?.ok_or_else(not_found)?;
    Ok(Event::sync(lock.id(), did, rev_at(&row, "rev")?, row.get("commit")))
}

/// Makes `signed` the head. `growth` is what changed besides. Returns the usage then.
pub(super) async fn advance(lock: Lock<'_>, signed: &Signed, mut growth: Usage) -> Result<Usage> {
    let Signed { head, block } = signed;
    growth.add_block(block);
    let sql = "
        WITH history AS (INSERT INTO commits (repo_id, rev, block) VALUES ($1, $3, $6))
        UPDATE repos SET head = $2, rev = $3, root = $4, root_layer = $5, commit = $6,
            record_count = record_count + $7, used_blocks = used_blocks + $8, used_bytes = used_bytes + $9
        WHERE id = $1 RETURNING record_count, used_blocks, used_bytes";
    let (cid, rev, root, layer) = (head.cid.as_bytes(), stored(head.rev), head.root.as_bytes(), head.root_layer as i16);
    let Usage { records, blocks, bytes } = growth;
    let row =
        lock.tx().query_one(sql, &[&lock.id(), &cid, &rev, &root, &layer, block, &records, &blocks, &bytes]).await?;
    Ok(usage_of(&row))
}

/// Deletes a repository with all of its history. It takes seconds for each million records.
pub async fn delete(tx: &Tx, id: AccountId) -> Result<()> {
    tx.execute("DELETE FROM repos WHERE id = $1", &[&id]).await?;
    for table in ["records", "nodes", "commits", "record_versions", "repo_collections"] {
        tx.execute(&format!("DELETE FROM {table} WHERE repo_id = $1"), &[&id]).await?;
    }
    Ok(())
}

/// A repository's head and what it holds.
pub struct Summary {
    pub head: Cid,
    pub rev: Tid,
    pub records: i64,
    /// This and `bytes` are what the quota counts.
    pub blocks: i64,
    pub bytes: i64,
}

pub async fn summary(conn: &Conn, id: AccountId) -> Result<Summary> {
    let (Head { cid, rev, .. }, Usage { records, blocks, bytes }) = head_and_usage(conn, id).await?;
    Ok(Summary { head: cid, rev, records, blocks, bytes })
}

pub(super) async fn head_and_usage(conn: &Conn, id: AccountId) -> Result<(Head, Usage)> {
    let sql = "SELECT head, rev, root, root_layer, record_count, used_blocks, used_bytes FROM repo_row($1)";
    let row = conn.query_opt(sql, &[&id]).await?.ok_or_else(not_found)?;
    Ok((head_of(&row)?, usage_of(&row)))
}

fn usage_of(row: &Row) -> Usage {
    Usage { records: row.get("record_count"), blocks: row.get("used_blocks"), bytes: row.get("used_bytes") }
}
