//! The programs and recipes in `examples/`.

mod deploy;
#[cfg(all(feature = "full", feature = "json", feature = "tls", feature = "websocket"))]
mod device;
mod programs;
