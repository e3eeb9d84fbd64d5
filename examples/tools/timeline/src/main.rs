//! `timeline FILE` draws a trace or writes a player for it, and `timeline --demo SERVER` makes one to draw.

mod demo;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use timeline::chart::{Chart, Window};
use timeline::page::{self, Run};
use timeline::trace::Trace;
use timeline::{gist, picture, terminal};

const USAGE: &str = "\
Usage: make timeline TRACE=FILE [HTML=FILE] [SVG=FILE] [ARGS=\"--from MS --to MS\"]
       timeline FILE [--html FILE] [--svg FILE] [--check-svg FILE] [--from MS] [--to MS]
       timeline [--title TEXT] FILE [--title TEXT] FILE ... --html FILE
       timeline --demo SERVER [--html FILE] [--svg FILE] [--check-svg FILE]
To record a trace: TRACE_FILE=trace.jsonl make run";

/// What is drawn when a page is asked for and no trace is named.
const USUAL_TRACE: &str = "trace.jsonl";

#[derive(Default)]
struct Options {
    /// Each with the title that came before it, if one did.
    traces: Vec<(Option<String>, PathBuf)>,
    demo_server: Option<PathBuf>,
    html: Option<PathBuf>,
    svg: Option<PathBuf>,
    check_svg: Option<PathBuf>,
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
    let (mut options, mut title) = (Options::default(), None);
    while let Some(argument) = arguments.next() {
        let (name, attached) = argument.split_once('=').unzip();
        let name = name.unwrap_or(&argument);
        let mut value = || {
            let value = attached.map(String::from).or_else(|| arguments.next());
            value.with_context(|| format!("{name} needs a value"))
        };
        match name {
            "--demo" => options.demo_server = Some(value()?.into()),
            "--title" => title = Some(value()?),
            "--html" => options.html = Some(value()?.into()),
            "--check-svg" => options.check_svg = Some(value()?.into()),
            "--svg" => options.svg = Some(value()?.into()),
            "--from" => options.window.from = Some(millis(name, &value()?)?),
            "--to" => options.window.to = Some(millis(name, &value()?)?),
            _ if name.starts_with('-') => {
                bail!("there is no option {argument:?}\n{USAGE}")
            }
            _ => options.traces.push((title.take(), argument.into())),
        }
    }
    if options.traces.is_empty() && options.demo_server.is_none() && options.html.is_some() {
        options.traces.push((None, USUAL_TRACE.into()));
    }
    Ok(options)
}

fn millis(name: &str, text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    number.with_context(|| format!("{name} cannot be {text:?}: it takes milliseconds"))
}

fn run(options: &Options) -> Result<()> {
    for path in options.html.iter().chain(&options.svg) {
        let is_trace = path.is_file() && Trace::read(path).is_ok();
        ensure!(
            !is_trace,
            "{} is a trace, and would be lost: name another file to write",
            path.display()
        );
    }
    let mut out = io::stdout().lock();
    let wants_picture = options.svg.is_some() || options.check_svg.is_some();
    let runs = match (&options.demo_server, &options.traces[..]) {
        (Some(server), []) => {
            let trace = demo::run(server, options.window, &mut out)?;
            vec![Run { title: "The demo: SIGTERM with a request in flight".into(), trace }]
        }
        (None, [one]) => {
            let run = read(one)?;
            write!(out, "{}", terminal::draw(&Chart::new(&run.trace, options.window)?))?;
            vec![run]
        }
        (None, several) if options.html.is_some() && !wants_picture => {
            several.iter().map(read).collect::<Result<_>>()?
        }
        _ => bail!("name one trace to draw\n{USAGE}"),
    };
    let picture = || Chart::new(&runs[0].trace, options.window).map(|it| picture::draw(&it));
    if let Some(path) = &options.check_svg {
        check(path, &picture()?)?;
    }
    if let Some(path) = &options.svg {
        write(path, &picture()?)?;
    }
    if let Some(path) = &options.html {
        write(path, &page::write(&runs, options.window)?)?;
        writeln!(out, "\nTo step through it, open {} in a browser.", path.display())?;
    }
    Ok(())
}

fn read((title, path): &(Option<String>, PathBuf)) -> Result<Run> {
    let name = || path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Run { title: title.clone().unwrap_or_else(name), trace: Trace::read(path)? })
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Fails unless the picture at `path` tells the same story as `fresh`.
fn check(path: &Path, fresh: &str) -> Result<()> {
    let name = path.display();
    let kept = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let (kept, fresh) = (gist::of(&kept)?, gist::of(fresh)?);
    ensure!(
        kept == fresh,
        "{name} is out of date; --svg redraws it, as `make demo-svg` does for the demo\n\
         it says:       {kept:?}\nthis run says: {fresh:?}"
    );
    Ok(())
}
