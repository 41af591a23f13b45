//! The formats of PostgreSQL's own programs.

pub mod dump;
pub mod password_file;
pub mod url;
