//! The server, in-process, as its clients and its handlers see it.

mod answers;
mod closing;
mod exchanges;
mod limits;
mod properties;
mod pushed;
pub mod rig;
mod router;
mod streams;
mod upgrades;
mod uploads;
