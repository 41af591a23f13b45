//! Ends a request to S3 that has stopped moving, however long it has taken so far. The SDK then tries it again.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use aws_sdk_s3::{error::BoxError, primitives::SdkBody};
use aws_smithy_runtime_api::client::{
    http::{HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn},
    orchestrator::HttpRequest,
    result::ConnectorError,
};
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::sync::watch;

/// For a pause in a transfer, and for one attempt at any other request.
pub(super) const STALL_MAX: Duration = Duration::from_secs(20);
/// Linux buffers up to this much of what a socket sends, and its way out cannot be watched from here.
const BUFFERED_MAX_BYTES: u64 = 4 << 20;
/// The time allowed for those bytes assumes this speed.
const BYTES_PER_SECOND_MIN: u64 = 128 << 10;

pub(super) fn watched(http: SharedHttpClient) -> SharedHttpClient {
    http_client_fn(move |settings, parts| SharedHttpConnector::new(Watched(http.http_connector(settings, parts))))
}

#[derive(Debug)]
struct Watched(SharedHttpConnector);

impl HttpConnector for Watched {
    fn call(&self, mut request: HttpRequest) -> HttpConnectorFuture {
        let (sent, progress) = watch::channel(0);
        *request.body_mut() = SdkBody::from_body_1_x(Counted { body: request.take_body(), sent });
        let response = self.0.call(request);
        HttpConnectorFuture::new(async move {
            tokio::select! {
                response = response => response,
                () = stalled(progress) => Err(ConnectorError::timeout("the request has stopped moving".into())),
            }
        })
    }
}

async fn stalled(mut progress: watch::Receiver<u64>) {
    loop {
        let buffered = BUFFERED_MAX_BYTES.min(*progress.borrow_and_update());
        tokio::select! {
            Ok(()) = progress.changed() => {}
            () = tokio::time::sleep(STALL_MAX + Duration::from_secs(buffered / BYTES_PER_SECOND_MIN)) => return,
        }
    }
}

/// A body that tells how many of its bytes the connection has taken.
struct Counted {
    body: SdkBody,
    sent: watch::Sender<u64>,
}

impl Body for Counted {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        if let Some(bytes) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            self.sent.send_modify(|sent| *sent += bytes.len() as u64);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        Body::is_end_stream(&self.body)
    }

    fn size_hint(&self) -> SizeHint {
        Body::size_hint(&self.body)
    }
}
