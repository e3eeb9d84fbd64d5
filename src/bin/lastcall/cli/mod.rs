//! The command line. Each setting is a flag and an environment variable, and the flag wins.
//!
//! `arguments` sorts the words, `settings` and `application` list what can be set, `sources` finds the
//! values, and `options` sets them.

mod application;
mod arguments;
mod folders;
mod greeting;
mod header;
mod help;
mod options;
mod settings;
mod sources;
mod suggestion;

pub use application::ReadyPath;
pub use arguments::{Action, Arguments};
pub use greeting::greet;
pub use help::help;
pub use options::Options;
pub use sources::our_variables;
