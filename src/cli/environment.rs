//! Where settings come from: the environment, then an environment file, then a development instance's own values.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Result, anyhow};

use super::path;
use crate::{
    app::App,
    base::{
        config::{Config, Mode, env_file, names},
        db::{key_check, migrations, production},
        log,
    },
    dev::{Cluster, Instance, Role},
};

#[derive(clap::Args)]
pub struct Sources {
    /// Act on the `atoll dev` instance in this folder, running or stopped.
    #[arg(long, global = true, value_name = "DIR", value_parser = path())]
    pub data_dir: Option<PathBuf>,
    /// Read settings from this file of NAME=value lines. The environment overrides it.
    #[arg(long, global = true, value_name = "FILE", value_parser = path())]
    pub env_file: Option<PathBuf>,
}

/// Settings before they are parsed, and the instance that they may refer to.
pub struct Environment {
    pub mode: Mode,
    pub variables: HashMap<String, String>,
    /// Dropping these stops the private database, and then frees the folder.
    _cluster: Option<Cluster>,
    _instance: Option<Instance>,
}

/// A configured process.
pub struct Node {
    pub app: &'static App,
    pub environment: Environment,
}

impl Sources {
    pub fn with_default_data_dir(mut self) -> Result<Self> {
        let home = || std::env::home_dir().map(|home| home.join(".local/share"));
        let default =
            || std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).or_else(home).map(|data| data.join("atoll"));
        self.data_dir = Some(self.data_dir.or_else(default).ok_or_else(|| anyhow!("name a folder with --data-dir"))?);
        Ok(self)
    }

    /// The environment, over the environment file.
    pub fn given(&self) -> Result<HashMap<String, String>> {
        Ok(self.given_with_warnings()?.0)
    }

    fn given_with_warnings(&self) -> Result<(HashMap<String, String>, Vec<String>)> {
        let mut given = HashMap::new();
        let mut warnings = Vec::new();
        if let Some(file) = &self.env_file {
            let entries = env_file::entries(file)?;
            warnings = names::file_warnings(file, &entries);
            given.extend(entries.into_iter().map(|entry| (entry.name, entry.value)));
        }
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().into_owned();
            warnings.extend(names::warning(&name));
            given.insert(name, value.to_string_lossy().into_owned());
        }
        Ok((given, warnings))
    }

    pub fn environment(&self, role: Role) -> Result<Environment> {
        let (given, warnings) = self.given_with_warnings()?;
        warnings.iter().for_each(|warning| eprintln!("atoll: warning: {warning}"));
        let Some(folder) = &self.data_dir else {
            return Ok(Environment { mode: Mode::Production, variables: given, _cluster: None, _instance: None });
        };
        let instance = Instance::open(folder, role)?;
        let cluster = (!given.contains_key("DATABASE_URL")).then(|| instance.postgres()).transpose()?;
        let database = cluster.iter().flat_map(Cluster::defaults);
        let variables = instance.defaults().into_iter().chain(database).chain(given).collect();
        Ok(Environment { mode: Mode::Dev, variables, _cluster: cluster, _instance: Some(instance) })
    }

    pub fn open(&self, role: Role) -> Result<Node> {
        self.environment(role)?.open()
    }
}

impl Environment {
    pub fn open(self) -> Result<Node> {
        let config = Config::load(self.mode, self.variables.clone())?;
        log::start(&config.operations);
        Ok(Node { app: App::new(config)?, environment: self })
    }
}

impl Node {
    /// Returns the names of the migrations that it applied.
    pub async fn migrate(&self) -> Result<Vec<&'static str>> {
        production::refuse_development(self.app.db, self.app.config).await?;
        migrations::migrate(self.app.db).await
    }

    /// Refuses a database with the wrong schema, one that was sealed under another key, or a production one under
    /// development defaults.
    pub async fn check(&self) -> Result<()> {
        production::refuse_development(self.app.db, self.app.config).await?;
        migrations::check(self.app.db).await?;
        key_check::verify(self.app.db, self.app.vault).await
    }

    /// Without this folder a process starts well, and fails at its first blob or export.
    pub fn check_spool(&self) -> Result<()> {
        let problem = "cannot write to ATOLL_DATA_DIRECTORY (or /var/tmp, if it is unset)";
        self.app.blobs.spool.file().map(drop).map_err(|error| anyhow!(error).context(problem))
    }
}
