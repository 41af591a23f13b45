//! The stores that some runs start for Atoll. Each function also points Atoll's command at its store.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::{fs::MetadataExt, process::CommandExt};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::Result;
use crate::http::Host;
use crate::instance::database_url;
use crate::process::{Process, free_port};

const BUCKET: &str = "atoll";
const ACCESS_KEY: &str = "bench";
const SECRET_KEY: &str = "the-secret-key-of-a-benchmark";

pub async fn redis(dir: &Path, atoll: &mut Command) -> Result<Process> {
    let (mut server, port) = (Command::new("redis-server"), free_port()?.to_string());
    server.args(["--bind", "127.0.0.1", "--save", "", "--port", &port]);
    let mut process = Process::spawn(server, &dir.with_extension("redis.log"))?;
    let host = Host(format!("127.0.0.1:{port}"));
    process.wait_for(async || host.connect().await.is_ok()).await?;
    atoll.env("ATOLL_REDIS_URL", format!("redis://{}", host.0));
    Ok(process)
}

pub async fn seaweed(dir: &Path, atoll: &mut Command) -> Result<Process> {
    let (folder, s3, filer) = (dir.join("seaweed"), free_port()?, free_port()?);
    fs::create_dir_all(&folder)?;
    let credentials = json!([{ "accessKey": ACCESS_KEY, "secretKey": SECRET_KEY }]);
    let identity =
        json!({ "name": "atoll", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"] });
    fs::write(folder.join("s3.json"), json!({ "identities": [identity] }).to_string())?;
    let mut server = Command::new("weed");
    server.current_dir(&folder).env("TMPDIR", &folder).args(["server", "-dir=.", "-s3", "-s3.config=s3.json"]);
    server.args(["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"]);
    server.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
    server.args(["-master.telemetry=false", "-master.raftHashicorp", "-master.volumeSizeLimitMB=1024"]);
    server.args(["-volume.max=256", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0"]);
    for (part, port) in [("master", free_port()?), ("volume", free_port()?), ("filer", filer), ("s3", s3)] {
        server.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={}", free_port()?)]);
    }
    let mut process = Process::spawn(server, &dir.with_extension("seaweed.log"))?;
    let [s3, filer] = [s3, filer].map(|port| Host(format!("127.0.0.1:{port}")));
    // A folder is a bucket, and storing a file in it waits for the volumes.
    let mut probe = filer.bare("PUT", &format!("/buckets/{BUCKET}/ready"), "content-length: 5\r\n");
    probe.extend(b"ready");
    let is_stored = async || filer.fetch(&probe).await.is_ok_and(|response| response.status == 201);
    process.wait_for(async || s3.connect().await.is_ok() && is_stored().await).await?;
    atoll.env("ATOLL_S3_ENDPOINT", s3.url()).env("ATOLL_S3_BUCKET", BUCKET);
    atoll.env("ATOLL_S3_ACCESS_KEY_ID", ACCESS_KEY).env("ATOLL_S3_SECRET_ACCESS_KEY", SECRET_KEY);
    Ok(process)
}

/// The instance's own cluster as it was last started, but for `shared_buffers`. `atoll dev` puts that parameter on the
/// command line, where no file can override it.
pub async fn postgres(dir: &Path, shared_buffers_mb: u32, atoll: &mut Command) -> Result<Process> {
    let (home, data) = (File::open(dir.join("postgres"))?, dir.join("postgres/data"));
    let last_start = fs::read_to_string(data.join("postmaster.opts"))?;
    let mut words = last_start.trim_end().split(" \"").map(|word| word.trim_end_matches('"'));
    let mut server = Command::new(words.next().unwrap_or_default());
    // PostgreSQL's user may be unable to enter the folders above, so it is given a descriptor.
    let (owner, descriptor) = (home.metadata()?, home.as_raw_fd());
    let path = format!("/proc/self/fd/{descriptor}");
    server.args(["-D", &format!("{path}/data"), "-k", &path]).args(words.filter(|word| word.starts_with("--")));
    server.arg(format!("--shared_buffers={shared_buffers_mb}MB"));
    server.env_clear().env("TZ", "UTC").current_dir("/").uid(owner.uid()).gid(owner.gid());
    // SAFETY: the closure is one system call, which takes no pointer, on a descriptor that `home` keeps open.
    unsafe {
        server.pre_exec(move || {
            libc::fcntl(descriptor, libc::F_SETFD, 0);
            Ok(())
        });
    }
    let mut process = Process::spawn(server, &dir.with_extension("postgres.log"))?;
    let state = || fs::read_to_string(data.join("postmaster.pid")).unwrap_or_default();
    process.wait_for(async || state().trim_end().ends_with("ready")).await?;
    atoll.env("DATABASE_URL", database_url(dir)).env("ATOLL_BLOB_STORAGE", "disk");
    Ok(process)
}
