//! A whole repository, or what changed in it, as a CAR file in streamable order.
//!
//! That order is the commit, then each node before its children and records, left to right. A node is stored under the
//! key just left of its subtree, so it is the order of keys, with a record before the nodes under its key and higher
//! nodes before lower. No node has to be decoded.

use bytes::Bytes;
use codec::{Cid, Did, Tid, car};
use futures_util::{Stream, future::try_join};

use super::{
    cid_at, not_found,
    page::{Page, packed, small_records},
    snapshot,
    spill::{self, Sender},
};
use crate::{
    app::App,
    db::{Row, Tx},
    error::Result,
};

/// With the limit on records that a page holds inline, this bounds an export's memory.
const PAGE_RECORDS: i64 = 1024;

/// The last column is the revision that blocks must be newer than. One that history no longer has, or never had, says
/// nothing about what the client holds, so it gets everything.
const COMMIT: &str = "
    SELECT head, commit, root_layer,
           CASE WHEN $2 >= rev OR EXISTS (SELECT FROM commits WHERE repo_id = $1 AND rev = $2) THEN $2 END
    FROM repos WHERE id = $1";

/// The records after the key `$2`, and the nodes that come among them. `last` is null on the last page.
const PAGE: &str = concat!(
    "SELECT r.*, n.* FROM (
         SELECT CASE WHEN count(*) = $5 THEN max(key) END AS last, ",
    packed!("FILTER (WHERE new)"),
    " FROM (SELECT ",
    small_records!(),
    ", $4::int8 IS NULL OR rev > $4 AS new FROM records WHERE repo_id = $1 AND path > $2 ORDER BY path LIMIT $5) r
     ) r, LATERAL (SELECT ",
    packed!(),
    " FROM (
         SELECT left_key AS key, NULL::bytea AS cid, block
         FROM generate_series(0, $3::int2) layers(layer), LATERAL (
             SELECT left_key, block FROM nodes
             WHERE repo_id = $1 AND layer = layers.layer::int2 AND left_key >= $2 AND left_key < coalesce(r.last, chr(127))
               AND ($4::int8 IS NULL OR rev > $4)
             OFFSET 0
         ) node ORDER BY left_key, layers.layer DESC
     ) n) n"
);

/// Starts to read one snapshot of the repository `id`, as fast as the database allows and whatever the client's pace.
/// An error before the first bytes is returned here; a later one ends the stream.
pub async fn export(
    app: &'static App,
    id: i64,
    did: Did,
    since: Option<Tid>,
) -> Result<impl Stream<Item = Result<Bytes>> + 'static> {
    spill::stream(app, &app.readers.exports, async move |out| {
        let tx = snapshot(app).await?;
        // Stored revisions are never in the upper half of the range.
        let since = since.map(|since| i64::try_from(u64::from(since)).unwrap_or(i64::MAX));
        let commit = tx.query_opt(COMMIT, &[&id, &since]).await?.ok_or_else(|| not_found(&did))?;
        let head = cid_at(&commit, 0)?;
        car::write_header(out.buffer(), Some(&head));
        write_block(out, &head, commit.try_get(1)?)?;
        Export { tx: &tx, id, root_layer: commit.try_get(2)?, since: commit.try_get(3)? }.write(out).await?;
        tx.commit().await
    })
    .await
}

struct Export<'a> {
    tx: &'a Tx,
    id: i64,
    root_layer: i16,
    since: Option<i64>,
}

impl Export<'_> {
    async fn write(&self, out: &mut Sender) -> Result<()> {
        let mut page = self.read_page("").await?;
        while let Some(last) = page.try_get(0)? {
            // PostgreSQL reads the next page while this thread writes the one in hand.
            let (next, ()) = try_join(self.read_page(last), self.write_page(&page, out)).await?;
            page = next;
        }
        self.write_page(&page, out).await
    }

    async fn read_page(&self, after: &str) -> Result<Row> {
        self.tx.query_one(PAGE, &[&self.id, &after, &self.root_layer, &self.since, &PAGE_RECORDS]).await
    }

    async fn write_page(&self, page: &Row, out: &mut Sender) -> Result<()> {
        out.require_receiver()?;
        let mut nodes = Page::at(page, 5)?.peekable();
        for record in Page::at(page, 1)? {
            while let Some(node) = nodes.next_if(|node| node.key < record.key) {
                write_block(out, &node.cid()?, node.block)?;
            }
            if record.block.is_empty() {
                let sql = "SELECT block FROM records WHERE repo_id = $1 AND path = $2";
                let large = self.tx.query_one(sql, &[&self.id, &record.key]).await?;
                write_block(out, &record.cid()?, large.try_get(0)?)?;
            } else {
                write_block(out, &record.cid()?, record.block)?;
            }
        }
        nodes.try_for_each(|node| write_block(out, &node.cid()?, node.block))
    }
}

fn write_block(out: &mut Sender, cid: &Cid, block: &[u8]) -> Result<()> {
    car::write_block(out.buffer(), cid, block);
    out.send_if_full()
}
