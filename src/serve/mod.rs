//! The server: its connections, endpoints, pages and workers, and its life from start to shutdown.

pub mod api;
pub mod http;
pub mod jobs;
pub mod web;
pub mod xrpc;

use anyhow::Result;
use http::listener;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use xrpc::{Dispatcher, Endpoint, Router};

use crate::{
    app::{App, Core},
    base::{metrics, runtime, trace},
    recovery::takeover,
    service::identity::relocation,
};

/// Every route that the server has.
pub fn endpoints() -> Vec<Endpoint> {
    api::endpoints().into_iter().chain(web::endpoints()).collect()
}

/// Calls `listening` once requests are being taken.
pub async fn run(app: &'static App, listening: impl FnOnce()) -> Result<()> {
    let settings = &app.config.server;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

    takeover::conclude(app.db, !app.config.operations.read_only).await?;
    let listeners = listener::bind(app.config, settings.thread_count())?;
    app.certificates.start().await?;
    relocation::check_public_url(app.identities).await?;
    trace::start(&app.config.traces)?;
    jobs::copies::refresh(app).await?;
    tokio::spawn(jobs::copies::follow(app));
    jobs::start(app);
    tokio::spawn(jobs::vitals::watch(app));
    if app.config.operations.metrics_enabled {
        tokio::spawn(jobs::sampler::sample_node(app));
    }
    let router = Router::new(endpoints());
    let (stop, stopped) = watch::channel(false);
    let (drained, mut all_drained) = watch::channel(());
    let driver = runtime::start_cores(settings.io_driver, listeners, move |index, listeners| {
        let (mut stopped, drained) = (stopped.clone(), drained.clone());
        async move {
            metrics::claim_counters();
            runtime::spawn(jobs::sampler::sample_core(index));
            let dispatcher = Dispatcher { core: Core::start(app, index), router };
            let stop = async move { drop(stopped.wait_for(|&stop| stop).await) };
            if let Err(error) = listener::serve(listeners, app.config, app.certificates, dispatcher, stop).await {
                tracing::error!(%error, "a core stopped serving");
            }
            // Requests on other cores may still need this one, which owns some of the repositories.
            drop(drained);
            std::future::pending().await
        }
    })?;
    tracing::info!(url = %settings.public_url, port = settings.port, https_port = app.config.tls.port, threads = settings.thread_count(), driver, "listening");
    listening();

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    app.begin_stopping();
    tokio::time::sleep(settings.shutdown_delay).await;
    app.firehose.close();
    stop.send_replace(true);
    drop(all_drained.changed().await);
    trace::flush().await;
    Ok(())
}
