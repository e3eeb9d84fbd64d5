//! The HTTP API: each request is checked on the loop, and then runs as one transaction.

mod answer;
mod handlers;
mod input;

use answer::{Answer, Problem};
use handlers::Query;
use lastcall::{Handler, Loop, Plan, Request, Responder, Router, handler};
use opentelemetry::trace::{SpanKind, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};
use postgres::Transaction;

use crate::db::Db;
use crate::telemetry::{self, TraceContext};

const MAX_BODY_BYTES: u64 = 16 * 1024;

type Endpoint = fn(&Request) -> Result<Query, Problem>;

const ROUTES: [(&str, &str, Endpoint); 5] = [
    ("GET", "/tasks", handlers::list),
    ("POST", "/tasks", handlers::create),
    ("GET", "/tasks/{id}", handlers::show),
    ("PATCH", "/tasks/{id}", handlers::update),
    ("DELETE", "/tasks/{id}", handlers::delete),
];

pub fn routes(db: &Db) -> Router {
    let mut router = Router::new().fallback(handler(|_, _, res| {
        Answer::from(Problem::new(404, "there is no such route")).send(res);
    }));
    for (method, pattern, endpoint) in ROUTES {
        let db = db.clone();
        let serve = handler(move |lp, req, res| {
            let span = start_span(req, pattern);
            match endpoint(req) {
                Ok(query) => run(lp, &db, query, res, span),
                Err(problem) => finish(problem.into(), res, &span),
            }
        });
        let serve = serve.on_head(|_, _| Plan::buffer().max_body_bytes(MAX_BODY_BYTES));
        router = router.route(method, pattern, serve);
    }
    router
}

fn run(lp: &mut Loop, db: &Db, query: Query, res: Responder, span: Context) {
    let current = span.clone();
    let work = move |tx: &mut Transaction| {
        let _current = current.attach();
        query(tx)
    };
    db.transact_unless(lp, &res.signal(), work, move |_, result| {
        let answer = result.unwrap_or_else(|error| {
            log::warn!("a request failed: {error}");
            span.span().record_error(&error);
            Problem::from(error).into()
        });
        finish(answer, res, &span);
    });
}

fn start_span(req: &Request, route: &'static str) -> Context {
    let attributes = [
        KeyValue::new("http.request.method", req.method().to_owned()),
        KeyValue::new("http.route", route),
        KeyValue::new("url.path", req.path().to_owned()),
    ];
    let (name, parent) = (format!("{} {route}", req.method()), TraceContext::of(req));
    telemetry::start_span(name, SpanKind::Server, &parent, attributes)
}

/// The span ends while the responder still holds back the shutdown, so the flush cannot miss it.
fn finish(answer: Answer, res: Responder, span: &Context) {
    let span = span.span();
    span.set_attribute(KeyValue::new("http.response.status_code", i64::from(answer.status())));
    if answer.status() >= 500 {
        span.set_status(Status::error(""));
    }
    span.end();
    answer.send(res);
}
