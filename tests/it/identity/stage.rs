//! The neighbours that identities depend on, all on loopback: a PLC directory that can fail, and a name server.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use atoll::resolve::directory::Directory;
use hickory_resolver::proto::{
    op::{Message, ResponseCode},
    rr::{RData, Record, rdata::TXT},
};
use parking_lot::Mutex;
use protocol::{
    crypto::{Curve, SigningKey, jwt},
    plc::{Data, Operation},
};
use tempfile::TempDir;
use tokio::{net::UdpSocket, task::JoinHandle};

use crate::harness::{Builder, Client, Mock, Pds, RUNTIME, Received, Reply, Value, json, scratch};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// Answers 500 to a submission without taking it.
    BeforeAccepting,
    /// Takes a submission and hangs up.
    AfterAccepting,
    /// Takes a submission, and answers 500 to that and to everything after it.
    DownAfterAccepting,
    /// Takes a submission and never answers it.
    SilentAfterAccepting,
    /// Answers 400 to a submission.
    Refusing,
    Down,
}

pub struct Plc {
    pub mock: Mock,
    directory: Arc<Mutex<Directory>>,
    _folder: TempDir,
}

impl Plc {
    pub fn start() -> Self {
        let folder = scratch();
        let directory = Arc::new(Mutex::new(Directory::new(&folder.path().join("plc"))));
        let plc = Self { mock: Mock::start(|_| Reply::status(500)), directory, _folder: folder };
        plc.fail(Fault::None);
        plc
    }

    /// A server that uses this directory.
    pub fn pds(&self) -> Builder {
        Pds::builder().env("ATOLL_PLC_DIRECTORY_URL", &self.mock.url)
    }

    pub fn fail(&self, fault: Fault) {
        let (answer, down) = (self.answerer(), AtomicBool::new(fault == Fault::Down));
        self.mock.answer(move |request| match fault {
            _ if down.load(SeqCst) => Reply::status(500),
            _ if request.method == "GET" => answer(request),
            Fault::None => answer(request),
            Fault::Down | Fault::BeforeAccepting => Reply::status(500),
            Fault::Refusing => Reply::json(400, json!({"message": "Too many operations within last hour"})),
            Fault::AfterAccepting => (answer(request), Reply::hang_up()).1,
            Fault::SilentAfterAccepting => (answer(request), Reply::never()).1,
            Fault::DownAfterAccepting => (answer(request), down.store(true, SeqCst), Reply::status(500)).2,
        });
    }

    /// Answers as a healthy directory would.
    pub fn answerer(&self) -> impl Fn(&Received) -> Reply + Send + Sync + 'static + use<> {
        let directory = self.directory.clone();
        move |request| {
            let (status, body) =
                directory.lock().answer(&request.method.parse().unwrap(), &request.path, &request.body);
            Reply::json(status.as_u16(), body)
        }
    }

    /// Reads past any fault, without counting as a request.
    pub fn read(&self, did: &str, route: &str) -> Value {
        self.directory.lock().answer(&http::Method::GET, &format!("/{did}{route}"), b"").1
    }

    pub fn submit(&self, did: &str, operation: &impl serde::Serialize) {
        let body = serde_json::to_vec(operation).unwrap();
        let (status, reply) = self.directory.lock().answer(&http::Method::POST, &format!("/{did}"), &body);
        assert_eq!(status, 200, "{reply}");
    }

    /// The next operation of `did`, signed by one of its rotation keys.
    pub fn sign(&self, did: &str, key: &SigningKey, change: impl FnOnce(&mut Data)) -> Operation {
        let last: Operation = serde_json::from_value(self.read(did, "/log/last")).unwrap();
        let mut data = last.data.unwrap();
        change(&mut data);
        Operation::sign(&data, Some(last.cid), key).unwrap()
    }

    /// Changes a DID behind its server's back.
    pub fn update(&self, did: &str, key: &SigningKey, change: impl FnOnce(&mut Data)) {
        self.submit(did, &self.sign(did, key, change));
    }

    /// Publishes the DID of somebody hosted elsewhere. One key both signs and rotates.
    pub fn stranger(&self, handle: &str) -> (String, SigningKey) {
        let key = new_key();
        let genesis = Operation::sign(&data(&key, handle), None, &key).unwrap();
        self.submit(genesis.did().as_str(), &genesis);
        (genesis.did().to_string(), key)
    }

    /// How often the document of `did` has been asked for.
    pub fn lookups(&self, did: &str) -> usize {
        self.mock.requests().iter().filter(|request| request.method == "GET" && request.path[1..] == *did).count()
    }

    /// The DIDs for which operations were sent, in order.
    pub fn submissions(&self) -> Vec<String> {
        let posts = self.mock.requests().into_iter().filter(|request| request.method == "POST");
        posts.map(|request| request.path[1..].to_owned()).collect()
    }
}

pub fn new_key() -> SigningKey {
    SigningKey::generate(Curve::K256)
}

pub fn data(key: &SigningKey, handle: &str) -> Data {
    Data::new(vec![key.public().to_string()], key.public().to_string(), handle, "https://elsewhere.test")
}

pub fn service_token(key: &SigningKey, claims: &Value) -> String {
    jwt::sign(key, jwt::Type::Jwt, claims)
}

/// Signs up with a recovery key, with which a test can change the DID by itself.
pub fn sign_up_with_key(pds: &Client, handle: &str) -> (crate::harness::Account, SigningKey) {
    let key = new_key();
    let session = pds.sign_up_request(handle).with("recoveryKey", key.public()).ok();
    (crate::harness::Account::from_session(pds, &session), key)
}

type Zone = HashMap<String, Option<Vec<RData>>>;
type Delegations = Arc<Mutex<Vec<(String, SocketAddr)>>>;

/// Names that it has not been given do not exist.
pub struct NameServer {
    pub address: SocketAddr,
    zone: Arc<Mutex<Zone>>,
    delegations: Delegations,
    asked: Arc<Mutex<Vec<String>>>,
    task: JoinHandle<()>,
}

impl NameServer {
    pub fn start() -> Self {
        let socket = RUNTIME.block_on(UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let (address, zone, asked) = (socket.local_addr().unwrap(), Arc::default(), Arc::default());
        let delegations = Delegations::default();
        let task =
            RUNTIME.spawn(answer_queries(socket, Arc::clone(&zone), Arc::clone(&delegations), Arc::clone(&asked)));
        Self { address, zone, delegations, asked, task }
    }

    pub fn set_txt(&self, name: &str, texts: &[&str]) {
        self.set(name, Some(texts.iter().map(|text| RData::TXT(TXT::try_from(text.to_string()).unwrap())).collect()));
    }

    /// Points a handle to a DID.
    pub fn set_handle(&self, handle: &str, did: &str) {
        self.set_txt(&format!("_atproto.{handle}"), &[&format!("did={did}")]);
    }

    pub fn set_addresses(&self, name: &str, addresses: &[&str]) {
        self.set(name, Some(addresses.iter().map(|ip| ip.parse::<std::net::IpAddr>().unwrap().into()).collect()));
    }

    /// Answers SERVFAIL for the name.
    pub fn break_name(&self, name: &str) {
        self.set(name, None);
    }

    /// Passes on the queries for a zone, as a resolver does when it meets an NS record.
    pub fn delegate(&self, zone: &str, server: SocketAddr) {
        self.delegations.lock().push((format!("{zone}."), server));
    }

    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().clone()
    }

    fn set(&self, name: &str, records: Option<Vec<RData>>) {
        self.zone.lock().insert(format!("{name}."), records);
    }
}

impl Drop for NameServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn answer_queries(
    socket: UdpSocket,
    zone: Arc<Mutex<Zone>>,
    delegations: Delegations,
    asked: Arc<Mutex<Vec<String>>>,
) {
    let mut packet = [0; 1500];
    while let Ok((length, peer)) = socket.recv_from(&mut packet).await {
        let request = Message::from_vec(&packet[..length]).unwrap();
        let query = request.queries[0].clone();
        let name = query.name().to_lowercase().to_string();
        let delegate = delegations.lock().iter().find(|(zone, _)| name.ends_with(zone)).map(|(_, server)| *server);
        if let Some(server) = delegate {
            let onward = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            onward.send_to(&packet[..length], server).await.unwrap();
            if let Ok(Ok(length)) =
                tokio::time::timeout(std::time::Duration::from_secs(5), onward.recv(&mut packet)).await
            {
                socket.send_to(&packet[..length], peer).await.unwrap();
            }
            continue;
        }
        let mut reply = Message::response(request.metadata.id, request.metadata.op_code);
        match zone.lock().get(&name) {
            Some(Some(records)) => {
                let wanted = records.iter().filter(|data| data.record_type() == query.query_type());
                reply.add_answers(wanted.map(|data| Record::from_rdata(query.name().clone(), 300, data.clone())));
            }
            Some(None) => reply.metadata.response_code = ResponseCode::ServFail,
            None => reply.metadata.response_code = ResponseCode::NXDomain,
        }
        asked.lock().push(name);
        reply.add_query(query);
        socket.send_to(&reply.to_vec().unwrap(), peer).await.unwrap();
    }
}
