//! The pages for browsers: signing in, consent, and looking after an account.

mod account;
mod assets;
mod authorize;
mod home;
mod page;
mod paths;
mod sign_in;
mod sign_up;
mod visit;
mod wording;

use bytes::Bytes;
use page::error_page;
use visit::Visit;

use crate::{
    base::{error::Result, ratelimit::Bucket},
    serve::{
        http::{RequestBody, Response},
        xrpc::{Anyone, Call, Endpoint, Form, Input},
    },
};

/// A passkey's answer is the largest form.
const BODY_MAX: u64 = 48 * 1024;

pub fn endpoints() -> Vec<Endpoint> {
    let areas = [
        home::endpoints(),
        assets::endpoints(),
        sign_in::endpoints(),
        sign_up::endpoints(),
        authorize::endpoints(),
        account::endpoints(),
    ];
    areas.into_iter().flatten().collect()
}

trait Handler: AsyncFn(&Visit<'_>) -> Result<Response> + Sync + 'static {}
impl<F: AsyncFn(&Visit<'_>) -> Result<Response> + Sync + 'static> Handler for F {}

fn get(path: &'static str, handler: impl Handler) -> Endpoint {
    Endpoint::get(path, Anyone, async move |call: &Call, (): (), (): ()| {
        serve(call, Bucket::AccountBrowser, None, &handler).await
    })
}

/// A form. Its handler runs only if the form came from one of these pages, in this browser.
fn post(path: &'static str, bucket: Bucket, handler: impl Handler) -> Endpoint {
    let endpoint = Endpoint::post(path, Anyone, async move |call: &Call, (): (), body: RequestBody| {
        serve(call, bucket, Some(body), &handler).await
    });
    endpoint.body_max(BODY_MAX)
}

/// The budget is charged here and not by the endpoint's row, so that a refusal is a page too.
async fn serve(call: &Call, bucket: Bucket, body: Option<RequestBody>, handler: &impl Handler) -> Result<Response> {
    let answer = async {
        call.meter.admit(None, Some(bucket)).await?;
        let form = match body {
            Some(body) => Some(Form::parse(&Bytes::read(call, body).await?)),
            None => None,
        };
        handler(&Visit::begin(call, form).await?).await
    };
    answer.await.or_else(|error| error_page(call, &error))
}
