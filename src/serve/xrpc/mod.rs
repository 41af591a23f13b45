//! The endpoint table, and what happens to every request on its way to a handler and back.

pub mod auth;
mod call;
mod dispatch;
mod endpoint;
mod form;
mod forwarded;
mod headers;
mod input;
mod output;
mod refusal;

pub use call::Call;
pub use dispatch::{Dispatcher, Router};
pub use endpoint::{Anyone, Auth, Endpoint};
pub use form::{Form, Params};
pub use headers::CHALLENGES;
pub use input::{Cursor, Input, Json, JsonText, Limit};
pub use output::{Output, json_response, page};
