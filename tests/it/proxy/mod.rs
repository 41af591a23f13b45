mod compression;
mod connections;
mod feeds;
mod read_after_write;
mod routing;
mod wire;

use std::ops::Deref;

use data_encoding::BASE64URL_NOPAD;

use crate::harness::*;

const QUERY: &str = "app.bsky.graph.getMutes";
const PROCEDURE: &str = "app.bsky.graph.muteActor";
const STRANGER: &str = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa";

/// A `did:web` whose document names one service.
struct Name {
    did: String,
    /// `DID#service`.
    reference: String,
    documents: Mock,
}

impl Name {
    fn publish(id: &str, endpoint: &str) -> Self {
        let documents = Mock::start(|_| Reply::status(404));
        let did = format!("did:web:localhost%3A{}", documents.port);
        let name = Self { reference: format!("{did}#{id}"), did, documents };
        name.move_to(endpoint);
        name
    }

    fn move_to(&self, endpoint: &str) {
        let service = json!({ "id": self.reference, "type": "Example", "serviceEndpoint": endpoint });
        let document = json!({ "id": self.did, "service": [service] });
        self.documents.answer(move |_| Reply::json(200, document.clone()));
    }
}

/// A mock with a name. It answers `{}` until it is told otherwise.
pub struct Service {
    name: Name,
    mock: Mock,
}

impl Service {
    fn start(id: &str) -> Self {
        Self::behind(id, Mock::start(|_| Reply::json(200, json!({}))))
    }

    fn behind(id: &str, mock: Mock) -> Self {
        Self { name: Name::publish(id, &mock.url), mock }
    }

    /// The next request, which must be for `nsid` and carry `account`'s token for it.
    #[track_caller]
    fn expect_call(&self, account: &Account, nsid: &str) -> Received {
        let request = self.next_request();
        assert_eq!(request.path, format!("/xrpc/{nsid}"));
        let claims = claims(&request, account);
        assert_eq!((&claims["aud"], &claims["lxm"]), (&json!(self.name.did), &json!(nsid)));
        request
    }
}

impl Deref for Service {
    type Target = Mock;

    fn deref(&self) -> &Mock {
        &self.mock
    }
}

/// The claims of a request's service token, which `account` must have signed.
#[track_caller]
fn claims(request: &Received, account: &Account) -> Value {
    let token = request.header("authorization").unwrap().strip_prefix("Bearer ").unwrap();
    let parts: Vec<_> = token.split('.').map(|part| BASE64URL_NOPAD.decode(part.as_bytes()).unwrap()).collect();
    assert!(account.key().signed(token.rsplit_once('.').unwrap().0.as_bytes(), &parts[2]));
    assert_eq!(serde_json::from_slice::<Value>(&parts[0]).unwrap(), json!({ "typ": "JWT", "alg": "ES256K" }));
    let claims: Value = serde_json::from_slice(&parts[1]).unwrap();
    assert_eq!(claims["iss"], account.did);
    claims
}

pub fn add_appview(server: Builder) -> (Builder, Service) {
    let appview = Service::start("bsky_appview");
    (server.env("ATOLL_APPVIEW_PROXY", &appview.name.reference), appview)
}

/// A server with an AppView and one account.
fn with_appview(server: Builder) -> (Pds, Service, Account) {
    let (server, appview) = add_appview(server);
    let pds = server.start();
    let alice = pds.sign_up("alice.test");
    (pds, appview, alice)
}

fn via(client: &Client, name: &Name) -> Client {
    client.with_header("atproto-proxy", &name.reference)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
