//! The capabilities, one to a folder.

mod client;
mod cookie;
mod cors;
mod fd;
mod files;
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
mod worker;
