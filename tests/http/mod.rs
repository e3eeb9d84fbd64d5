//! The server, in-process, as its clients and its handlers see it.

mod answers;
mod closing;
mod conformance;
mod endings;
mod exchanges;
mod limits;
mod long_callbacks;
mod memory;
mod paused;
mod places;
mod properties;
mod pushed;
pub mod rig;
mod router;
mod streams;
mod upgrades;
mod uploads;
