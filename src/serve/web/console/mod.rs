//! The console, in which staff run the host. Each form calls the function that the matching command calls.

mod access;
mod account;
mod accounts;
mod blobs;
mod chart;
mod invites;
mod limits;
mod log;
mod measures;
mod overview;
mod records;
mod sign_up;
mod staff;

use access::{Frame, Staffer, action, view};

use crate::serve::xrpc::Endpoint;

const OVERVIEW: &str = "/admin";
const ACCOUNTS: &str = "/admin/accounts";
/// One account, which `did` in the query names.
const ACCOUNT: &str = "/admin/account";
const SIGN_UP: &str = "/admin/signup";
const INVITES: &str = "/admin/invites";
const LIMITS: &str = "/admin/limits";
const BLOBS: &str = "/admin/blobs";
const STAFF: &str = "/admin/staff";
const LOG: &str = "/admin/log";

const MENU: [(&str, &str); 8] = [
    (OVERVIEW, "Overview"),
    (ACCOUNTS, "Accounts"),
    (SIGN_UP, "Sign-up"),
    (INVITES, "Invites"),
    (LIMITS, "Limits"),
    (BLOBS, "Blobs"),
    (STAFF, "Staff"),
    (LOG, "Log"),
];

/// The rows of a list that is shown a page at a time.
const PAGE_SIZE: usize = 50;

pub fn endpoints() -> Vec<Endpoint> {
    let areas = [
        overview::endpoints(),
        accounts::endpoints(),
        account::endpoints(),
        measures::endpoints(),
        records::endpoints(),
        sign_up::endpoints(),
        invites::endpoints(),
        limits::endpoints(),
        blobs::endpoints(),
        staff::endpoints(),
        log::endpoints(),
    ];
    areas.into_iter().flatten().collect()
}
