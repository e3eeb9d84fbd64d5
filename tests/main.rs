//! The integration tests. Their folders mirror `src/`, and `examples/` tests the programs to copy.
//!
//! They all share this process, so none may raise a signal at it, change its environment, install a
//! logger, or start a `Lifecycle` on the real clock, which would take the one watchdog. A test that
//! needs one of those starts a program from `apps/`. Children are started through
//! `support::process`, for the reason given in `support::forks`.

mod architecture;
mod bin;
mod event_loop;
mod examples;
mod ext;
mod http;
mod lifecycle;
mod net;
mod shutdown;
mod support;
