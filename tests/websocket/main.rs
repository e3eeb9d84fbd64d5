//! WebSockets: on a manual clock, and then the example as a process.

mod closing;
mod example;
mod flow;
mod frames;
mod handshake;
#[path = "../http/rig.rs"]
mod rig;
mod shutdown;
mod site;
#[path = "../support/mod.rs"]
mod support;
