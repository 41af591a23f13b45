//! Two nodes with all that they depend on, and the ways in which it fails.

use std::{process::Command, thread::sleep, time::Duration};

use rand::{RngExt, rngs::StdRng};
use rustix::process::Signal;

use super::{disk::Disk, postgres::Postgres, trial::write_rate, writer::MARK};
use crate::{
    blobs::s3::S3,
    harness::{Link, Pds, Process, eventually, free_port},
};

/// Longer than a node waits for a statement, so that it gives up on a connection that is still open.
const LONG_STALL: Duration = Duration::from_secs(9);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillNode,
    FreezeNode,
    KillPostgres,
    FailOver,
    CutDatabase,
    StallDatabase,
    StallStandby,
    LoseReplyToWrite,
    LoseReplyToCommit,
    FailS3,
    FailRedis,
    FillDisk,
}

pub struct Stage {
    /// The first stores blobs on the disk, the second in S3.
    pub nodes: [Pds; 2],
    /// In a long run the first node is never killed, so that its memory can be watched, and stalls may be long.
    is_long: bool,
    s3: S3,
    redis: Option<(Link, Process)>,
    disk: Disk,
    pub postgres: Postgres,
}

impl Stage {
    /// Without Redis, rate limits are counted in PostgreSQL.
    pub fn start(with_redis: bool, is_long: bool) -> Self {
        let (postgres, s3, disk, redis) = (Postgres::start(), S3::start(), Disk::mount(), with_redis.then(redis));
        let mut first = s3
            .configure(Pds::on(&postgres.url(0)))
            .env("ATOLL_BLOB_STORAGE", "disk")
            .env("ATOLL_BLOB_DIRECTORY", disk.path.join("blobs").display())
            .env("ATOLL_FIREHOSE_BUFFER_BYTES", 2 << 20)
            .env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "")
            .env("ATOLL_RATE_LIMIT_BACKEND", if with_redis { "redis" } else { "postgres" });
        if let Some((link, _)) = &redis {
            first = first.env("ATOLL_REDIS_URL", format!("redis://127.0.0.1:{}", link.port));
        }
        let budgets = ["XRPC_RATE", "RECORD_WRITE_RATE", "BLOB_UPLOAD_RATE", "REPO_IMPORT_RATE", "ADMIN_RATE"];
        for budget in budgets.into_iter().chain(["WRITE_POINTS_HOURLY", "WRITE_POINTS_DAILY"]) {
            first = first.env(&format!("ATOLL_{budget}_LIMIT"), 100_000);
        }
        if write_rate() > 0 {
            // No budget by address goes this high. Points are still counted for each write.
            first = first.env("ATOLL_RECORD_WRITE_RATE_LIMIT", 0);
            for budget in ["HOURLY", "DAILY"] {
                first = first.env(&format!("ATOLL_WRITE_POINTS_{budget}_LIMIT"), 100_000_000);
            }
        }
        let first = first.start();
        let second = first.node().env("DATABASE_URL", postgres.url(1)).env("ATOLL_BLOB_STORAGE", "s3");
        // So small that its subscribers often fall back on the table.
        let second = second.env("ATOLL_FIREHOSE_BUFFER_BYTES", 16 << 10).start();
        Self { nodes: [first, second], is_long, s3, redis, disk, postgres }
    }

    pub fn faults(&self) -> Vec<Fault> {
        use Fault::*;
        let mut faults = vec![KillNode, FreezeNode, KillPostgres, FailOver, CutDatabase, StallDatabase, StallStandby];
        faults.extend([LoseReplyToWrite, LoseReplyToCommit, FailS3]);
        faults.extend(self.redis.is_some().then_some(FailRedis));
        faults.extend(self.disk.can_fill().then_some(FillDisk));
        faults
    }

    /// Returns once the fault has been mended.
    pub fn inflict(&mut self, fault: Fault, random: &mut StdRng) {
        let (node, brief) = (random.random_range(0..2), Duration::from_millis(random.random_range(200..900)));
        let stall = if self.is_long && random.random_ratio(1, 4) { LONG_STALL } else { brief };
        let (link, coin) = (self.postgres.link(node), random.random());
        match fault {
            Fault::KillNode => {
                let node = &mut self.nodes[if self.is_long { 1 } else { node }];
                node.kill();
                node.restart();
            }
            Fault::FreezeNode => {
                self.nodes[node].process().signal(Signal::STOP);
                sleep(stall);
                self.nodes[node].process().signal(Signal::CONT);
            }
            Fault::KillPostgres => self.postgres.crash(),
            Fault::FailOver => {
                self.postgres.fail_over();
                let announced =
                    "firehose WHERE lineage = current_lineage() AND NOT EXISTS (SELECT FROM owed_announcements)";
                let sql = self.postgres.sql();
                eventually("the repositories to be announced", || sql.count(announced) == 1);
            }
            Fault::CutDatabase => interrupt(link, Link::cut, brief),
            Fault::StallDatabase => {
                link.stall();
                sleep(stall);
                if coin {
                    link.cut();
                }
                link.restore();
            }
            // Commits pile up between the primary's flush and the standby's, and there they lose their clients.
            Fault::StallStandby => {
                self.postgres.replication().stall();
                sleep(stall);
                interrupt(link, Link::cut, Duration::ZERO);
                sleep(brief);
                self.postgres.replication().restore();
                self.postgres.wait_for_standby();
            }
            Fault::LoseReplyToWrite => (0..5).for_each(|_| lose_reply(link, MARK)),
            Fault::LoseReplyToCommit => lose_reply(self.postgres.link(0), "COMMIT"),
            Fault::FailS3 => {
                self.s3.fail(Some("/blobs/"));
                sleep(brief);
                self.s3.fail(None);
                interrupt(&self.s3.link, if coin { Link::cut } else { Link::stall }, brief);
            }
            Fault::FailRedis => {
                interrupt(&self.redis.as_ref().unwrap().0, if coin { Link::cut } else { Link::stall }, brief * 2);
            }
            Fault::FillDisk => self.disk.while_full(|| sleep(brief * 2)),
        }
    }
}

fn interrupt(link: &Link, how: fn(&Link), time: Duration) {
    how(link);
    sleep(time);
    link.restore();
}

fn lose_reply(link: &Link, request: &str) {
    link.lose_reply_to(request);
    eventually(format!("a statement with {request}"), || link.has_lost_reply());
}

fn redis() -> (Link, Process) {
    let (port, mut command) = (free_port(), Command::new("redis-server"));
    command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    let mut server = Process::spawn(command);
    server.wait_for_port(port);
    (Link::to_port(port), server)
}
