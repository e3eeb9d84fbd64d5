//! The server, in-process, as its clients and its handlers see it.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod closing;
mod exchanges;
mod limits;
mod pushed;
mod rig;
mod streams;
mod upgrades;
mod uploads;
