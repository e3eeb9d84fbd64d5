//! The command line. Each setting is a flag and an environment variable, and the flag wins.
//!
//! `arguments` sorts the words, `settings` and `application` list what can be set, `sources` finds the
//! values, and `options` sets them.

mod application;
mod arguments;
mod folders;
mod header;
mod help;
mod options;
mod settings;
mod sources;
mod suggestion;

use std::error::Error;
use std::ffi::OsString;

pub use application::{Application, ReadyPath};
use arguments::Action;
pub use folders::Statics;
pub use help::help;
use lastcall::Config;
pub use options::Options;
pub use sources::our_variables;

use crate::control::{Question, Target};

pub const VERSION: &str = concat!("lastcall ", env!("CARGO_PKG_VERSION"));

pub enum Command {
    Serve(Box<Options>),
    Run(Box<Options>),
    Probe { target: String, config: Box<Config> },
    Ask { target: Target, question: Question },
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
        Action::Ask(question) => {
            Command::Ask { target: Options::gather_for_asking(flags)?, question }
        }
        Action::Probe => Command::Probe {
            target: operand
                .map_or(crate::probe::DEFAULT_TARGET.into(), |it| it.to_string_lossy().into()),
            config: Box::new(Options::gather_for_probe(flags)?),
        },
    })
}
