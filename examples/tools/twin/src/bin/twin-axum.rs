//! The lastcall binary's routes on axum, untuned, as its docs teach. Compare `examples/graceful.rs`.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query};
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde::Deserialize;
use tokio::net::TcpListener;
use twin::{DEFAULT_SLOW_MS, Filler, MAX_BODY_BYTES, Shutdown};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let shutdown = Shutdown::from_env()?;

    let routes = Router::new()
        .route("/", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/livez", get(async || "alive"))
        .route("/slow", get(slow))
        .route("/echo", post(async |body: Bytes| body).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)))
        .route("/bytes", get(bytes))
        .route("/users/{id}", get(user));
    let listener = TcpListener::bind(twin::address()?).await?;

    println!("listening on http://{}", listener.local_addr()?);
    // Stops accepting, closes idle connections, and returns when the last request is done.
    let server = axum::serve(listener, routes).with_graceful_shutdown(twin::stop_accepting());
    shutdown.supervise(server.into_future()).await
}

async fn readiness() -> impl IntoResponse {
    match twin::is_draining() {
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
