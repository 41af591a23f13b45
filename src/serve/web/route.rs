//! The two kinds of endpoint, a page and a form, and what happens around their handlers.

use bytes::Bytes;
use http::Method;

use super::{
    Visit,
    browser::Browser,
    next::{FormResult, Next, Problem},
    page::{error_page, redirect},
    replay::{self, Submission},
};
use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::{RequestBody, Response},
        xrpc::{Anyone, Call, Endpoint, Form, Input},
    },
};

/// A passkey's answer is the largest form.
const BODY_MAX: u64 = 48 * 1024;

/// A page. It changes nothing, and shows the result of the form that led to it.
pub fn get(path: &'static str, handler: impl AsyncFn(&Visit<'_>) -> Result<Response> + Sync + 'static) -> Endpoint {
    get_under(Bucket::AccountBrowser, path, handler)
}

/// As [`get`], for a way out that must stay open when the budget for pages is spent.
pub fn get_under(
    bucket: Bucket,
    path: &'static str,
    handler: impl AsyncFn(&Visit<'_>) -> Result<Response> + Sync + 'static,
) -> Endpoint {
    Endpoint::get(path, Anyone, async move |call: &Call, (): (), (): ()| {
        let answer = async {
            // Cookies and passkeys belong to one name.
            if let Some(target) = call.former_origin().and(call.head.uri.path_and_query()) {
                return redirect(&format!("{}{target}", call.app.config.server.public_url));
            }
            let over_budget = charge(call, bucket).await?;
            let browser = Browser::of(call)?;
            let arrival = match (replay::arrival(&browser).await?, over_budget) {
                (None, Some(refusal)) => return Err(refusal),
                (arrival, _) => arrival.unwrap_or_default(),
            };
            handler(&Visit::begin(browser, path, Form::default(), arrival).await?).await
        };
        answer.await.or_else(|error| error_page(call, &error))
    })
}

/// A form on the page at `home`, to which a refusal leads back with what was typed.
///
/// Its handler runs only if the form came from one of these pages in this browser, and only once.
pub fn post(
    path: &'static str,
    home: &'static str,
    bucket: Bucket,
    handler: impl AsyncFn(&Visit<'_>) -> FormResult + Sync + 'static,
) -> Endpoint {
    let endpoint = Endpoint::post(path, Anyone, async move |call: &Call, (): (), body: RequestBody| {
        submit(call, home, bucket, body, &handler).await.or_else(|error| error_page(call, &error))
    });
    endpoint.body_max(BODY_MAX)
}

async fn submit(
    call: &Call,
    home: &'static str,
    bucket: Bucket,
    body: RequestBody,
    handler: &impl AsyncFn(&Visit<'_>) -> FormResult,
) -> Result<Response> {
    let mut over_budget = charge(call, Bucket::AccountBrowser).await?;
    if over_budget.is_none() && bucket != Bucket::AccountBrowser {
        over_budget = call.meter.admit(None, Some(bucket)).await.err();
    }
    let body = Bytes::read(call, body).await?;
    let form = Form::parse(&body);
    let browser = Browser::of(call)?;
    browser.require_own(&form)?;
    let submission = Submission::new(&browser, home, &body);
    if let Some(location) = submission.repeat().await? {
        if over_budget.is_none() {
            call.meter.refund_own().await;
        }
        return redirect(&location);
    }

    let back = Next::back(call, home).with_typed(&body);
    let work = async {
        if let Some(refusal) = over_budget {
            return Err(Problem::from(refusal));
        }
        if !form.get("ask").is_empty() {
            return Ok(back.clone().asking(call));
        }
        handler(&Visit::begin(browser.clone(), home, form, back.clone()).await?).await
    };
    let next = work.await.unwrap_or_else(|problem| back.refuse(call, problem));
    redirect(&submission.finish(next).await?)
}

/// Gives the refusal if the budget is spent. The form is then drawn again with the wait, at the cost of the general
/// budget, and only the end of that one is an error.
async fn charge(call: &Call, bucket: Bucket) -> Result<Option<Error>> {
    let refusal = call.meter.charge_address(bucket).await.err();
    if refusal.is_some() {
        call.meter.charge_address(Bucket::Xrpc).await?;
    }
    Ok(refusal)
}

/// Answers a browser that opens what is no page. A form's address, or a slash too many, leads to the nearest page.
pub fn wrong_addresses(known: &[Endpoint]) -> Endpoint {
    let paths = |method: Method| -> Vec<_> {
        known.iter().filter(|endpoint| *endpoint.method() == method).map(Endpoint::name).collect()
    };
    let pages = paths(Method::GET);
    let forms = paths(Method::POST);
    Endpoint::get("*", Anyone, async move |call: &Call, (): (), (): ()| {
        let path = call.head.uri.path().trim_end_matches('/');
        let leads_to = |page: &&&'static str| match path.strip_prefix(**page) {
            Some(rest) => rest.is_empty() || (rest.starts_with('/') && forms.contains(&path)),
            None => false,
        };
        match pages.iter().filter(leads_to).max_by_key(|page| page.len()) {
            Some(page) => redirect(&Next::back(call, page).location),
            None => error_page(call, &Kind::NoSuchPage.because("There is no page at this address.")),
        }
    })
}
