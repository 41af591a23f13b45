//! What an operator does to accounts and their content, and the record of it.

pub mod history;
pub mod notice;
pub mod subject;
