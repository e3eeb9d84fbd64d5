//! `timeline FILE` draws a trace, and `timeline --demo SERVER` makes one to draw.

mod demo;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use timeline::chart::{Chart, Window};
use timeline::trace::Trace;
use timeline::{picture, terminal};

const USAGE: &str = "\
Usage: make timeline TRACE=FILE [SVG=FILE] [ARGS=\"--from MS --to MS\"]
       timeline FILE [--svg FILE] [--from MS] [--to MS]
       timeline --demo SERVER [--svg FILE]
To record a trace: TRACE_FILE=trace.jsonl make run";

#[derive(Default)]
struct Options {
    trace: Option<PathBuf>,
    demo_server: Option<PathBuf>,
    svg: Option<PathBuf>,
    window: Window,
}

fn main() -> ExitCode {
    let Err(error) = parse(env::args().skip(1)).and_then(|options| run(&options)) else {
        return ExitCode::SUCCESS;
    };
    // A reader such as `head` has seen all that it wants.
    if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("timeline: {error:#}");
    ExitCode::FAILURE
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options> {
    let mut options = Options::default();
    while let Some(argument) = arguments.next() {
        let (name, attached) = argument.split_once('=').unzip();
        let name = name.unwrap_or(&argument);
        let mut value = || {
            let value = attached.map(String::from).or_else(|| arguments.next());
            value.with_context(|| format!("{name} needs a value"))
        };
        match name {
            "--demo" => options.demo_server = Some(value()?.into()),
            "--svg" => options.svg = Some(value()?.into()),
            "--from" => options.window.from = Some(millis(name, &value()?)?),
            "--to" => options.window.to = Some(millis(name, &value()?)?),
            _ if name.starts_with('-') || options.trace.is_some() => {
                bail!("there is no option {argument:?}\n{USAGE}")
            }
            _ => options.trace = Some(argument.into()),
        }
    }
    Ok(options)
}

fn millis(name: &str, text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    number.with_context(|| format!("{name} cannot be {text:?}: it takes milliseconds"))
}

fn run(options: &Options) -> Result<()> {
    let mut out = io::stdout().lock();
    let chart = match (&options.demo_server, &options.trace) {
        (Some(server), None) => demo::run(server, options.window, &mut out)?,
        (None, Some(path)) => {
            let chart = Chart::new(&Trace::read(path)?, options.window)?;
            write!(out, "{}", terminal::draw(&chart))?;
            chart
        }
        _ => bail!("name one trace to draw\n{USAGE}"),
    };
    if let Some(path) = &options.svg {
        let written = fs::write(path, picture::draw(&chart));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
