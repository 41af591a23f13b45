//! Moving an account here through `/account/move`.

mod guards;
mod reference;
mod setbacks;

use std::sync::Arc;

use parking_lot::Mutex;
use protocol::{crypto::SigningKey, document::Service};

use crate::{
    harness::*,
    identity::stage::{NameServer, Plc, sign_up_with_key},
    oauth::surfer::Surfer,
};

const NEW_PASSWORD: &str = "a new one for the new host";
const PROGRESS: &str = "/account/move/progress";

type Meddler = Arc<dyn Fn(&Received) -> Option<Reply> + Send + Sync>;

/// What stands in front of an old host, to see what it is asked and to answer in its place.
struct Front {
    mock: Mock,
    meddler: Arc<Mutex<Meddler>>,
}

impl Front {
    fn of(host: &Client) -> Self {
        let meddler = Arc::new(Mutex::new(Arc::new(|_: &Received| None) as Meddler));
        let (host, shared) = (host.clone(), meddler.clone());
        let mock = Mock::start(move |request| {
            let meddler = shared.lock().clone();
            meddler(request).unwrap_or_else(|| forward(&host, request))
        });
        Self { mock, meddler }
    }

    /// Calls of `method` get the answer, where there is one. All others go through.
    fn meddle(&self, method: &'static str, answer: impl Fn(&Received) -> Option<Reply> + Send + Sync + 'static) {
        *self.meddler.lock() = Arc::new(move |request| request.path.ends_with(method).then(|| answer(request))?);
    }

    fn behave(&self) {
        self.meddle("", |_| None);
    }

    fn calls(&self, method: &str) -> Vec<Received> {
        self.mock.requests().into_iter().filter(|request| request.path.ends_with(method)).collect()
    }

    fn name(&self) -> String {
        format!("localhost:{}", self.mock.port)
    }
}

fn forward(host: &Client, received: &Received) -> Reply {
    let mut request = host.request(&received.method, &format!("{}?{}", received.path, received.query));
    if let Some(token) = received.header("authorization") {
        request = request.header("authorization", token);
    }
    if let Some(kind) = received.header("content-type") {
        request = request.body(kind, received.body.clone());
    }
    let response = request.send();
    Reply::bytes(response.status, response.header("content-type").unwrap_or("text/plain"), response.body.clone())
}

/// A new host, with the directory and the name server that it asks.
struct Stage {
    pds: Pds,
    plc: Plc,
    dns: NameServer,
}

impl Stage {
    fn start(settings: &[(&str, &str)]) -> Self {
        let (plc, dns) = (Plc::start(), NameServer::start());
        let builder = plc.pds().env("ATOLL_DNS_SERVERS", dns.address);
        Self { pds: settings.iter().fold(builder, |builder, (name, value)| builder.env(name, value)).start(), plc, dns }
    }

    /// Gives an account's DID the handle `NAME.own-domain.net`, and `host` as its host.
    fn place(&self, account: &Account, key: &SigningKey, host: &str) {
        let handle = own_domain(account);
        self.dns.set_handle(&handle, &account.did);
        self.plc.update(&account.did, key, |data| {
            data.set_handle(&handle);
            data.services.insert("atproto_pds".into(), Service::pds(host));
        });
    }

    fn resident(&self, old: &Client, front: &Front, name: &str) -> Account {
        let (account, key) = sign_up_with_key(old, &format!("{name}.test"));
        self.place(&account, &key, &front.mock.url);
        account
    }

    fn invite(&self) -> String {
        text(&self.pds.admin().procedure("com.atproto.server.createInviteCode", json!({ "useCount": 1 })).ok()["code"])
    }

    fn name_account(&self, account: &Account, invite: &str) -> Surfer {
        let mut surfer = Surfer::new(&self.pds);
        surfer.open("/account/move").submit("/account/move", &[("handle", &own_domain(account)), ("invite", invite)]);
        surfer
    }

    fn begin(&self, account: &Account, invite: &str) -> Surfer {
        let mut surfer = self.name_account(account, invite);
        surfer.submit("/account/move/sign-in", &[("password", PASSWORD)]);
        surfer.submit("/account/move/details", &[("password", NEW_PASSWORD)]).is_at(PROGRESS);
        surfer
    }

    fn host_of(&self, account: &Account) -> String {
        text(&self.plc.read(&account.did, "/data")["services"]["atproto_pds"]["endpoint"])
    }
}

fn own_domain(account: &Account) -> String {
    account.handle.replace(".test", ".own-domain.net")
}

#[track_caller]
fn wait_for<'a>(surfer: &'a mut Surfer, words: &str) -> &'a mut Surfer {
    eventually(words, || surfer.open(PROGRESS).page.text().contains(words));
    surfer
}

/// Waits for the `count`th end of a session, and checks that the old host refuses its token from then on.
#[track_caller]
fn assert_session_ended(front: &Front, old: &Client, count: usize) {
    let ended = eventually_some("the end of the session", || front.calls("deleteSession").get(count - 1).cloned());
    let refresh = old.post("/xrpc/com.atproto.server.refreshSession");
    let refresh = refresh.header("authorization", ended.header("authorization").unwrap());
    eventually("the token to be refused", || refresh.send().status == 400);
}
