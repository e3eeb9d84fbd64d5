//! A solution to exercise 3. Try the exercise before you read it.

use std::env;
use std::time::Duration;

use lastcall::client::{Client, ClientLimits, RequestBuilder};
use lastcall::logging::Logger;
use lastcall::{AbortSignal, Config, Exit, Handler, HttpError, Lifecycle, Loop};
use lastcall::{Next, Request, Responder, Router};

/// Fires when the request's time is up, or its client has left.
struct Deadline(AbortSignal);

/// The middleware. It runs once for each request, before the route's handler.
fn deadline(
    limit: Duration,
    lp: &mut Loop,
    req: &Request,
    res: Responder,
    next: &Next,
) -> Result<(), HttpError> {
    let time_is_up = AbortSignal::timeout(lp, limit);
    req.extensions().insert(Deadline(AbortSignal::any(lp, [&time_is_up, &res.signal()])));
    next.call(lp, req, res)
}

/// Prepares a call to the other service on behalf of `req`. Every call is made here.
fn call_for(req: &Request, client: &Client, url: &str) -> Result<RequestBuilder, HttpError> {
    Ok(client.get(url).signal(&req.extensions().require::<Deadline>()?.0))
}

// The rest is as in the starter.

/// `/price` makes one call. `/quote` makes two, one after the other.
fn routes(client: Client, service: &str) -> Router {
    let (price, stock) = (format!("{service}/price"), format!("{service}/stock"));
    let (price_client, price_url) = (client.clone(), price.clone());
    Router::new()
        .get("/price", move |lp, req, res| {
            relay(lp, call_for(req, &price_client, &price_url)?, res);
            Ok(())
        })
        .get("/quote", move |lp, req, res| {
            let first = call_for(req, &client, &stock)?;
            let (req, client, price) = (req.to_owned(), client.clone(), price.clone());
            let then = res.and_then(move |lp, _in_stock, res| {
                relay(lp, call_for(&req, &client, &price)?, res);
                Ok(())
            });
            first.send(lp, then);
            Ok(())
        })
}

/// Answers with what the call brings. One that was aborted by a timeout becomes a 504.
fn relay(lp: &mut Loop, call: RequestBuilder, res: Responder) {
    call.send(lp, |_, outcome| match outcome {
        Ok(response) => res.text(response.into_body()),
        Err(error) => res.error(error.to_http()),
    });
}

fn main() -> std::io::Result<Exit> {
    // The server's own deadline and the client's timeouts are out of the way: only yours is left.
    let mut config = Config::from_env()?;
    let an_hour = Duration::from_secs(3600);
    let limit = config.limits.deadline.take().unwrap_or(an_hour);
    let mut limits = ClientLimits::default();
    (limits.response_timeout, limits.total_timeout) = (an_hour, an_hour);

    Ok(Lifecycle::run_with(config, |lp, lifecycle| {
        Logger::default().install()?;
        let service = env::var("SERVICE").map_err(|_| "set SERVICE to the other service's URL")?;
        let routes = routes(Client::new(limits), service.trim_end_matches('/'));
        let routes = routes.wrap(move |lp, req, res, next| deadline(limit, lp, req, res, next));
        lifecycle.serve(lp, routes)?;
        Ok(())
    }))
}
