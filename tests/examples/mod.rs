//! The programs and recipes in `examples/`.

mod deploy;
#[cfg(all(feature = "json", feature = "tls", feature = "websocket"))]
mod device;
mod programs;
