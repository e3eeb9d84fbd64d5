//! The client, against upstreams that behave and upstreams that do not.

mod connecting;
mod faults;
mod gateway;
#[cfg(feature = "json")]
mod json;
mod messages;
mod reuse;
pub mod rig;
pub mod services;
mod shutdown;
mod streaming;
#[cfg(feature = "tls")]
mod tls;
