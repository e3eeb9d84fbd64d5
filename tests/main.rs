//! The integration tests. Their folders mirror `src/`, and `examples/` tests the programs to copy.
//!
//! Each test runs in a process of its own, for the reason given in `support::alone`.

#[macro_use]
extern crate isolate;

mod architecture;
mod bin;
mod event_loop;
mod examples;
mod ext;
mod http;
mod lifecycle;
mod net;
mod shutdown;
mod stream;
mod support;
