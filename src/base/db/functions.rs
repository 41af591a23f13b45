//! The SQL functions and types of one release.
//!
//! A set lives in a schema of its own, named by the hash of its text, and a session picks its set by `search_path`.
//! So a function is changed by editing its file, and two releases can run side by side on the same tables.
//!
//! A trigger is the exception. It fires for whoever writes its table, so there is only one, and it is kept with the
//! tables. The newest release supplies it, and it must suit the older ones that still run.

use data_encoding::HEXLOWER;
use protocol::crypto;

pub struct Functions {
    pub(super) files: Vec<&'static str>,
    pub(super) triggers: Vec<&'static str>,
    /// The start of the schema's name. The name of the tables' schema follows, as two hosts may share a database.
    pub(super) prefix: String,
}

impl Functions {
    /// Takes each module's list of files. They are installed in this order.
    pub fn new(files: &[&[&'static str]], triggers: &[&[&'static str]]) -> Self {
        let files = files.concat();
        let triggers = triggers.concat();
        let hash = crypto::sha256((files.concat() + &triggers.concat()).as_bytes());
        Self { files, triggers, prefix: format!("atoll_{}_", HEXLOWER.encode(&hash[..6])) }
    }

    /// The statement with which a session picks this set, even before it is installed. The set goes last, so that
    /// the operator's `search_path` still decides where the tables are.
    pub fn choose(&self) -> String {
        let schema = format!("quote_ident(('{}' || current_schema())::name)", self.prefix);
        format!("SELECT set_config('search_path', concat_ws(', ', current_setting('search_path'), {schema}), false);")
    }
}
