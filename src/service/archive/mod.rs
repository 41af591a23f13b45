//! All that an account has here, as one zip file for its owner.
//!
//! It is written as fast as it is read, and holds no connection or snapshot meanwhile. Only a zip's directory has to
//! stay in memory, so the records of a collection share one file.

mod account;
mod names;
mod zip;

use std::{io::Write, pin::pin, sync::LazyLock, time::Duration};

use askama::Template;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use tokio::{runtime::Handle, sync::mpsc};

use self::zip::{Packing, Zip};
use crate::{
    base::{
        error::{Kind, Result},
        fair::{Client, Hold, memory},
        runtime::Pool,
    },
    store::{
        Stores,
        account::{Account, Requester, preferences},
        blob, repo,
    },
};

/// For a page of records, the compressor, and the chunks on their way to the reader.
const WORKING_BYTES: u64 = 4 << 20;
/// For one file's line in the zip's directory and in the index, in lists that grow by doubling.
const FILE_BYTES: u64 = 768;

/// An archive has a thread for as long as its download takes.
static WRITERS: LazyLock<Pool> = LazyLock::new(|| Pool::with_patience("archives", 16, 64, Duration::from_secs(10)));

/// An error before the first bytes is returned here; a later one ends the stream. An operator's export is audited.
pub async fn export(
    stores: &'static Stores,
    account: &Account,
    by: Requester<'_>,
) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
    let tx = stores.db.begin().await?;
    let files = blob::usage(&tx, account.id).await?.count.unsigned_abs();
    by.audit(&tx, "atoll.accounts.export", &account.did, json!({})).await?;
    tx.commit().await?;

    let (chunks, mut received) = mpsc::channel(2);
    let (account, out) = (account.clone(), chunks.clone());
    let task = move || {
        let room = wait(memory::take(WORKING_BYTES + files * FILE_BYTES))?;
        Archive { stores, account: &account, zip: Zip::new(out), room, collections: Vec::new(), files: Vec::new() }
            .write()
    };
    tokio::spawn(Client::current().scope(async move {
        tokio::select! {
            outcome = WRITERS.run(task) => if let Err(error) = outcome {
                // With the reader gone, there is nobody to tell.
                let _ = chunks.send(Err(error)).await;
            },
            () = chunks.closed() => {}
        }
    }));
    let first = received.recv().await.transpose()?;
    Ok(stream::iter(first.map(Ok)).chain(stream::poll_fn(move |context| received.poll_recv(context))))
}

fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

fn copy(chunks: impl Stream<Item = Result<Bytes>>, out: &mut dyn Write) -> Result<()> {
    let mut chunks = pin!(chunks);
    while let Some(chunk) = wait(chunks.next()) {
        out.write_all(&chunk?)?;
    }
    Ok(())
}

struct Archive<'a> {
    stores: &'static Stores,
    account: &'a Account,
    zip: Zip,
    room: Hold,
    collections: Vec<Collection>,
    files: Vec<File>,
}

struct Collection {
    nsid: String,
    path: String,
    records: u64,
}

struct File {
    name: String,
    is_picture: bool,
    /// Its store has lost the bytes.
    is_lost: bool,
}

#[derive(Template)]
#[template(path = "archive.html")]
struct Index<'a> {
    account: &'a Account,
    host: &'a str,
    made: String,
    collections: &'a [Collection],
    files: &'a [File],
}

impl Archive<'_> {
    fn write(mut self) -> Result<()> {
        let (stores, account) = (self.stores, self.account);
        let car = wait(repo::read::export(stores.repos, account.id, account.did.clone(), None))?;
        self.zip.add("repository.car", Packing::Compressed, |out| copy(car, out))?;
        let details = wait(account::describe(stores.db, account))?;
        self.zip.add("account.json", Packing::Compressed, |out| Ok(writeln!(out, "{details:#}")?))?;
        let entries = wait(preferences::all(stores.db, account.id))?.join(",\n");
        self.zip.add("preferences.json", Packing::Compressed, |out| {
            Ok(writeln!(out, "{{\"preferences\": [\n{entries}\n]}}")?)
        })?;
        self.write_records()?;
        self.write_files()?;
        let index = Index {
            account,
            host: stores.config.server.public_url.host(),
            made: Timestamp::now().strftime("%-d %B %Y, %H:%M UTC").to_string(),
            collections: &self.collections,
            files: &self.files,
        };
        self.zip.add("index.html", Packing::Compressed, |out| Ok(index.write_into(out)?))?;
        self.zip.finish()
    }

    fn write_records(&mut self) -> Result<()> {
        let (db, account) = (self.stores.db, self.account);
        let page_after = |path: &str| wait(repo::read::records_after(db, account.id, &account.did, path));
        let mut page = page_after("")?;
        while let Some(first) = page.front() {
            let nsid = first.collection().to_owned();
            let (path, mut records) = (names::collection(self.collections.len() + 1, &nsid), 0);
            self.zip.add(&path, Packing::Compressed, |out| {
                while let Some(record) = page.pop_front_if(|record| record.collection() == nsid) {
                    out.write_all(if records == 0 { b"[\n" } else { b",\n" })?;
                    out.write_all(&record.json)?;
                    records += 1;
                    if page.is_empty() {
                        page = page_after(&record.path)?;
                    }
                }
                Ok(out.write_all(b"\n]\n")?)
            })?;
            self.collections.push(Collection { nsid, path, records });
            self.count_entries()?;
        }
        Ok(())
    }

    fn write_files(&mut self) -> Result<()> {
        let (blobs, mut after) = (self.stores.blobs, String::new());
        loop {
            let page = wait(blob::owned_after(blobs.db, self.account.id, &after))?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            after = last.cid.to_string();
            for (blob, record) in &page {
                let (name, is_picture) = names::file(blob, record.as_deref());
                let is_lost = match wait(blob.read(blobs, 0..blob.size)) {
                    Ok(chunks) => {
                        self.zip.add(&format!("files/{name}"), Packing::Stored, |out| copy(chunks, out))?;
                        false
                    }
                    // One damaged file must not keep the rest from its owner. An outage passes, so it is an error.
                    Err(error) if error.kind() == Kind::Internal => {
                        tracing::warn!(did = %self.account.did, %error, "a file is missing from an archive");
                        true
                    }
                    Err(error) => return Err(error),
                };
                self.files.push(File { name, is_picture, is_lost });
            }
            self.count_entries()?;
        }
    }

    fn count_entries(&mut self) -> Result<()> {
        self.room.grow_to(WORKING_BYTES / 2 + (self.collections.len() + self.files.len()) as u64 * FILE_BYTES)
    }
}
