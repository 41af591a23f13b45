//! The server's neighbours, on a thread of their own: a PLC directory that believes everything, an AppView, a relay
//! and a mail server.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::Result;
use crate::data::{POST, post_key, write_post};
use crate::http::lossy;
use crate::mailbox::Mailbox;

pub const APPVIEW: &str = "did:plc:appviewaaaaaaaaaaaaaaaaa";
pub const TLS_APPVIEW: &str = "did:plc:appviewtlsaaaaaaaaaaaaaa";
pub const TIMELINE: &str = "/xrpc/app.bsky.feed.getTimeline";
/// The same page from an AppView that is behind.
pub const LAGGING_TIMELINE: &str = "/xrpc/app.bsky.feed.getTimeline?algorithm=lagging";
/// The same page, after `SLOWNESS`.
pub const SLOW_TIMELINE: &str = "/xrpc/app.bsky.feed.getTimeline?algorithm=slow";
pub const SLOWNESS: Duration = Duration::from_secs(2);
const TIMELINE_BYTES: usize = 22_000;

pub type Documents = BTreeMap<String, Value>;

pub struct StandIn {
    pub url: String,
    /// The certificate of the AppView's TLS port, as PEM.
    pub certificate: String,
    pub mailbox: Mailbox,
    tls_url: String,
    timeline: String,
    fresh_reply: Arc<[u8]>,
    gzip_reply: Arc<[u8]>,
    lagging_reply: Mutex<Arc<[u8]>>,
    /// The header line that makes a reply lag.
    lag: Mutex<String>,
    documents: Mutex<Documents>,
    /// The last operation of each DID.
    operations: Mutex<Documents>,
}

impl StandIn {
    pub fn start(port: u16) -> Result<&'static Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listen = |port| {
            let (_context, listener) = (runtime.enter(), std::net::TcpListener::bind(("127.0.0.1", port))?);
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener))
        };
        let (plain, secure, smtp) = (listen(port)?, listen(0)?, listen(0)?);
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = config.with_no_client_auth();
        let tls = TlsAcceptor::from(Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key.into())?));
        let timeline = timeline()?;
        let this: &Self = Box::leak(Box::new(Self {
            url: format!("http://localhost:{}", plain.local_addr()?.port()),
            tls_url: format!("https://localhost:{}", secure.local_addr()?.port()),
            certificate: identity.cert.pem(),
            fresh_reply: reply(200, "", &timeline),
            gzip_reply: gzip_reply(&timeline)?,
            lagging_reply: Mutex::default(),
            lag: Mutex::default(),
            documents: Mutex::default(),
            operations: Mutex::default(),
            mailbox: Mailbox::new(smtp.local_addr()?.port()),
            timeline,
        }));
        runtime.spawn(accept(plain, |stream| this.serve(stream)));
        runtime.spawn(accept(smtp, |stream| this.mailbox.serve(stream)));
        runtime.spawn(accept(secure, move |stream| {
            let handshake = tls.accept(stream);
            async { this.serve(handshake.await?).await }
        }));
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        Ok(this)
    }

    pub fn documents(&self) -> MutexGuard<'_, Documents> {
        lock(&self.documents)
    }

    /// Makes the lagging timeline and the other views claim to have seen repositories up to `rev`.
    pub fn lag_at(&self, rev: codec::Tid) {
        let header = format!("atproto-repo-rev: {rev}\r\n");
        *lock(&self.lagging_reply) = reply(200, &header, &self.timeline);
        *lock(&self.lag) = header;
    }

    async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(8192);
        while stream.read_buf(&mut buffer).await? > 0 {
            if let Some(reply) = self.answer(&buffer)? {
                if buffer.strip_prefix(b"GET ").is_some_and(|target| target.starts_with(SLOW_TIMELINE.as_bytes())) {
                    tokio::time::sleep(SLOWNESS).await;
                }
                stream.write_all(&reply).await?;
                stream.flush().await?;
                buffer.clear();
            }
        }
        Ok(())
    }

    /// The reply, once the request is whole.
    fn answer(&self, bytes: &[u8]) -> io::Result<Option<Arc<[u8]>>> {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(head) = request.parse(bytes).map_err(io::Error::other)? else { return Ok(None) };
        let header = |name: &str| request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        Ok(match (request.method, request.path.unwrap_or("/")) {
            (_, TIMELINE | LAGGING_TIMELINE) if header("authorization").is_none() => Some(reply(401, "", "{}")),
            (_, TIMELINE) if header("accept-encoding").is_some_and(|header| lossy(header.value).contains("gzip")) => {
                Some(Arc::clone(&self.gzip_reply))
            }
            (_, TIMELINE | SLOW_TIMELINE) => Some(Arc::clone(&self.fresh_reply)),
            (_, LAGGING_TIMELINE) => Some(Arc::clone(&lock(&self.lagging_reply))),
            (_, target) => {
                let length = header("content-length").and_then(|header| lossy(header.value).parse().ok()).unwrap_or(0);
                let Some(body) = bytes[head..].get(..length) else { return Ok(None) };
                // A chunked body has ended once its empty chunk is here.
                if header("transfer-encoding").is_some() && !bytes[head..].ends_with(b"0\r\n\r\n") {
                    return Ok(None);
                }
                Some(match target.strip_prefix("/xrpc/") {
                    Some(call) => self.view(call),
                    None => match self.directory(&target[1..].replace("%3A", ":"), body)? {
                        Some(answer) => reply(200, "", &answer.to_string()),
                        None => reply(404, "", &json!({ "message": format!("DID not registered: {}", target[1..].replace("%3A", ":").split('/').next().unwrap_or_default()) }).to_string()),
                    },
                })
            }
        })
    }

    /// The least that an AppView or a relay could answer.
    fn view(&self, call: &str) -> Arc<[u8]> {
        let (method, query) = call.split_once('?').unwrap_or((call, ""));
        let subject = form_urlencoded::parse(query.as_bytes()).next().unwrap_or_default().1;
        let profile = json!({ "did": subject, "handle": "author.example.com" });
        let answer = match method.rsplit('.').next().unwrap_or_default() {
            "getAuthorFeed" | "getActorLikes" | "getFeed" => return Arc::clone(&lock(&self.lagging_reply)),
            "getPostThread" => return reply(400, &lock(&self.lag), r#"{"error":"NotFound"}"#),
            "getProfile" => profile,
            "getProfiles" => json!({ "profiles": [profile] }),
            "getRecord" => json!({ "uri": format!("at://{APPVIEW}"), "value": { "did": APPVIEW } }),
            "getHostStatus" | "getRepoStatus" => json!({ "status": "active", "active": true }),
            "createReport" => json!({
                "id": 1, "reasonType": "com.atproto.moderation.defs#reasonSpam", "reportedBy": APPVIEW,
                "subject": { "$type": "com.atproto.admin.defs#repoRef", "did": APPVIEW },
                "createdAt": "2025-01-01T00:00:00.000Z",
            }),
            _ => json!({}),
        };
        reply(200, &lock(&self.lag), &answer.to_string())
    }

    /// Takes the operation in `body`, or answers a question about a DID.
    fn directory(&self, path: &str, body: &[u8]) -> io::Result<Option<Value>> {
        let (did, route) = path.split_once('/').unwrap_or((path, ""));
        if !body.is_empty() {
            let operation: Value = serde_json::from_slice(body)?;
            self.documents().insert(did.to_owned(), document(did, &operation));
            // A bulk seeder only describes its DIDs, so they have no log.
            if operation["sig"].is_string() {
                lock(&self.operations).insert(did.to_owned(), operation);
            }
            return Ok(Some(json!({})));
        }
        let last = || lock(&self.operations).get(did).cloned();
        Ok(match route {
            "" => self.resolve(did),
            "log" => last().map(|operation| json!([operation])),
            _ => last(),
        })
    }

    fn resolve(&self, did: &str) -> Option<Value> {
        let url = match did {
            APPVIEW => &self.url,
            TLS_APPVIEW => &self.tls_url,
            _ => return self.documents().get(did).cloned(),
        };
        let services = json!({ "bsky_appview": { "type": "BskyAppView", "endpoint": url } });
        Some(document(did, &json!({ "alsoKnownAs": [], "services": services })))
    }
}

async fn accept<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F) -> io::Result<()>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(serve(stream));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn gzip_reply(body: &str) -> io::Result<Arc<[u8]>> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    io::Write::write_all(&mut packed, body.as_bytes())?;
    Ok(reply(200, "content-encoding: gzip\r\n", &packed.finish()?))
}

fn reply(status: u16, headers: &str, body: &(impl AsRef<[u8]> + ?Sized)) -> Arc<[u8]> {
    let body = body.as_ref();
    let head = format!("HTTP/1.1 {status} -\r\ncontent-type: application/json\r\ncontent-length: {}\r\n", body.len());
    [head.as_bytes(), headers.as_bytes(), b"\r\n", body].concat().into()
}

/// The DID document that a PLC operation describes.
fn document(did: &str, operation: &Value) -> Value {
    let entries = |field: &str| operation[field].as_object().into_iter().flatten();
    let keys = entries("verificationMethods").map(|(id, key)| {
        let multibase = key.as_str().and_then(|key| key.strip_prefix("did:key:"));
        json!({ "id": format!("{did}#{id}"), "type": "Multikey", "controller": did, "publicKeyMultibase": multibase })
    });
    let services = entries("services").map(|(id, service)| {
        json!({ "id": format!("#{id}"), "type": service["type"], "serviceEndpoint": service["endpoint"] })
    });
    json!({
        "@context": ["https://www.w3.org/ns/did/v1", "https://w3id.org/security/multikey/v1"],
        "id": did,
        "alsoKnownAs": operation["alsoKnownAs"],
        "verificationMethod": keys.collect::<Value>(),
        "service": services.collect::<Value>(),
    })
}

/// A valid page of `getTimeline`, since a server parses it to add its user's own posts.
fn timeline() -> Result<String> {
    let (mut feed, mut size) = (Vec::new(), 0);
    while size < TIMELINE_BYTES {
        let mut record = String::new();
        write_post(&mut record);
        let item = json!({ "post": {
            "uri": format!("at://{APPVIEW}/{POST}/{}", post_key(feed.len())),
            "cid": codec::Cid::of_cbor(record.as_bytes()).to_string(),
            "author": { "did": APPVIEW, "handle": "author.example.com", "displayName": "An Author", "labels": [] },
            "record": serde_json::from_str::<Value>(&record)?,
            "replyCount": 1, "repostCount": 2, "likeCount": 3, "quoteCount": 0, "viewer": {}, "labels": [],
            "indexedAt": "2025-01-01T00:00:01.000Z",
        }});
        size += item.to_string().len();
        feed.push(item);
    }
    Ok(json!({ "feed": feed, "cursor": "next" }).to_string())
}
