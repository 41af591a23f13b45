//! The pages for browsers: signing in, consent, looking after an account, and the console.

mod account;
mod assets;
mod authorize;
mod browser;
mod console;
mod gate;
mod handles;
mod home;
mod mailed;
mod move_in;
mod next;
mod page;
mod paths;
mod replay;
mod route;
mod sign_in;
mod sign_up;
mod visit;
mod wording;

use route::{get, post};
use visit::Visit;

use crate::serve::xrpc::Endpoint;

pub fn endpoints() -> Vec<Endpoint> {
    let areas = [
        home::endpoints(),
        assets::endpoints(),
        sign_in::endpoints(),
        sign_up::endpoints(),
        gate::endpoints(),
        move_in::endpoints(),
        authorize::endpoints(),
        account::endpoints(),
        console::endpoints(),
    ];
    let mut endpoints: Vec<_> = areas.into_iter().flatten().collect();
    endpoints.push(route::wrong_addresses(&endpoints));
    endpoints
}
