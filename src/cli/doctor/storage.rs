use super::Diagnosis;
use crate::{
    app::App,
    base::{config::Config, db},
    store::{blob::ownership::Outside, space},
};

pub async fn blob_owner(app: &'static App) -> Diagnosis {
    let mut problems = Vec::new();
    for store in Outside::all(app.blobs) {
        let name = store.backend.as_str();
        match store.settle().await {
            Ok(standing) => problems
                .extend(standing.objection().map(|why| format!("Nothing is deleted from the {name} store: {why}."))),
            Err(error) => {
                let fix = "Let this user read, list and write the folder or bucket (s3:ListBucket included).";
                return Diagnosis::failed(format!("The owner of the {name} store is unknown: {error}"), fix);
            }
        }
    }
    if problems.is_empty() {
        return Diagnosis::ok("No blob store is another database's.");
    }
    let fix = "If no other database uses the store any more, run `atoll blobs adopt --yes`. Otherwise give this one \
               a folder or bucket of its own.";
    Diagnosis::warning(problems.join(" "), fix)
}

pub async fn data_disk(app: &App) -> Diagnosis {
    let fix = "Free some space on that disk, or enlarge it.";
    Diagnosis::of(space::probe(app.config).await, "The node's folders have room.", fix)
}

pub async fn database_disk(app: &App) -> Diagnosis {
    let fix = "Free some space on PostgreSQL's disk, or enlarge it. Never delete files from its folder.";
    Diagnosis::of(db::space::probe(app.db).await, "PostgreSQL could write a temporary file.", fix)
}

/// A rate limit of 0 lifts the limit, so people expect the same of a quota.
pub fn quotas(config: &Config) -> Diagnosis {
    let quotas = [
        ("ATOLL_REPO_MAX_ACCOUNT_BYTES", config.repos.max_bytes),
        ("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", config.repos.max_blocks),
        ("ATOLL_BLOB_MAX_ACCOUNT_BYTES", config.blobs.max_account_bytes),
        ("ATOLL_BLOB_MAX_ACCOUNT_COUNT", config.blobs.max_account_count),
    ];
    let zero = Vec::from_iter(quotas.into_iter().filter(|&(_, quota)| quota == 0).map(|(name, _)| name));
    if zero.is_empty() {
        return Diagnosis::ok("Accounts have room for records and blobs.");
    }
    let problem = "A quota of 0 does not mean unlimited: it lets accounts store nothing.";
    Diagnosis::warning(problem, format!("Unless that is meant, unset or raise {}.", zero.join(", ")))
}
