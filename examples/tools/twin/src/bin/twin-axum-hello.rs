//! The routes of `examples/hello.rs` on axum, with the graceful shutdown that its docs teach.
//! Like the other hellos, it uses nothing of this package's library.

use std::env;
use std::error::Error;
use std::net::Ipv4Addr;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let routes = Router::new()
        .route("/", get(async || "ok\n"))
        .route("/hello/{name}", get(async |Path(name): Path<String>| format!("hello, {name}\n")));

    let mut terminate = signal(SignalKind::terminate())?;
    let port = env::var("PORT").map_or(Ok(3800), |text| text.trim().parse())?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);

    let stop = async move { terminate.recv().await.unwrap_or_default() };
    Ok(axum::serve(listener, routes).with_graceful_shutdown(stop).await?)
}
