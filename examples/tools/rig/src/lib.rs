//! Child processes for tests and tools. Every wait has a bound, and a drop leaves nothing running.
//!
//! | Type | Is |
//! |---|---|
//! | [`Child`] | A command in a process group of its own, which can be signalled and waited for |
//! | [`Process`] | A child whose stdout and stderr are read as one [`Log`] |
//! | [`Server`] | A process that was given a free `PORT`, and has answered on it |
//! | [`Port`] | A port that stays free until its server listens |
//! | [`http`] | A raw client to talk to one |

mod child;
pub mod http;
mod log;
mod port;
mod process;
mod server;
mod signal;
mod watched;

pub use child::{Child, Exit, kill_on_interrupt};
pub use log::{Log, address_in};
pub use port::Port;
pub use process::Process;
pub use server::Server;
pub use signal::Signal;
