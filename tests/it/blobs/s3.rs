//! S3 servers on loopback that check signatures: `s3s-fs` in this process, or SeaweedFS.

use std::{fs, path::PathBuf, process::Command, sync::Arc};

use aws_sdk_s3::{
    config::{Credentials, Region},
    types::{BucketVersioningStatus, VersioningConfiguration},
};
use http::{Request, Response};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use s3s::{auth::SimpleAuth, service::S3ServiceBuilder};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::watch, task::AbortHandle};

use crate::harness::{Builder, Client, Link, Process, RUNTIME, eventually, free_port, json, scratch};

const BUCKET: &str = "atoll";
const ACCESS_KEY: &str = "test-access-key";
pub const SECRET_KEY: &str = "test-secret-key-0123456789";

/// Faults name requests by words of their first line, and apply to `s3s-fs` only. They spare the owner's mark.
#[derive(Default)]
struct Faults {
    requests: Mutex<Vec<String>>,
    failing: Mutex<Option<&'static str>>,
    delayed: watch::Sender<Option<&'static str>>,
}

pub struct S3 {
    /// Between Atoll and the store.
    pub link: Link,
    faults: Arc<Faults>,
    task: Option<AbortHandle>,
    _process: Option<Process>,
    folder: TempDir,
}

impl S3 {
    pub fn start() -> Self {
        let (folder, faults) = (scratch(), Arc::<Faults>::default());
        fs::create_dir_all(folder.path().join(BUCKET).join("blobs")).unwrap();
        let mut store = S3ServiceBuilder::new(s3s_fs::FileSystem::new(folder.path()).unwrap());
        store.set_auth(SimpleAuth::from_single(ACCESS_KEY, SECRET_KEY));
        let (store, shared) = (store.build(), faults.clone());
        let service = service_fn(move |request: Request<Incoming>| {
            let (store, faults, line) =
                (store.clone(), shared.clone(), format!("{} {}", request.method(), request.uri()));
            async move {
                if line.contains("owner.json") {
                    return Service::call(&store, request).await;
                }
                let names = |words: &Option<&str>| words.is_some_and(|words| line.contains(words));
                faults.requests.lock().push(line.clone());
                faults.delayed.subscribe().wait_for(|words| !names(words)).await.map(drop).unwrap();
                if names(&faults.failing.lock()) {
                    // Closing on an unread body would reset the connection, and the client might miss the answer.
                    drop(http_body_util::BodyExt::collect(request.into_body()).await);
                    return Ok(Response::builder().status(500).body(s3s::Body::empty()).unwrap());
                }
                Service::call(&store, request).await
            }
        });
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let link = Link::to_port(listener.local_addr().unwrap().port());
        let task = RUNTIME.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()));
            }
        });
        Self { link, faults, task: Some(task.abort_handle()), _process: None, folder }
    }

    /// Needs `weed` on the path.
    pub fn seaweed() -> Self {
        let (folder, port, filer) = (scratch(), free_port(), free_port());
        let credentials = json!([{ "accessKey": ACCESS_KEY, "secretKey": SECRET_KEY }]);
        let identity =
            json!({ "name": "atoll", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"] });
        fs::write(folder.path().join("s3.json"), json!({ "identities": [identity] }).to_string()).unwrap();
        let mut command = Command::new("weed");
        command.current_dir(&folder).env("TMPDIR", folder.path());
        command.args([
            "server",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ]);
        command.args(["-dir=.", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.raftHashicorp"]);
        command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        command.args(["-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"]);
        for (part, port) in [("master", free_port()), ("volume", free_port()), ("filer", filer), ("s3", port)] {
            command.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={}", free_port())]);
        }
        let mut process = Process::spawn(command);
        process.wait_for_port(port);
        // A folder is a bucket, and storing a file in it waits for the volumes.
        let ready =
            Client::new(&format!("http://127.0.0.1:{filer}")).request("PUT", &format!("/buckets/{BUCKET}/ready"));
        let ready = ready.body("text/plain", "ready");
        process.wait_until(|| ready.try_send().is_ok_and(|response| response.status == 201));
        Self { link: Link::to_port(port), faults: Arc::default(), task: None, _process: Some(process), folder }
    }

    pub fn configure(&self, builder: Builder) -> Builder {
        builder
            .env("ATOLL_S3_ENDPOINT", format!("http://127.0.0.1:{}", self.link.port))
            .env("ATOLL_S3_BUCKET", BUCKET)
            .env("ATOLL_S3_ACCESS_KEY_ID", ACCESS_KEY)
            .env("ATOLL_S3_SECRET_ACCESS_KEY", SECRET_KEY)
    }

    pub fn keeps_backups(&self, builder: Builder) -> Builder {
        builder
            .env("ATOLL_BACKUP_DESTINATION", format!("s3://{BUCKET}/hosts/ours"))
            .env("ATOLL_BACKUP_S3_ENDPOINT", format!("http://127.0.0.1:{}", self.link.port))
            .env("ATOLL_BACKUP_S3_ACCESS_KEY_ID", ACCESS_KEY)
            .env("ATOLL_BACKUP_S3_SECRET_ACCESS_KEY", SECRET_KEY)
    }

    /// Where `s3s-fs` has the files of those backups.
    pub fn backup_folder(&self) -> PathBuf {
        self.folder.path().join(BUCKET).join("hosts/ours")
    }

    pub fn keep_versions(&self) {
        let on = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build();
        RUNTIME
            .block_on(self.client().put_bucket_versioning().bucket(BUCKET).versioning_configuration(on).send())
            .unwrap();
    }

    /// How many versions and delete markers `blobs/<name>` has.
    pub fn versions(&self, name: &str) -> usize {
        let request = self.client().list_object_versions().bucket(BUCKET).prefix(format!("blobs/{name}"));
        let listing = RUNTIME.block_on(request.send()).unwrap();
        listing.versions().len() + listing.delete_markers().len()
    }

    fn client(&self) -> aws_sdk_s3::Client {
        let config = aws_sdk_s3::Config::builder()
            .endpoint_url(format!("http://127.0.0.1:{}", self.link.port))
            .region(Region::new("us-east-1"))
            .credentials_provider(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "test"))
            .http_client(aws_smithy_http_client::Builder::new().build_http());
        aws_sdk_s3::Client::from_conf(config.force_path_style(true).build())
    }

    /// The file behind `blobs/<name>`.
    pub fn object(&self, name: &str) -> PathBuf {
        self.folder.path().join(BUCKET).join("blobs").join(name)
    }

    pub fn fail(&self, words: Option<&'static str>) {
        *self.faults.failing.lock() = words;
    }

    /// Keeps such requests waiting until it is called with `None`.
    pub fn delay(&self, words: Option<&'static str>) {
        self.faults.delayed.send_replace(words);
    }

    pub fn seen(&self, words: &str) -> usize {
        self.faults.requests.lock().iter().filter(|line| line.contains(words)).count()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str, count: usize) {
        eventually(format!("{words} to reach S3"), || self.seen(words) >= count);
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.task.iter().for_each(AbortHandle::abort);
    }
}
