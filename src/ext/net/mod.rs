//! TCP and Unix servers and clients, as in Node's `net`.
//!
//! It needs the Cargo [feature](crate#features) `net`.
//!
//! ```no_run
//! use lastcall::{Exit, Lifecycle};
//!
//! fn main() -> Exit {
//!     Lifecycle::run(|lp, lifecycle| {
//!         lifecycle.serve_tcp(lp, ":9000", |_, socket| {
//!             socket.on_line(|_, socket, line| {
//!                 if socket.write(format!("{}\n", line.to_uppercase())).is_err() {
//!                     socket.destroy();
//!                 }
//!             });
//!         })?;
//!         Ok(())
//!     })
//! }
//! ```
//!
//! [`Socket`] says when a connection closes, and what a shutdown does with it.

mod connect;
mod connection;
mod driver;
mod limits;
mod server;
mod socket;

pub use connect::connect;
pub use limits::NetLimits;
pub use server::Server;
pub use socket::Socket;
