use std::path::PathBuf;

settings! {
    /// Lexicons
    pub struct Lexicons {
        /// A folder of lexicon `.json` files, read at start-up. They add to the bundled record types, or replace them.
        directory: Option<PathBuf> = "ATOLL_LEXICON_DIRECTORY";
    }
}
