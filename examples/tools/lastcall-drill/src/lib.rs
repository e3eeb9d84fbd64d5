//! Shuts an HTTP server down under load, again and again, and says which requests it loses and why.
//!
//! This crate is a command: run `lastcall-drill --help`.

mod balancer;
mod cause;
mod client;
mod connection;
mod options;
mod output;
mod report;
mod round;
mod stop;
mod tally;
mod tls;

use std::io::{self, IsTerminal, Write};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, FromArgMatches};
use process_rig::Server;

use options::Options;
use report::{Report, Verdict};
use round::Plan;
use stop::Recipient;

/// As for bad usage, so that 1 always means that the server failed the drill.
const CANNOT_RUN: u8 = 2;

/// The whole command. Given no server, it drills the `siblings`, which are programs in its own
/// folder. Only the first of them has to pass.
#[doc(hidden)]
pub fn main(name: &'static str, siblings: &[&str]) -> ExitCode {
    let options = Options::from_arg_matches(&Options::command().name(name).get_matches());
    match options.map_err(Into::into).and_then(|options| run(&options, siblings)) {
        Ok(Verdict::Passed) => ExitCode::SUCCESS,
        Ok(Verdict::Failed) => ExitCode::FAILURE,
        Ok(Verdict::Inconclusive) => ExitCode::from(CANNOT_RUN),
        Err(error) => {
            eprintln!("{name}: {error:#}");
            ExitCode::from(CANNOT_RUN)
        }
    }
}

fn run(options: &Options, siblings: &[&str]) -> Result<Verdict> {
    process_rig::kill_on_interrupt()?;
    let plan = options.plan()?;
    let name = options.server.join(" ").trim().to_owned();
    let reports = match &options.server[..] {
        [program, arguments @ ..] if !name.is_empty() => {
            vec![drill(&name, || command(program, arguments, plan.recipient), &plan)?]
        }
        _ => compare(siblings, &plan)?,
    };
    let text = if options.json { output::json(&reports) } else { output::text(&reports) };
    writeln!(io::stdout(), "{text}")?;
    Ok(reports[0].verdict())
}

fn compare(siblings: &[&str], plan: &Plan) -> Result<Vec<Report>> {
    ensure!(!siblings.is_empty(), "name a server, as in: lastcall-drill -- node app.js");
    let this = std::env::current_exe()?;
    let drill_sibling = |&name| drill(name, || Command::new(this.with_file_name(name)), plan);
    siblings.iter().map(drill_sibling).collect()
}

/// One word alone is a shell script.
fn command(program: &str, arguments: &[String], recipient: Recipient) -> Command {
    let mut command = Command::new(if arguments.is_empty() { "sh" } else { program });
    match (arguments, recipient) {
        // The trap keeps the shell alive through SIGTERM, to pass on the server's exit code. Unlike
        // an ignored signal, a trap is not inherited.
        ([], Recipient::Group) => command.args(["-c", &format!("trap : TERM; {program}")]),
        // As Docker runs a CMD that is a string.
        ([], Recipient::FirstProcess) => command.args(["-c", program]),
        _ => command.args(arguments),
    };
    command
}

fn drill(name: &str, command: impl Fn() -> Command, plan: &Plan) -> Result<Report> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let target = plan.request.uri().to_string();
    let mut report = Report::new(name);
    for number in 1..=plan.shutdowns {
        let lost = report.tally.lost;
        show_progress(&format!("{number}/{}, {lost} lost: {name:.50}", plan.shutdowns));
        let round = Server::start(&mut command(), &target, plan.patience)
            .map_err(Into::into)
            .and_then(|server| runtime.block_on(round::run(server, plan, &mut report.tally)));
        show_progress("");
        report.add(round.with_context(|| format!("`{name}`"))?);
        // Each further round would take the whole bound to say the same.
        if report.hangs > 0 {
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
