//! A `subscribeRepos` consumer that checks what a strict relay checks.

use std::net::TcpStream;
use std::time::Instant;

use ipld_core::cid::Cid;
use ipld_core::ipld::Ipld;
use serde::Deserialize;
use serde_json::Value;
use tungstenite::client::IntoClientRequest;
use tungstenite::{HandshakeError, Message, WebSocket};

use super::tree::Tree;
use super::verify::to_json;
use super::{Car, Client, Commit, Key, TIMEOUT};

impl Client {
    /// Follows the firehose from now on.
    #[track_caller]
    pub fn subscribe(&self) -> Firehose {
        self.try_subscribe("").expect("the upgrade was refused")
    }

    /// Replays what came after `cursor`, and then follows.
    #[track_caller]
    pub fn subscribe_from(&self, cursor: i64) -> Firehose {
        self.try_subscribe(&format!("cursor={cursor}")).expect("the upgrade was refused")
    }

    /// Subscribes with this query string, or gives the status of the refusal.
    pub fn try_subscribe(&self, query: &str) -> Result<Firehose, u16> {
        self.upgrade(query).map_err(|error| match error {
            tungstenite::Error::Http(refusal) => refusal.status().as_u16(),
            error => panic!("the handshake failed: {error}"),
        })
    }

    /// As `subscribe_from`, for a server that may be gone.
    pub fn try_resume(&self, cursor: i64) -> Option<Firehose> {
        self.upgrade(&format!("cursor={cursor}")).ok().map(|firehose| Firehose { seq: cursor, ..firehose })
    }

    fn upgrade(&self, query: &str) -> tungstenite::Result<Firehose> {
        let url = format!("{}/xrpc/com.atproto.sync.subscribeRepos?{query}", self.url.replacen("http", "ws", 1));
        let mut request = url.trim_end_matches('?').into_client_request().unwrap();
        request.headers_mut().extend(self.headers.clone());
        let stream = TcpStream::connect(("127.0.0.1", request.uri().port_u16().unwrap()))?;
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Firehose { socket, seq: 0, close_code: None }),
            Err(HandshakeError::Failure(error)) => Err(error),
            Err(error) => panic!("the handshake failed: {error}"),
        }
    }
}

#[derive(Debug)]
pub struct Firehose {
    pub socket: WebSocket<TcpStream>,
    /// The last sequence number seen.
    pub seq: i64,
    /// Set once the server has closed in good order.
    pub close_code: Option<u16>,
}

impl Firehose {
    /// The next frame, or `None` when the stream has ended. Sequence numbers must rise.
    #[track_caller]
    pub fn try_next(&mut self) -> Option<Frame> {
        let start = Instant::now();
        let frame = loop {
            let message = self.socket.read();
            assert!(start.elapsed() < TIMEOUT || matches!(message, Ok(Message::Binary(_))), "no frame came");
            match message.ok()? {
                Message::Binary(bytes) => break Frame::parse(bytes.into()),
                Message::Close(close) => self.close_code = close.map(|close| close.code.into()),
                Message::Text(text) => panic!("a text message: {text}"),
                _ => {}
            }
        };
        if let Some(seq) = frame.body["seq"].as_i64() {
            assert!(seq > self.seq, "sequence number {seq} came after {}", self.seq);
            self.seq = seq;
        }
        Some(frame)
    }

    #[track_caller]
    pub fn next_frame(&mut self) -> Frame {
        self.try_next().expect("the firehose ended")
    }

    /// Skips to the next frame of this kind, such as `#account`.
    #[track_caller]
    pub fn next_of(&mut self, kind: &str) -> Frame {
        loop {
            let frame = self.next_frame();
            if frame.kind == kind {
                return frame;
            }
            assert!(frame.kind != "error", "waiting for {kind}: {}", frame.body);
        }
    }

    #[track_caller]
    pub fn next_commit(&mut self) -> CommitEvent {
        self.next_of("#commit").commit()
    }

    /// The kinds of the next `count` frames.
    #[track_caller]
    pub fn kinds(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.next_frame().kind).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Frame {
    /// `#commit`, `#sync`, `#identity`, `#account`, `#info`, or `error`.
    pub kind: String,
    /// The body as JSON.
    pub body: Value,
    /// The whole message.
    pub bytes: Vec<u8>,
    data: Ipld,
}

impl Frame {
    fn parse(bytes: Vec<u8>) -> Self {
        let mut rest = bytes.as_slice();
        let header: Ipld = serde_ipld_dagcbor::de::from_reader_once(&mut rest).expect("a frame header");
        let header_length = serde_ipld_dagcbor::to_vec(&header).unwrap().len();
        let data: Ipld = serde_ipld_dagcbor::from_slice(&bytes[header_length..]).expect("a frame body");
        let canonical = [&header, &data].map(|part| serde_ipld_dagcbor::to_vec(part).unwrap()).concat();
        assert!(canonical == bytes, "the frame is not canonical");
        let header = to_json(&header);
        let kind = match (header["op"].as_i64(), header["t"].as_str()) {
            (Some(1), Some(kind)) => kind.to_owned(),
            (Some(-1), None) => "error".to_owned(),
            _ => panic!("a bad frame header: {header}"),
        };
        Self { kind, body: to_json(&data), bytes, data }
    }

    /// The `blocks` of a `#commit` or a `#sync`.
    pub fn blocks(&self) -> Car {
        let Ok(Some(Ipld::Bytes(car))) = self.data.get("blocks") else { panic!("{} has no blocks", self.kind) };
        Car::parse(car)
    }

    pub fn commit(&self) -> CommitEvent {
        assert_eq!(self.kind, "#commit");
        let body = &self.body;
        assert!(
            body["rebase"] == false && body["tooBig"] == false && body["blobs"].is_array() && body["time"].is_string()
        );
        let link = |value: &Value| value["$link"].as_str().map(|cid| cid.parse().unwrap());
        let text = |value: &Value| String::deserialize(value).unwrap();
        let op = |op: &Value| Op {
            action: text(&op["action"]),
            path: text(&op["path"]),
            cid: link(&op["cid"]),
            prev: link(&op["prev"]),
        };
        CommitEvent {
            seq: body["seq"].as_i64().unwrap(),
            repo: text(&body["repo"]),
            cid: link(&body["commit"]).unwrap(),
            rev: text(&body["rev"]),
            since: body["since"].as_str().map(str::to_owned),
            prev_data: link(&body["prevData"]),
            ops: body["ops"].as_array().unwrap().iter().map(op).collect(),
            blocks: self.blocks(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct CommitEvent {
    pub seq: i64,
    pub repo: String,
    pub cid: Cid,
    pub rev: String,
    pub since: Option<String>,
    pub prev_data: Option<Cid>,
    pub ops: Vec<Op>,
    pub blocks: Car,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Op {
    pub action: String,
    pub path: String,
    pub cid: Option<Cid>,
    pub prev: Option<Cid>,
}

impl CommitEvent {
    /// Checks the signature and each operation, and that undoing them on the event's own blocks gives `prevData`.
    pub fn verify(&self, key: &Key) -> Commit {
        let commit = self.blocks.commit(key);
        assert_eq!((commit.cid, &commit.did, &commit.rev), (self.cid, &self.repo, &self.rev));
        assert_eq!(self.since.is_some(), self.prev_data.is_some());
        assert!(self.since.as_ref() < Some(&self.rev), "the revision did not rise");
        let mut tree = Tree::load(&self.blocks, commit.data);
        // Insertions come first, while the keys that bound their gaps are still in the tree.
        let (restored, removed): (Vec<&Op>, Vec<&Op>) = self.ops.iter().partition(|op| op.prev.is_some());
        for op in restored.into_iter().chain(removed) {
            let shape = (op.action.as_str(), op.prev.is_some(), op.cid.is_some());
            assert!(
                matches!(shape, ("create", false, true) | ("update", true, true) | ("delete", true, false)),
                "{op:?}"
            );
            assert_eq!(tree.get(&op.path), op.cid, "the tree disagrees with {op:?}");
            assert!(op.cid.is_none_or(|cid| self.blocks.json(cid).is_object()));
            tree.set(&op.path, op.prev);
        }
        assert!(self.prev_data.is_none_or(|before| tree.root() == before), "the commit does not invert to prevData");
        commit
    }

    /// The records that it creates or updates.
    pub fn records(&self) -> Vec<Value> {
        self.ops.iter().filter_map(|op| op.cid).map(|cid| self.blocks.json(cid)).collect()
    }
}
