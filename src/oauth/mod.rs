//! OAuth as the AT Protocol profiles it: the authorization server, and the checks of the resource server.

mod scope;

pub use scope::{AccountAttribute, Permission, RepoAction, Scope, Scopes};
