//! A small PLC directory, so that `atoll dev` needs no network. It verifies operations as the real one does.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use codec::Did;
use http::{Method, StatusCode};
use jiff::{Timestamp, Unit};
use percent_encoding::percent_decode_str;
use protocol::plc::{Entry, Log, Operation};
use serde_json::{Value, json};

type HttpRefusal = (StatusCode, String);

/// All logs in memory, and behind them a file with one entry on each line. The server and commands share the file.
pub struct Directory {
    path: PathBuf,
    logs: HashMap<Did, Log>,
    /// Where the last whole line that was read ends.
    end: u64,
}

impl Directory {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), logs: HashMap::new(), end: 0 }
    }

    /// Answers one request, and blocks: an operation is on disk before it is acknowledged.
    pub fn answer(&mut self, method: &Method, path: &str, body: &[u8]) -> (StatusCode, Value) {
        let path = percent_decode_str(path.trim_start_matches('/')).decode_utf8_lossy();
        let (did, route) = path.split_once('/').unwrap_or((&path, ""));
        let result = self.catch_up().map_err(failure).and_then(|file| match (method, did.parse::<Did>()) {
            (&Method::GET | &Method::HEAD, Ok(did)) => self.read(&did, route),
            (&Method::POST, Ok(did)) if route.is_empty() => self.submit(&file, did, body),
            _ => Err(no_route()),
        });
        result.map_or_else(|(status, message)| (status, json!({"message": message})), |body| (StatusCode::OK, body))
    }

    /// Reads what is new in the file, and returns it locked.
    fn catch_up(&mut self) -> io::Result<File> {
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        file.lock()?;
        let mut lines = Vec::new();
        file.seek(SeekFrom::Start(self.end))?;
        file.read_to_end(&mut lines)?;
        for line in lines.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            let entry: Entry = serde_json::from_slice(line)?;
            self.logs.entry(entry.did.clone()).or_default().push(entry);
            self.end += line.len() as u64;
        }
        Ok(file)
    }

    fn read(&self, did: &Did, route: &str) -> Result<Value, HttpRefusal> {
        let unknown = || (StatusCode::NOT_FOUND, format!("DID not registered: {did}"));
        let log = self.logs.get(did).ok_or_else(unknown)?;
        let last = &log.in_force().next_back().ok_or_else(unknown)?.operation;
        let data = last.data.as_ref().ok_or_else(|| (StatusCode::NOT_FOUND, format!("DID not available: {did}")));
        match route {
            "" => Ok(data?.to_document(did)),
            "data" => {
                let mut data = json!(data?);
                data["did"] = json!(did);
                Ok(data)
            }
            "log" => Ok(log.in_force().map(|entry| json!(entry.operation)).collect()),
            "log/last" => Ok(json!(last)),
            "log/audit" => Ok(json!(log)),
            _ => Err(no_route()),
        }
    }

    fn submit(&self, file: &File, did: Did, body: &[u8]) -> Result<Value, HttpRefusal> {
        let refuse = |error: &dyn ToString| (StatusCode::BAD_REQUEST, error.to_string());
        let operation: Operation = serde_json::from_slice(body).map_err(|error| refuse(&error))?;
        let created_at = Timestamp::now().round(Unit::Millisecond).expect("now is far from the end of time");
        let entry = Entry { did, cid: operation.cid, operation, nullified: false, created_at };
        self.logs.get(&entry.did).unwrap_or(&Log::default()).check(&entry).map_err(|error| refuse(&error))?;

        // Half a line may follow the last whole one. A crash left it, so it was never acknowledged.
        file.set_len(self.end).map_err(failure)?;
        file.write_all_at(format!("{}\n", json!(entry)).as_bytes(), self.end).map_err(failure)?;
        file.sync_data().map(|()| json!({})).map_err(failure)
    }
}

fn failure(error: io::Error) -> HttpRefusal {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

fn no_route() -> HttpRefusal {
    (StatusCode::NOT_FOUND, "Not found".into())
}
