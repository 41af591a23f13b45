//! Installing a set of SQL functions, checking that it is whole, and dropping the sets that nobody can use.

use anyhow::{Result, anyhow};
use tokio_postgres::error::SqlState;

use super::{
    Conn,
    functions::Functions,
    migrations::{History, LATEST},
};

impl Functions {
    pub(super) async fn check(&self, conn: &Conn) -> Result<()> {
        match self.first_missing(conn).await? {
            None => Ok(()),
            Some(missing) => Err(anyhow!("the database lacks this release's SQL {missing}: run `atoll migrate`")),
        }
    }

    /// Installs the set unless it is whole, and drops the sets of releases that `history` has shut out.
    ///
    /// An idle set is kept: its node may be restarting, or reading from a standby, where this server cannot see it.
    pub(super) async fn install(&self, tx: &Conn, history: &History) -> Result<()> {
        let sql = "SELECT quote_ident(($1 || current_schema())::name)";
        let schema: String = tx.query_one(sql, &[&self.prefix]).await?.get(0);
        if self.first_missing(tx).await?.is_some() {
            self.create(tx, &schema).await?;
            if history.version == LATEST || self.first_missing(tx).await?.is_some() {
                run(tx, &self.triggers).await?;
            }
        }
        for set in installed(tx).await? {
            if set.schema == schema {
                if set.version.is_none_or(|version| version < LATEST) {
                    tx.batch(&format!("COMMENT ON SCHEMA {schema} IS '{COMMENT}{LATEST}'")).await?;
                }
            } else if set.version.is_some_and(|version| version < history.needed) {
                set.remove(tx).await?;
            }
        }
        Ok(())
    }

    /// Drops the set of every release, for when the tables go too.
    pub async fn drop_all(tx: &Conn) -> Result<()> {
        for set in installed(tx).await? {
            set.remove(tx).await?;
        }
        Ok(())
    }

    async fn create(&self, tx: &Conn, schema: &str) -> Result<()> {
        // A node may connect as another role than the one that migrates. The functions run with their caller's rights.
        let sql = format!(
            "DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}; GRANT USAGE ON SCHEMA {schema} TO PUBLIC;"
        );
        tx.batch(&sql).await.map_err(|error| match error.sql_state() {
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => anyhow!(error).context(format!(
                "cannot create the schema {schema} for Atoll's SQL functions: this role must own the database, or be \
                 given CREATE on it"
            )),
            _ => error.into(),
        })?;
        let first = "SELECT set_config('search_path', $1 || ', ' || current_setting('search_path'), false)";
        tx.execute(first, &[&schema]).await?;
        run(tx, &self.files).await?;
        Ok(tx.batch("RESET search_path").await?)
    }

    /// Describes something that a file creates and the database does not have, as in `function own_blob`.
    async fn first_missing(&self, conn: &Conn) -> Result<Option<String>> {
        let sql = "WITH own AS (SELECT oid FROM pg_namespace WHERE nspname = ($1 || current_schema())::name)
                   SELECT 'function ' || proname FROM pg_proc WHERE pronamespace = (TABLE own)
                   UNION ALL SELECT 'type ' || typname FROM pg_type WHERE typnamespace = (TABLE own)
                   UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger WHERE pg_table_is_visible(tgrelid)";
        let present: Vec<String> = conn.query(sql, &[&self.prefix]).await?.iter().map(|row| row.get(0)).collect();
        // A trigger cannot outlive its function, so that needs no check of its own.
        let triggers = self.triggers.iter().flat_map(|file| created(file)).filter(|what| what.starts_with("trigger "));
        Ok(self.files.iter().flat_map(|file| created(file)).chain(triggers).find(|what| !present.contains(what)))
    }
}

/// A set's schema carries this comment, followed by the highest schema version that a release of that set knows.
const COMMENT: &str = "SQL functions of Atoll, for schema version ";

struct InstalledSet {
    /// Quoted, where it needs to be.
    schema: String,
    /// `None` if the comment has been lost.
    version: Option<i32>,
}

impl InstalledSet {
    async fn remove(&self, tx: &Conn) -> Result<()> {
        Ok(tx.batch(&format!("DROP SCHEMA {} CASCADE", self.schema)).await?)
    }
}

/// The sets that work on this host's tables.
async fn installed(conn: &Conn) -> Result<Vec<InstalledSet>> {
    let sql = "SELECT quote_ident(nspname) AS schema, obj_description(oid, 'pg_namespace') AS comment FROM pg_namespace
               WHERE nspname = (substring(nspname FROM '^atoll_[0-9a-f]{12}_') || current_schema())::name";
    let version = |comment: &str| comment.strip_prefix(COMMENT)?.parse().ok();
    let rows = conn.query(sql, &[]).await?;
    let set = |row: &super::Row| InstalledSet {
        schema: row.get("schema"),
        version: row.get::<_, Option<&str>>("comment").and_then(version),
    };
    Ok(rows.iter().map(set).collect())
}

async fn run(tx: &Conn, files: &[&str]) -> Result<()> {
    for file in files {
        tx.batch(file).await.map_err(|error| {
            let what = created(file).next().unwrap_or_default();
            anyhow!(error).context(format!("cannot install the SQL {what}"))
        })?;
    }
    Ok(())
}

/// The kind and the name of each thing that a file creates. Their statements start at the left margin.
fn created(file: &str) -> impl Iterator<Item = String> {
    file.lines().filter_map(|line| {
        let rest = line.strip_prefix("CREATE ")?;
        let mut words = rest.trim_start_matches("OR REPLACE ").split([' ', '(']);
        Some(format!("{} {}", words.next()?.to_lowercase(), words.next()?))
    })
}
