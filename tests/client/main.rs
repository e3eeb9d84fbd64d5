//! The client, against upstreams that behave and upstreams that do not.

#[path = "../support/mod.rs"]
mod support;

mod connecting;
mod faults;
mod gateway;
mod messages;
mod reuse;
mod rig;
mod services;
#[cfg(feature = "tls")]
mod tls;
