//! The server, in-process, as its clients and its handlers see it.

mod answers;
mod closing;
mod conformance;
mod endings;
mod error_pages;
mod exchanges;
mod extensions;
mod limits;
mod long_callbacks;
mod memory;
mod mounts;
mod paces;
mod panic_policy;
mod paused;
mod places;
mod properties;
mod pushed;
pub mod rig;
mod router;
#[cfg(feature = "pool")]
mod steps;
mod streams;
mod test_client;
mod upgrades;
mod uploads;
