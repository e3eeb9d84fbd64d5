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
//! | Serve a folder, or assets in the binary | [`files`] |
//! | Shut down well, ready-made | [`Lifecycle`], [`Config`] |
//! | Shut down well, long-hand | [`Server::close`], [`Loop::on_signal`], [`Loop::unref`] |
//! | Replace the process and refuse no client | [`Lifecycle::enable_hot_restart`] |
//! | Call off work that nobody waits for | [`AbortSignal`] |
//! | Make a blocking call, such as a database query | [`pool`] |
//! | Stream a body, or send events | [`BodyReader`], [`BodyWriter`], [`sse`] |
//! | Run jobs from a queue | [`worker`] |
//! | Shed load, or cap a route or a dependency | [`overload`] |
//! | Call other services | [`client`] |
//! | Accept WebSockets | `websocket`, with the feature of that name |
//! | Report errors to Sentry | [`report`] |
//! | Log without ever blocking, or serve `/metrics` | [`logging`], [`metrics`] |
//! | Record what the loop and the shutdown did | [`trace`] |
//! | Test a handler | [`testing`] |
//!
//! The crate logs through [`log`], so install a logger, such as [`logging::Logger`], to see the
//! shutdown's steps.

pub mod client;
mod config_error;
mod event_loop;
pub mod files;
mod http;
mod into_http;
mod lifecycle;
pub mod logging;
pub mod metrics;
mod moment;
pub mod overload;
pub mod pool;
mod proto;
pub mod report;
mod slab;
pub mod sse;
mod stderr;
mod sys;
mod text;
pub mod trace;
#[cfg(feature = "websocket")]
pub mod websocket;
pub mod worker;

pub use config_error::ConfigError;
pub use event_loop::{
    AbortController, AbortListener, AbortReason, AbortSignal, ActiveHandle, Channel, Exit, Fatal,
    Guard, Handle, HandleKind, Immediate, IoSource, Loop, Ready, Sender, Signal, SignalListener,
    Timer,
};
pub use http::{
    Body, BodyReader, BodyWriter, Completion, Drained, Ending, Handler, HandlerResult, HttpError,
    Listener, Next, Plan, Request, Responder, Router, Server, Upgraded, WriteError, handler,
    testing, with_state,
};
pub use lifecycle::{
    Closing, Config, Lifecycle, ReadinessHold, Setting, ShutdownReason, ShutdownTrigger,
};
/// The version of mio whose sources [`Loop::register`] takes.
pub use mio;
pub use proto::{CloseReason, Limits};
