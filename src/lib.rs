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
//! | Read and set cookies, or let other origins call | [`cookie`], [`cors`] |
//! | Serve a folder, or assets in the binary | [`files`] |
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

// The core, from the bottom up. `docs/architecture.md` is a tour of it.
mod sys;
mod util;

mod probe;

mod event_loop;

pub mod stream;

mod net;
mod proto;

mod http;

mod shutdown;

// The capabilities. Their folder is not part of their path, so each one is `lastcall::NAME` both to
// the programs that import it and to the `RUST_LOG` filters that name it.
#[path = "ext/child/mod.rs"]
pub mod child;
#[path = "ext/client/mod.rs"]
pub mod client;
#[path = "ext/cookie/mod.rs"]
pub mod cookie;
#[path = "ext/cors/mod.rs"]
pub mod cors;
#[path = "ext/fd/mod.rs"]
pub mod fd;
#[path = "ext/files/mod.rs"]
pub mod files;
#[path = "ext/form/mod.rs"]
pub mod form;
#[cfg(feature = "json")]
#[path = "ext/json/mod.rs"]
pub mod json;
#[path = "ext/logging/mod.rs"]
pub mod logging;
#[path = "ext/metrics/mod.rs"]
pub mod metrics;
#[path = "ext/overload/mod.rs"]
pub mod overload;
#[path = "ext/pool/mod.rs"]
pub mod pool;
#[path = "ext/proxy/mod.rs"]
pub mod proxy;
#[path = "ext/report/mod.rs"]
pub mod report;
#[path = "ext/sse/mod.rs"]
pub mod sse;
#[cfg(feature = "tls")]
#[path = "ext/tls/mod.rs"]
pub mod tls;
#[path = "ext/trace/mod.rs"]
pub mod trace;
#[cfg(feature = "websocket")]
#[path = "ext/websocket/mod.rs"]
pub mod websocket;
#[path = "ext/worker/mod.rs"]
pub mod worker;

#[path = "ext/content_type.rs"]
mod content_type;
#[path = "ext/into_http.rs"]
mod into_http;
#[path = "ext/secrets.rs"]
mod secrets;

// The ready-made process, which wires all of that together.
mod lifecycle;

pub use event_loop::{
    AbortController, AbortListener, AbortReason, AbortSignal, ActiveHandle, CallbackQueue, Channel,
    DeadlineListener, Domain, Exit, Fatal, Guard, Handle, HandleKind, Immediate, IoSource, Loop,
    Ready, Sender, Signal, SignalListener, Timer, wait,
};
#[cfg(feature = "files")]
pub use files::FileBody;
pub use http::{
    Body, BodyReader, BodyWriter, Completion, Drained, Ending, ErrorPage, ErrorRenderer,
    Extensions, Handler, HandlerResult, HttpError, Next, PanicPolicy, Plan, Request, Responder,
    Router, Server, WriteError, handler, testing, with_state,
};
pub use lifecycle::{Config, CriticalSection, Lifecycle, ReloadHold, Setting, ShutdownTrigger};
/// The version of mio whose sources [`Loop::register`] takes.
pub use mio;
pub use net::{CloseTimeouts, Duplex, DuplexEvent, Listener, Upgraded};
pub use proto::{CloseReason, Limits};
pub use shutdown::{Closing, ReadinessHold, ShutdownReason, TooLate};
pub use util::ConfigError;

/// So that the guide's examples are compiled and run.
#[cfg(doctest)]
#[doc = include_str!("../docs/guide.md")]
struct Guide;
