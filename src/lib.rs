//! A single-threaded HTTP/1.1 server on a hand-rolled event loop that mirrors Node's.
//!
//! Its promise: **at shutdown a request is answered or its connection is refused; it is not
//! dropped.** There are no futures and no runtime. [`Loop::run`] blocks until nothing is left to
//! do, and returns the exit code for `main` to return.
//!
//! ```no_run
//! use std::time::Duration;
//! use lastcall::{Exit, Lifecycle, Router};
//!
//! fn main() -> Exit {
//!     Lifecycle::run(|lp, lifecycle| {
//!         let routes = Router::new()
//!             .get("/readyz", lifecycle.readiness())
//!             .get("/reports/{id}", |lp, _req, res| {
//!                 lp.set_timeout(Duration::from_millis(1500), |_| res.text("done\n"));
//!             });
//!         lifecycle.on_close("db pool", |_lp, closing| closing.ok());
//!         lifecycle.serve(lp, routes)?;
//!         Ok(())
//!     })
//! }
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Run timers, signals and your own sockets, with or without HTTP | [`Loop`] |
//! | Answer requests | [`Router`], [`Request`], [`Responder`] |
//! | Share state, add middleware, set limits per route | [`with_state`], [`Handler`] |
//! | Shape errors, or survive a panic | [`Handler::render_errors`], [`Handler::panic_policy`] |
//! | Read a form, or a file upload | [`form`] |
//! | Read and write typed JSON | `json`, with the feature of that name |
//! | Read a query into a struct | `query`, with the feature of that name |
//! | Read and set cookies, or let other origins call | [`cookie`], [`cors`] |
//! | Serve a folder, or assets in the binary | [`files`] |
//! | Speak another protocol, over TCP or UDP | [`net`], [`dgram`] |
//! | Serve HTTPS | `tls`, with the feature of that name |
//! | Forward requests, or learn the real client behind a proxy | [`proxy`] |
//! | Shut down well, ready-made | [`Lifecycle`], [`Config`] |
//! | Shut down well, long-hand | [`Server::close`], [`Loop::on_signal`], [`Loop::unref`] |
//! | Replace the process and refuse no client | [`Lifecycle::enable_hot_restart`] |
//! | Call off work that nobody waits for | [`AbortSignal`] |
//! | Make a blocking call, such as a database query | [`pool`] |
//! | Stream a body, or send events | [`BodyReader`], [`BodyWriter`], [`sse`] |
//! | Run a child process, or talk to a device | [`child`], [`fd`], [`Loop::watch`] |
//! | Finish work that a shutdown must not cut | [`Lifecycle::critical_section`] |
//! | Run jobs from a queue | [`worker`] |
//! | Shed load, or cap a route or a dependency | [`overload`] |
//! | Call other services | [`client`] |
//! | Accept WebSockets | `websocket`, with the feature of that name |
//! | Report errors to Sentry | [`report`] |
//! | Log without ever blocking, or serve `/metrics` | [`logging`], [`metrics`] |
//! | Record what the loop and the shutdown did | [`trace`] |
//! | Build a semaphore, or anything else that waits | [`wait`], [`CallbackQueue`] |
//! | Test a handler | [`testing`] |
//!
//! The crate logs through [`log`], so install a logger, such as [`logging::Logger`], to see the
//! shutdown's steps.
//!
//! # Features
//!
//! Everything else is a *capability*: a module with a Cargo feature of the same name. If the
//! compiler cannot find a module, a method or a field of [`Config`], turn its feature on:
//!
//! ```toml
//! lastcall = { path = "../lastcall", default-features = false, features = ["files", "logging"] }
//! ```
//!
//! | Feature | Adds | Also turns on |
//! |---|---|---|
//! | [`child`] | Child processes | `fd` |
//! | [`client`] | Calls to other services | `pool` |
//! | [`cookie`] | `Request::cookie` and `Responder::set_cookie` | |
//! | [`cors`] | Calls from pages of other origins | |
//! | [`dgram`] | UDP: `Lifecycle::serve_udp` | |
//! | [`fd`] | Pipes and devices | |
//! | [`files`] | Serving a folder, or assets in the binary | |
//! | [`form`] | `Request::form`, and file uploads | |
//! | [`logging`] | A logger that never blocks, and the access log | |
//! | [`metrics`] | `/metrics` | |
//! | [`net`] | TCP and Unix servers and clients: `Lifecycle::serve_tcp` | |
//! | [`overload`] | Bulkheads, and shedding load: `SHED_DELAY_MS` | |
//! | [`pool`] | Threads for blocking calls | |
//! | [`proxy`] | Forwarding requests, and the real client behind a proxy: `TRUSTED_PROXIES` | `client` |
//! | [`report`] | Error reports to Sentry: `SENTRY_DSN` | `client` |
//! | [`restart`](Lifecycle::enable_hot_restart) | `Lifecycle::enable_hot_restart` | `child` |
//! | [`sse`] | Server-sent events | |
//! | [`trace`] | A record of what the loop did: `TRACE_FILE`, `Loop::start_trace` | |
//! | [`worker`] | Jobs from a queue | |
//! | `full` | All of the above | |
//! | [`json`] | Typed JSON bodies for the server, the client and `TestClient`, with serde | |
//! | [`query`] | `Request::query_as`, with serde | |
//! | [`tls`] | HTTPS for the server and the client, with rustls: `TLS_CERT` | |
//! | [`websocket`] | WebSockets, with tungstenite | |
//! | `cli` | The `lastcall` binary and what it uses. This is the default | |

#![cfg_attr(
    not(all(
        feature = "full",
        feature = "json",
        feature = "query",
        feature = "tls",
        feature = "websocket"
    )),
    allow(rustdoc::broken_intra_doc_links, reason = "they lead to features that are off")
)]

// The core, from the bottom up. `docs/architecture.md` is a tour of it.
mod sys;
mod util;

pub mod probe;

mod event_loop;

pub mod stream;

mod proto;
mod sockets;

mod http;

mod shutdown;

pub mod settings;

// The capabilities. Their folder is not part of their path, so each one is `lastcall::NAME` both to
// the programs that import it and to the `RUST_LOG` filters that name it.
#[cfg(feature = "child")]
#[path = "ext/child/mod.rs"]
pub mod child;
#[cfg(feature = "client")]
#[path = "ext/client/mod.rs"]
pub mod client;
#[cfg(feature = "cookie")]
#[path = "ext/cookie/mod.rs"]
pub mod cookie;
#[cfg(feature = "cors")]
#[path = "ext/cors/mod.rs"]
pub mod cors;
#[cfg(feature = "dgram")]
#[path = "ext/dgram/mod.rs"]
pub mod dgram;
#[cfg(feature = "fd")]
#[path = "ext/fd/mod.rs"]
pub mod fd;
#[cfg(feature = "files")]
#[path = "ext/files/mod.rs"]
pub mod files;
#[cfg(feature = "form")]
#[path = "ext/form/mod.rs"]
pub mod form;
#[cfg(feature = "json")]
#[path = "ext/json/mod.rs"]
pub mod json;
#[cfg(feature = "logging")]
#[path = "ext/logging/mod.rs"]
pub mod logging;
#[cfg(feature = "metrics")]
#[path = "ext/metrics/mod.rs"]
pub mod metrics;
#[cfg(feature = "net")]
#[path = "ext/net/mod.rs"]
pub mod net;
#[cfg(feature = "overload")]
#[path = "ext/overload/mod.rs"]
pub mod overload;
#[cfg(feature = "pool")]
#[path = "ext/pool/mod.rs"]
pub mod pool;
#[cfg(feature = "proxy")]
#[path = "ext/proxy/mod.rs"]
pub mod proxy;
#[cfg(feature = "query")]
#[path = "ext/query/mod.rs"]
pub mod query;
#[cfg(feature = "report")]
#[path = "ext/report/mod.rs"]
pub mod report;
#[cfg(feature = "sse")]
#[path = "ext/sse/mod.rs"]
pub mod sse;
#[cfg(feature = "tls")]
#[path = "ext/tls/mod.rs"]
pub mod tls;
#[cfg(feature = "trace")]
#[path = "ext/trace/mod.rs"]
pub mod trace;
#[cfg(feature = "websocket")]
#[path = "ext/websocket/mod.rs"]
pub mod websocket;
#[cfg(feature = "worker")]
#[path = "ext/worker/mod.rs"]
pub mod worker;

#[cfg(any(
    feature = "cors",
    feature = "form",
    feature = "json",
    feature = "query",
    feature = "websocket"
))]
#[path = "ext/common/mod.rs"]
mod common;

// The ready-made process, which wires all of that together.
mod lifecycle;

/// The small pieces of grammar that headers are made of.
pub mod syntax {
    pub use crate::proto::syntax::{decimal, is_name, list};
}

pub use event_loop::{
    AbortController, AbortListener, AbortReason, AbortSignal, ActiveHandle, CallbackQueue, Channel,
    DeadlineListener, Domain, Exit, Fatal, Guard, Handle, HandleKind, Immediate, IoSource, Loop,
    Probe, Ready, Sender, Signal, SignalListener, Timer, wait,
};
pub use http::{
    Body, BodyReader, BodyWriter, Completion, Drained, Ending, ErrorPage, ErrorRenderer,
    Extensions, Handler, HandlerResult, HttpError, Next, PanicPolicy, Plan, Request, Responder,
    Router, Server, handler, testing, with_state,
};
pub use lifecycle::{Config, CriticalSection, Lifecycle, ReloadHold, ShutdownTrigger};
/// The version of mio whose sources [`Loop::register`] takes.
pub use mio;
pub use proto::{CloseReason, Limits, State as ConnectionState};
pub use shutdown::{Closing, ReadinessHold, ShutdownReason, TooLate};
pub use sockets::{
    CloseTimeouts, Duplex, DuplexEvent, Listener, ParsedPreamble, Preamble, Upgraded,
    connections_that_fit,
};
pub use stream::WriteError;
pub use util::ConfigError;

/// Only this crate can write such a struct as a literal, so that it can gain a field and break nobody.
macro_rules! add_with {
    ($($(#[$cfg:meta])? $limits:path,)*) => {$(
        $(#[$cfg])?
        impl $limits {
            /// Returns these with what `change` sets, so that they can be made in one expression:
            /// `Limits::default().with(|it| it.max_connections = 100)`.
            #[must_use]
            pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
                change(&mut self);
                self
            }
        }
    )*};
}

add_with! {
    Config,
    Limits,
    #[cfg(feature = "client")] client::ClientLimits,
    #[cfg(feature = "form")] form::MultipartLimits,
    #[cfg(feature = "net")] net::NetLimits,
    #[cfg(feature = "overload")] overload::BulkheadLimits,
    #[cfg(feature = "pool")] pool::PoolLimits,
    #[cfg(feature = "proxy")] proxy::ProxyLimits,
    #[cfg(feature = "report")] report::ReporterLimits,
    #[cfg(feature = "sse")] sse::BroadcastLimits,
    #[cfg(feature = "websocket")] websocket::WebSocketLimits,
    #[cfg(feature = "worker")] worker::WorkerLimits,
}

/// So that the guide's examples are compiled and run.
#[cfg(all(doctest, feature = "full", feature = "query"))]
#[doc = include_str!("../docs/guide.md")]
struct Guide;
