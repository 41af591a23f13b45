use std::{path::PathBuf, time::Duration};

settings! {
    /// Lexicons
    pub struct LexiconSettings {
        /// A folder of lexicon `.json` files, read at start-up. They add to the bundled record types.
        directory: Option<PathBuf> = "ATOLL_LEXICON_DIRECTORY";
        /// The bundled lexicons that files in that folder replace, such as `app.bsky.embed.images`.
        overrides: Vec<String> = "ATOLL_LEXICON_OVERRIDES";
        /// Also checks records of other types, against the lexicons that their authors publish.
        network: bool = "ATOLL_NETWORK_LEXICONS", default "false";
        /// How long a published lexicon or permission set is used before it is fetched again.
        cache_ttl: Duration = "ATOLL_LEXICON_CACHE_TTL_SECONDS", default "300", in 1..=86_400;
    }
}
