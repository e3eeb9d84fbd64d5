//! HTTPS. The certificates are made by `openssl`, so `make test-services` runs these.

pub mod authority;
pub mod browser;
mod closing;
mod files;
mod handshakes;
mod process;
mod requests;
pub mod site;
mod tools;
mod upgrades;
