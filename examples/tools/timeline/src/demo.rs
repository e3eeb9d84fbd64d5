//! One real shutdown, with a client in each of three situations.

use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use process_rig::http::{self, Response};
use process_rig::{Process, Signal};
use timeline::chart::{Chart, Window};
use timeline::terminal;
use timeline::trace::Trace;

const SLOW_TARGET: &str = "/slow?ms=1500";
const SIGNAL_AFTER: Duration = Duration::from_millis(300);

/// The bound on each wait. Only a demo that fails reaches it.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: u64 = 4096;

/// What somebody saw, and whether that is what the server promises.
struct Outcome {
    who: &'static str,
    saw: String,
    is_as_promised: bool,
}

/// Shows all that happened, and then fails if any of it broke the promise.
pub fn run(program: &Path, window: Window, out: &mut impl Write) -> Result<Trace> {
    writeln!(out, "A server has a 1.5 s request and an idle connection. SIGTERM comes 0.3 s in.")?;
    let trace_file = program.with_file_name("demo-trace.jsonl");
    let server = start(program, &trace_file)?;
    let played = play(&server);
    writeln!(out, "\nThe server's log\n")?;
    for line in &server.log.lines() {
        // Without its date.
        writeln!(out, "  {}", line.get(11..).filter(|_| line.contains("Z ")).unwrap_or(line))?;
    }
    let mut outcomes = played?;

    let trace = Trace::read(&trace_file)?;
    let chart = Chart::new(&trace, window)?;
    write!(out, "\nThe timeline, from the server's trace\n\n{}", terminal::draw(&chart))?;
    let left = trace.referenced().last().context("the trace has no handles")?.1;
    let saw = format!("ended with {left} referenced handles");
    outcomes
        .insert(outcomes.len() - 1, Outcome { who: "the loop", saw, is_as_promised: left == 0 });

    writeln!(out, "\nWhat came of it\n")?;
    for Outcome { who, saw, is_as_promised } in &outcomes {
        writeln!(out, "  {:5} {who:19} {saw}", if *is_as_promised { "ok" } else { "WRONG" })?;
    }
    ensure!(outcomes.iter().all(|it| it.is_as_promised), "the shutdown did not go as promised");
    Ok(trace)
}

fn play(server: &Process) -> Result<Vec<Outcome>> {
    let address = server.log.wait_for_address(PATIENCE)?;
    let mut idle = request(address, "/")?;
    let first = Response::read(&mut idle).context("no answer to GET /")?;
    let slow = request(address, SLOW_TARGET)?;
    let began = Instant::now();
    let [idle, slow] = [idle, slow].map(|client| {
        thread::spawn(move || {
            (io::read_to_string(client.take(MAX_RESPONSE_BYTES)), began.elapsed())
        })
    });

    thread::sleep(SIGNAL_AFTER);
    server.child.signal(Signal::TERM)?;
    server.log.wait_for("closed the listener", PATIENCE)?;
    let late = TcpStream::connect_timeout(&address, PATIENCE);
    let late = late_outcome(late, began.elapsed());

    let [idle, slow] = [idle, slow].map(|reader| reader.join().expect("reading does not panic"));
    let exit = server.wait(PATIENCE);
    let status = exit.with_context(|| format!("the server is stuck after {PATIENCE:?}"))?.status;
    let saw = status.code().map_or(status.to_string(), |code| format!("exit code {code}"));
    let process = Outcome { who: "the process", saw, is_as_promised: status.success() };
    Ok(vec![slow_outcome(slow), idle_outcome(&first, idle), late, process])
}

type Heard = (io::Result<String>, Duration);

fn slow_outcome((heard, after): Heard) -> Outcome {
    let text = heard.unwrap_or_else(|error| error.to_string());
    let status = text.lines().next().unwrap_or("no response").trim_start_matches("HTTP/1.1 ");
    let mut rest = text.as_bytes();
    let response = Response::read(&mut rest).unwrap_or_default();
    let closes = response.closes();
    let header = if closes { "Connection: close" } else { "no Connection: close" };
    Outcome {
        who: "the slow request",
        saw: format!("{status} at {:.2} s, with {header}", after.as_secs_f64()),
        is_as_promised: status == "200 OK"
            && closes
            && response.body == b"slow result\n"
            && rest.is_empty(),
    }
}

fn idle_outcome(first: &Response, (heard, after): Heard) -> Outcome {
    let is_tidy = heard.as_ref().is_ok_and(String::is_empty);
    let end = if is_tidy { "closed without a reset".into() } else { format!("{heard:?}") };
    Outcome {
        who: "the idle connection",
        saw: format!("{end} at {:.2} s", after.as_secs_f64()),
        is_as_promised: is_tidy && first.status == 200 && first.body == b"ok\n" && !first.closes(),
    }
}

fn late_outcome(attempt: io::Result<TcpStream>, after: Duration) -> Outcome {
    let error = attempt.err().map(|error| error.kind());
    let saw = error.map_or("accepted".into(), |kind| kind.to_string());
    Outcome {
        who: "a new connection",
        saw: format!("{saw} at {:.2} s", after.as_secs_f64()),
        is_as_promised: error == Some(io::ErrorKind::ConnectionRefused),
    }
}

fn request(address: SocketAddr, target: &str) -> Result<BufReader<TcpStream>> {
    let mut stream = http::connect(address, PATIENCE)?;
    stream.write_all(http::get(target).as_bytes())?;
    Ok(BufReader::new(stream))
}

/// With its default settings, whatever the shell has.
fn start(program: &Path, trace_file: &Path) -> io::Result<Process> {
    process_rig::kill_on_interrupt()?;
    Process::spawn(Command::new(program).env_clear().env("PORT", "0").env("TRACE_FILE", trace_file))
}
