//! The capabilities, one to a folder. Their tests start the binary, so all need `cli`, which turns on
//! those that have no `cfg` here.

mod client;
#[cfg(feature = "cookie")]
mod cookie;
#[cfg(feature = "cors")]
mod cors;
mod fd;
mod files;
#[cfg(feature = "form")]
pub mod form;
#[cfg(feature = "json")]
mod json;
mod logging;
pub mod metrics;
mod overload;
mod pool;
mod proxy;
pub mod report;
pub mod sse;
#[cfg(feature = "tls")]
pub mod tls;
mod trace;
#[cfg(feature = "websocket")]
mod websocket;
#[cfg(feature = "worker")]
mod worker;
