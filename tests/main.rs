//! The integration tests. Their folders mirror `src/`, and `examples/` tests the programs to copy.
//!
//! Each test runs in a process of its own, for the reason given in `support::alone`.

#![cfg_attr(not(feature = "cli"), allow(unused, reason = "for the tests that are left out"))]

#[macro_use]
extern crate isolate;

mod architecture;
#[cfg(feature = "cli")]
mod bin;
mod event_loop;
#[cfg(feature = "cli")]
mod examples;
#[cfg(feature = "cli")]
mod ext;
mod http;
mod lifecycle;
mod shutdown;
mod sockets;
mod stream;
mod support;
