//! What an operator does to accounts and their content, and the record of it.

pub mod bulk;
pub mod details;
pub mod history;
pub mod notice;
pub mod search;
pub mod subject;
