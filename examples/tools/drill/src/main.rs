//! Shuts an HTTP server down under load, again and again, and counts the requests it loses.

mod client;
mod report;
mod round;
mod tls;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use hyper::http::uri::PathAndQuery;
use process_rig::Server;
use report::Report;

/// The binaries that are compared when no server is given. Only the first has to pass.
const COMPARED: [&str; 4] = ["lastcall", "twin-hyper-lossless", "twin-hyper", "twin-axum"];
/// As for bad usage, so that 1 always means that the server failed the drill.
const CANNOT_RUN: u8 = 2;

/// Shuts an HTTP server down under load, and counts the requests it loses.
#[derive(Parser)]
struct Options {
    /// A shell command that serves on $PORT. Without it, lastcall and its twins are compared
    server: Option<String>,
    /// The path that the clients ask for
    #[arg(long, default_value = "/", value_parser = parse_target)]
    target: PathAndQuery,
    /// Speak HTTPS, and trust the certificates in this PEM file for the name localhost
    #[arg(long)]
    ca_cert: Option<PathBuf>,
    /// How many times each server is started and shut down
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    shutdowns: u32,
    /// How long a server may take to start, to answer and to exit
    #[arg(long, default_value_t = 30_000, value_parser = value_parser!(u64).range(1..))]
    patience_ms: u64,
}

fn parse_target(text: &str) -> Result<PathAndQuery> {
    ensure!(text.trim().starts_with('/'), "it must start with /, as in /health");
    Ok(text.trim().parse()?)
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("drill: {error:#}");
            ExitCode::from(CANNOT_RUN)
        }
    }
}

/// Returns whether the server passed.
fn run(options: &Options) -> Result<bool> {
    process_rig::kill_on_interrupt()?;
    let reports = match options.server.as_deref().map(str::trim) {
        None | Some("") => compare(options)?,
        Some(script) => vec![drill(script, || in_a_shell(script), options)?],
    };
    println!("{}", report::table(&reports));
    for report in reports.iter().filter(|report| report.hung()) {
        println!("{} was killed {} ms after SIGTERM.", report.name, options.patience_ms);
    }
    Ok(reports[0].passed())
}

fn compare(options: &Options) -> Result<Vec<Report>> {
    let this = std::env::current_exe()?;
    let drill_sibling = |name| drill(name, || Command::new(this.with_file_name(name)), options);
    COMPARED.into_iter().map(drill_sibling).collect()
}

/// The trap keeps the shell alive through SIGTERM, to pass on the server's exit code. Unlike an
/// ignored signal, a trap is not inherited.
fn in_a_shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("trap : TERM; {script}"));
    shell
}

fn drill(name: &str, command: impl Fn() -> Command, options: &Options) -> Result<Report> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let patience = Duration::from_millis(options.patience_ms);
    let tls = options.ca_cert.as_deref().map(tls::Tls::trusting).transpose()?;
    let mut report = Report::new(name);
    for number in 1..=options.shutdowns {
        show_progress(&format!(
            "{number}/{}, {} lost: {name:.50}",
            options.shutdowns, report.tally.lost
        ));
        let round = Server::start(&mut command(), options.target.as_str(), patience)
            .map_err(Into::into)
            .and_then(|server| {
                runtime.block_on(round::run(server, &options.target, &tls, patience))
            });
        show_progress("");
        report.add(round.with_context(|| format!("`{name}`"))?);
        // Each further round would take the whole bound to say the same.
        if report.hung() {
            break;
        }
    }
    Ok(report)
}

fn show_progress(line: &str) {
    const CLEAR_LINE: &str = "\r\x1b[K";
    if io::stderr().is_terminal() {
        eprint!("{CLEAR_LINE}{line}");
    }
}
