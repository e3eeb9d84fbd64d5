//! The lastcall binary's routes on axum, as its docs teach.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query};
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde::Deserialize;

use crate::{DEFAULT_SLOW_MS, Filler, MAX_BODY_BYTES};

/// All the routes, with the [extra ones](crate::extra_routes).
pub fn router() -> io::Result<Router> {
    let routes = Router::new()
        .route("/", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/livez", get(async || "alive"))
        .route("/slow", get(slow))
        .route("/echo", post(async |body: Bytes| body).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)))
        .route("/bytes", get(bytes))
        .route("/users/{id}", get(user));
    Ok(crate::extra_routes()?
        .fold(routes, |routes, path| routes.route(&path, get(async || "ok\n"))))
}

async fn readiness() -> impl IntoResponse {
    match crate::is_draining() {
        false => (StatusCode::OK, "ready"),
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining"),
    }
}

#[derive(Deserialize)]
struct Delay {
    ms: Option<u64>,
}

async fn slow(Query(Delay { ms }): Query<Delay>) -> &'static str {
    tokio::time::sleep(Duration::from_millis(ms.unwrap_or(DEFAULT_SLOW_MS))).await;
    "slow result\n"
}

#[derive(Deserialize)]
struct Count {
    n: u64,
}

async fn bytes(Query(Count { n }): Query<Count>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/octet-stream")], Body::new(Filler(n)))
}

async fn user(Path(id): Path<u64>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], format!(r#"{{"id":{id},"name":"user {id}"}}"#))
}
