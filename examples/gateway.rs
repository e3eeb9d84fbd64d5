//! A gateway that no upstream can hang. A request's 5 s deadline cancels its downstream call, and
//! each upstream has a bulkhead, so a slow one ties up five requests and no more.
//!
//! ```sh
//! PORT=3801 cargo run &
//! UPSTREAMS=demo=http://localhost:3801 cargo run --example gateway &
//! curl localhost:3800/demo/echo -d hello
//! curl -i 'localhost:3800/demo/slow?ms=60000'   # 504 after 5 s, and the call is closed
//! ```
//!
//! `UPSTREAMS` is `name=url` pairs with commas between. For `https`, add `--features tls`.

use std::error::Error;
use std::rc::Rc;

use lastcall::client::{Client, ClientLimits, Response};
use lastcall::logging::Logger;
use lastcall::overload::Bulkhead;
use lastcall::{Exit, HttpError, Lifecycle, Loop, Request, Responder, Router, handler, with_state};

const CALLS_PER_UPSTREAM: usize = 5;
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
/// Lists of what may pass, as many other headers are about one connection only.
const REQUEST_HEADERS: [&str; 4] = ["accept", "authorization", "content-encoding", "content-type"];
const RESPONSE_HEADERS: [&str; 6] = [
    "cache-control",
    "content-encoding",
    "content-type",
    "location",
    "retry-after",
    "www-authenticate",
];

struct Upstream {
    url: String,
    client: Client,
    bulkhead: Bulkhead,
}

fn main() -> Exit {
    Lifecycle::run(start)
}

fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    const USAGE: &str = "set UPSTREAMS to name=url pairs, such as demo=http://localhost:3801";
    Logger::from_env()?.install()?;
    let client = Client::new(ClientLimits::default());
    let mut routes = Router::new().get("/readyz", lifecycle.readiness());
    let mut names = Vec::new();
    for pair in std::env::var("UPSTREAMS").map_err(|_| USAGE)?.split(',') {
        let (name, url) = pair.split_once('=').ok_or(USAGE)?;
        let (name, url) = (name.trim().to_owned(), url.trim().trim_end_matches('/').to_owned());
        let is_word =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if name.is_empty() || !is_word || names.contains(&name) {
            return Err(format!("the upstream {name:?} needs a one-word name of its own").into());
        }
        // Now, while blocking does no harm, and so that a bad URL stops the start.
        client.resolve(lp, &url).map_err(|error| format!("upstream {name}: {error}"))?;
        let bulkhead = Bulkhead::new(lp, &name, CALLS_PER_UPSTREAM);
        let upstream = Rc::new(Upstream { url, client: client.clone(), bulkhead });
        for method in METHODS {
            let forward = handler(with_state(&upstream, forward));
            routes = routes.route(method, &format!("/{name}/{{*path}}"), forward);
        }
        names.push(name);
    }
    lifecycle.serve(lp, routes)?;
    Ok(())
}

fn forward(
    to: &Rc<Upstream>,
    lp: &mut Loop,
    req: &Request,
    res: Responder,
) -> Result<(), HttpError> {
    let url = format!("{}/{}", to.url, rest_of_target(req)?);
    let permit = to.bulkhead.try_acquire().map_err(|full| full.to_http())?;

    // The server gives a HEAD the length of the body that it leaves out, so it needs that body.
    let method = if req.method() == "HEAD" { "GET" } else { req.method() };
    // The signal fires at the deadline, when our client hangs up, and at a forced shutdown.
    let mut call = to.client.request(method, &url).signal(&res.signal());
    for (name, value) in req.headers().filter(|(name, _)| is_among(&REQUEST_HEADERS, name)) {
        call = call.header(name, value);
    }
    call.body(req.body().to_vec()).send(lp, move |_, outcome| {
        drop(permit); // Only now has the call really ended.
        match outcome {
            Ok(response) => relay(response, res),
            Err(error) => {
                log::warn!("{error}");
                res.error(error.to_http());
            }
        }
    });
    Ok(())
}

/// What follows `/name/`, with the query, still escaped.
fn rest_of_target(req: &Request) -> Result<String, HttpError> {
    // It could climb out of the path in the upstream's URL.
    if req.param("path").is_some_and(|path| path.split(['/', '\\']).any(|part| part == "..")) {
        return Err(HttpError::new(400, "the path must not have .. in it"));
    }
    let path = req.path().splitn(3, '/').nth(2).unwrap_or_default();
    let query = req.target().find('?').map_or("", |at| &req.target()[at..]);
    Ok(format!("{path}{query}"))
}

fn relay(response: Response, mut res: Responder) {
    if response.status() >= 600 {
        return res.status(502).text("the upstream sent a status that HTTP does not have\n");
    }
    for (name, value) in response.headers().filter(|(name, _)| is_among(&RESPONSE_HEADERS, name)) {
        res = res.header(name, value);
    }
    res.status(response.status()).bytes(response.into_body());
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}
