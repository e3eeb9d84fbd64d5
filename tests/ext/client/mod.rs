//! The client, against upstreams that behave and upstreams that do not.

mod connecting;
mod faults;
mod gateway;
mod messages;
mod reuse;
mod rig;
pub mod services;
mod shutdown;
#[cfg(feature = "tls")]
mod tls;
