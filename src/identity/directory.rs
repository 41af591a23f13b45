//! A small PLC directory, so that `atoll dev` needs no network. It verifies operations as the real one does.

use std::{
    collections::HashMap,
    fs::{File, OpenOptions},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use codec::Did;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use jiff::{Timestamp, Unit};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Semaphore};

use super::plc::{Entry, Log, Operation};

const BODY_MAX: usize = 64 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTIONS_MAX: usize = 256;

type Refusal = (StatusCode, String);

/// All logs in memory, and behind them a file with one entry on each line.
pub struct Directory {
    logs: HashMap<Did, Log>,
    file: File,
    /// Where the last whole line ends. What follows was never acknowledged, and is written over.
    end: u64,
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
        let mut lines = Vec::new();
        file.read_to_end(&mut lines)?;
        let mut directory = Self { logs: HashMap::new(), file, end: 0 };
        for line in lines.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            directory.add(serde_json::from_slice(line)?, line.len());
        }
        Ok(directory)
    }

    /// Answers one request. A `POST` blocks until its operation is on disk.
    pub fn answer(&mut self, method: &Method, path: &str, body: &[u8]) -> (StatusCode, Value) {
        let path = percent_decode_str(path.trim_start_matches('/')).decode_utf8_lossy();
        let (did, route) = path.split_once('/').unwrap_or((&path, ""));
        let result = match (method, did.parse::<Did>()) {
            (&Method::OPTIONS, _) => Ok(json!({})),
            (&Method::GET, _) if path == "_health" => Ok(json!({"version": env!("CARGO_PKG_VERSION")})),
            (&Method::GET, Ok(did)) => self.read(&did, route),
            (&Method::POST, Ok(did)) if route.is_empty() => self.submit(did, body),
            _ => Err(no_route()),
        };
        result.map_or_else(|(status, message)| (status, json!({"message": message})), |body| (StatusCode::OK, body))
    }

    fn read(&self, did: &Did, route: &str) -> Result<Value, Refusal> {
        let unknown = || (StatusCode::NOT_FOUND, format!("DID not registered: {did}"));
        let log = self.logs.get(did).ok_or_else(unknown)?;
        let last = &log.in_force().next_back().ok_or_else(unknown)?.operation;
        let data = last.data.as_ref().ok_or_else(|| (StatusCode::GONE, format!("DID not available: {did}")));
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

    fn submit(&mut self, did: Did, body: &[u8]) -> Result<Value, Refusal> {
        let refuse = |error: &dyn ToString| (StatusCode::BAD_REQUEST, error.to_string());
        let operation: Operation = serde_json::from_slice(body).map_err(|error| refuse(&error))?;
        let created_at = Timestamp::now().round(Unit::Millisecond).expect("now is far from the end of time");
        let entry = Entry { did, cid: operation.cid, operation, nullified: false, created_at };
        self.logs.get(&entry.did).unwrap_or(&Log::default()).check(&entry).map_err(|error| refuse(&error))?;

        let line = format!("{}\n", json!(entry));
        self.append(&line).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        self.add(entry, line.len());
        Ok(json!({}))
    }

    fn append(&self, line: &str) -> io::Result<()> {
        self.file.set_len(self.end)?;
        self.file.write_all_at(line.as_bytes(), self.end)?;
        self.file.sync_data()
    }

    fn add(&mut self, entry: Entry, length: usize) {
        self.logs.entry(entry.did.clone()).or_default().push(entry);
        self.end += length as u64;
    }
}

fn no_route() -> Refusal {
    (StatusCode::NOT_FOUND, "Not found".into())
}

/// Serves the directory that `file` holds. Returns only if the file cannot be read.
pub async fn serve(listener: TcpListener, file: PathBuf) -> io::Result<()> {
    let directory = Arc::new(Mutex::new(tokio::task::spawn_blocking(move || Directory::open(&file)).await??));
    let connections = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    loop {
        let permit = connections.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of descriptors, which passes.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let directory = directory.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| respond(directory.clone(), request));
            let _ =
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await;
            drop(permit);
        });
    }
}

async fn respond(directory: Arc<Mutex<Directory>>, request: Request<Incoming>) -> io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let (status, body) = match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, BODY_MAX).collect()).await? {
        Ok(body) => {
            let answer = move || directory.lock().answer(&head.method, head.uri.path(), &body.to_bytes());
            tokio::task::spawn_blocking(answer).await?
        }
        Err(error) => (StatusCode::BAD_REQUEST, json!({"message": error.to_string()})),
    };
    let is_document = body.get("@context").is_some();
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, if is_document { "application/did+ld+json" } else { "application/json" })
        .header(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")
        .header(header::ACCESS_CONTROL_ALLOW_HEADERS, "*")
        .body(body.to_string().into())
        .map_err(io::Error::other)
}
