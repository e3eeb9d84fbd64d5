//! The command line. Each setting is a flag and an environment variable, and the flag wins.
//!
//! `arguments` sorts the words, `settings` lists what can be set, `sources` finds the values, and
//! `options` sets them.

mod arguments;
mod header;
mod help;
mod options;
mod settings;
mod sources;
mod suggestion;

use std::error::Error;
use std::ffi::OsString;

use arguments::Action;
pub use help::help;
use lastcall::Config;
pub use options::{Application, Options};
pub use sources::our_variables;

pub const VERSION: &str = concat!("lastcall ", env!("CARGO_PKG_VERSION"));

pub enum Command {
    Serve(Box<Options>),
    Run(Box<Options>),
    Probe { target: String, config: Box<Config> },
    Help,
    Version,
}

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Command, Box<dyn Error>> {
    let arguments = arguments::read(words.collect())?;
    let (flags, operand) = (&arguments.flags, arguments.operand.as_deref());
    Ok(match arguments.action {
        Action::Help => Command::Help,
        Action::Version => Command::Version,
        Action::Serve => Command::Serve(Box::new(Options::gather(flags, operand)?)),
        Action::Run => Command::Run(Box::new(Options::gather_for_run(flags, arguments.command)?)),
        Action::Probe => Command::Probe {
            target: operand
                .map_or(crate::probe::DEFAULT_TARGET.into(), |it| it.to_string_lossy().into()),
            config: Box::new(Options::gather_for_probe(flags)?),
        },
    })
}
