//! The operator's program that puts a challenge's TXT record at their DNS provider.

use std::{path::Path, process::Stdio, time::Duration};

use tokio::{
    process::Command,
    time::{sleep, timeout},
};

use super::failure::Failure;
use crate::base::{config::names, outbound::Outbound};

const RUN_MAX: Duration = Duration::from_secs(120);
const SPREAD_MAX: Duration = Duration::from_secs(120);
const COMPLAINT_MAX: usize = 500;

#[derive(Clone)]
pub struct Record {
    pub program: &'static Path,
    pub name: String,
    pub value: String,
}

impl Record {
    /// Waits until the record shows. If it never does here, the authority may see it all the same.
    pub async fn add(&self, outbound: &Outbound) -> Result<(), Failure> {
        self.run("present").await.map_err(Failure::Hook)?;
        let shows = async {
            loop {
                match outbound.txt(&self.name).await {
                    Ok(values) if values.contains(&self.value) => return,
                    Err(error) if !error.is_transient() => return,
                    _ => sleep(Duration::from_secs(2)).await,
                }
            }
        };
        drop(timeout(SPREAD_MAX, shows).await);
        Ok(())
    }

    pub async fn remove(self) {
        if let Err(error) = self.run("cleanup").await {
            tracing::warn!(record = self.name, error, "ATOLL_ACME_DNS_HOOK did not remove a record");
        }
    }

    async fn run(&self, verb: &str) -> Result<(), String> {
        let mut command = Command::new(self.program);
        command.args([verb, &format!("{}.", self.name), &self.value]).stdin(Stdio::null()).kill_on_drop(true);
        // It gets the provider's token from the environment, but none of the server's secrets.
        for (variable, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(names::is_setting)) {
            command.env_remove(variable);
        }
        let output = timeout(RUN_MAX, command.output()).await.map_err(|_| "it did not end in time")?;
        let output = output.map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        if output.status.success() {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&output.stderr[output.stderr.len().saturating_sub(COMPLAINT_MAX)..]);
        Err(format!("{}: {}", output.status, complaint.trim()))
    }
}
