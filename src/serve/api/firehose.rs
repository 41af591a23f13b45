//! `com.atproto.sync.subscribeRepos`.

use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::{
    base::{error::Result, log, runtime},
    serve::{
        http::{
            Response,
            websocket::{CloseCode, Ended, Handshake, WebSocket},
        },
        xrpc::{Anyone, Call, Endpoint, Params},
    },
    service::relay,
    store::firehose::{Subscription, frame},
};

const PING_EVERY: Duration = Duration::from_secs(15);
/// A subscriber is too slow when it is this far behind and has also taken nothing for the client timeout.
const BEHIND_MAX: i64 = 10_000;

pub fn endpoints() -> Vec<Endpoint> {
    vec![Endpoint::query("com.atproto.sync.subscribeRepos", Anyone, subscribe_repos)]
}

#[derive(Deserialize)]
struct Subscribe {
    cursor: Option<i64>,
}

async fn subscribe_repos(call: &Call, (): (), Params(input): Params<Subscribe>) -> Result<Response> {
    let handshake = Handshake::parse(&call.head)?;
    // Some consumers store -1 until they have seen an event.
    let cursor = input.cursor.map(|cursor| cursor.max(0));
    if let Some(cursor) = cursor {
        Box::pin(relay::lost::ask_before_serving(call.app.relaying, cursor)).await?;
    }
    let subscription =
        Subscription::open(call.app.firehose, cursor, call.meter.network(), call.meter.is_exempt()).await?;
    let stall_max = call.app.config.server.client_timeout;
    Ok(handshake.accept(&call.peer, async move |mut socket| {
        let code = match subscription {
            Some(subscription) => stream(&mut socket, subscription, stall_max).await,
            None => refuse(&mut socket, "FutureCursor", "Cursor in the future."),
        };
        // After an error, time for a stalled reader to come back and learn why.
        let patience = if code == CloseCode::Policy { stall_max.max(PING_EVERY) } else { Duration::from_secs(1) };
        socket.close(code, patience).await;
    }))
}

fn refuse(socket: &mut WebSocket, name: &str, message: &str) -> CloseCode {
    socket.queue(frame::error(name, message));
    CloseCode::Policy
}

async fn stream(socket: &mut WebSocket, mut subscription: Subscription, stall_max: Duration) -> CloseCode {
    let mut ticks = runtime::interval(Duration::from_secs(1));
    ticks.set_missed_tick_behavior(runtime::MissedTickBehavior::Delay);
    let (mut moved_at, mut pinged_at) = (Instant::now(), Instant::now());
    let (mut messages, mut unacknowledged) = (Vec::new(), 0);
    loop {
        tokio::select! {
            biased;
            sent = socket.progress() => match sent {
                Ok(()) => moved_at = Instant::now(),
                Err(Ended(code)) => return code,
            },
            more = subscription.next(&mut messages), if !socket.has_queued() => match more {
                Ok(true) => messages.drain(..).for_each(|frames| socket.queue(frames)),
                Ok(false) => return CloseCode::Away,
                Err(error) => {
                    log::sparingly("replay", &error);
                    return CloseCode::Again;
                }
            },
            // A tick would cancel a page that is being read, so it waits for the subscriber to be level or stalled.
            _ = ticks.tick(), if socket.has_queued() || subscription.lag() <= 0 => {
                if subscription.is_closing() {
                    return CloseCode::Away;
                }
                if socket.has_queued() {
                    if subscription.is_recalled() {
                        tracing::info!(lag = subscription.lag(), "closed a slow subscriber to free its frames");
                        return CloseCode::Again;
                    }
                    let before = std::mem::replace(&mut unacknowledged, socket.unacknowledged_bytes());
                    if unacknowledged < before {
                        moved_at = Instant::now();
                    }
                    if moved_at.elapsed() >= stall_max && subscription.lag() >= BEHIND_MAX {
                        tracing::info!(lag = subscription.lag(), "dropped a subscriber that is too slow");
                        return refuse(socket, "ConsumerTooSlow", "Stream consumer too slow");
                    }
                } else if pinged_at.elapsed() >= PING_EVERY {
                    socket.ping();
                    pinged_at = Instant::now();
                }
            }
        }
    }
}
