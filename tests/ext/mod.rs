//! The capabilities, one to a folder. Their tests start the binary, so all need `cli`, which turns on
//! those that have no `cfg` here.

mod client;
#[cfg(feature = "cookie")]
mod cookie;
#[cfg(feature = "cors")]
mod cors;
#[cfg(all(feature = "dgram", feature = "net"))]
mod dgram;
mod fd;
mod files;
#[cfg(feature = "form")]
pub mod form;
#[cfg(feature = "json")]
mod json;
mod logging;
pub mod metrics;
#[cfg(all(feature = "dgram", feature = "net"))]
mod net;
mod overload;
mod pool;
mod proxy;
#[cfg(feature = "query")]
mod query;
pub mod report;
pub mod sse;
#[cfg(feature = "tls")]
pub mod tls;
mod trace;
#[cfg(feature = "websocket")]
mod websocket;
#[cfg(feature = "worker")]
mod worker;
