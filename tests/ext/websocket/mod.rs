//! WebSockets: on a manual clock, and then the example as a process.

mod bridge;
mod closing;
mod example;
mod flow;
mod frames;
mod handshake;
mod memory;
mod origins;
mod pausing;
mod shutdown;
mod site;
