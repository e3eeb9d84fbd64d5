//! The capabilities, one to a folder.

mod client;
mod files;
mod logging;
pub mod metrics;
mod overload;
mod pool;
pub mod report;
mod sse;
mod trace;
#[cfg(feature = "websocket")]
mod websocket;
mod worker;
