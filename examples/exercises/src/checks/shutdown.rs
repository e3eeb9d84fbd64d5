//! Exercise 1: signals to the tasks API, and what becomes of its requests and its file.

use std::path::PathBuf;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use lessons::stage::{Connection, Outcome, PATIENCE, get};
use process_rig::Signal;

use super::program::{Check, NEVER_MS, Program, run_in_order};
use super::{Checked, Exercise, expect, expect_that};

pub const EXERCISE: Exercise = Exercise {
    number: 1,
    title: "Shut down a tasks API",
    page: "exercise-1-shutdown.md",
    cargo_flag: "--bin",
    checks: |path, report| run_in_order(path, report, CHECKS, TasksFile::new),
};

const NO_DEADLINE: (&str, &str) = ("SHUTDOWN_TIMEOUT_MS", NEVER_MS);
/// The value of the two settings below.
const SHORT: Duration = Duration::from_millis(700);
const SHORT_DELAY: (&str, &str) = ("DRAIN_DELAY_MS", "700");
const SHORT_DEADLINE: (&str, &str) = ("SHUTDOWN_TIMEOUT_MS", "700");
const PROBE_INTERVAL: Duration = Duration::from_millis(10);
const CREATED: Outcome = Outcome::Answered(201);

const CHECKS: &[Check<TasksFile>] = &[
    ("SIGTERM ends an idle server, and its tasks are saved", &[NO_DEADLINE], |server, file| {
        ends_when_idle(server, file, Signal::TERM)
    }),
    ("SIGINT does the same", &[NO_DEADLINE], |server, file| {
        ends_when_idle(server, file, Signal::INT)
    }),
    ("a request in flight finishes, and its task is saved", &[NO_DEADLINE], finishes_a_request),
    ("new clients are refused while it finishes", &[NO_DEADLINE], refuses_newcomers),
    (
        "/readyz says 503 during the drain delay, and the rest still works",
        &[("DRAIN_DELAY_MS", "300000"), NO_DEADLINE],
        turns_not_ready,
    ),
    ("the drain delay ends, and a second signal changes nothing", &[SHORT_DELAY], stops_once),
    ("the deadline cuts a stuck request, and the tasks are saved", &[SHORT_DEADLINE], gives_up),
];

fn ends_when_idle(server: &Program, file: &TasksFile, signal: Signal) -> Checked {
    add(server, "buy milk")?;
    server.signal(signal)?;
    server.expect_exit(
        0,
        "If the signal ended it, who was listening (lesson 2)? If it stayed, what still keeps the \
         loop alive (lesson 1)?",
    )?;
    file.expect("buy milk", "Where are the tasks until the store has closed (lesson 6)?")?;
    expect_main_returned(server)
}

fn finishes_a_request(server: &Program, file: &TasksFile) -> Checked {
    let mut client = begin_adding(server, "walk the dog", "1000")?;
    server.signal(Signal::TERM)?;
    let hint = "What does this request still need after the signal, and when does that close \
                (lessons 3 and 6)?";
    expect("a POST that was running at SIGTERM", client.receive().outcome, CREATED, hint)?;
    server.expect_exit(0, "Nothing was cut short. What should happen after the last answer?")?;
    file.expect("walk the dog", "Was the file written before or after the request finished?")
}

fn refuses_newcomers(server: &Program, _: &TasksFile) -> Checked {
    let _client = begin_adding(server, "never ends", NEVER_MS)?;
    server.signal(Signal::TERM)?;
    let hint = "If new requests keep coming, can the drain ever end (lesson 3)?";
    expect("a new client", probe_until(server, Outcome::Refused), Outcome::Refused, hint)
}

fn turns_not_ready(server: &Program, _: &TasksFile) -> Checked {
    let (ready, not_ready) = (Outcome::Answered(200), Outcome::Answered(503));
    let hint = "Would a load balancer ever send this server a request?";
    expect("before SIGTERM, GET /readyz", get(server.address, "/readyz").outcome, ready, hint)?;
    server.signal(Signal::TERM)?;
    let hint = "A load balancer does not get the signal. How does it find out, and what happens to \
                the requests that it sends until then (lesson 5)?";
    expect("after SIGTERM, GET /readyz", probe_until(server, not_ready), not_ready, hint)?;
    expect("during the delay, GET /tasks", get(server.address, "/tasks").outcome, ready, hint)?;
    expect(
        "during the delay, POST /tasks",
        post(server, "late", "0")?.receive().outcome,
        CREATED,
        hint,
    )
}

fn stops_once(server: &Program, _: &TasksFile) -> Checked {
    let began = Instant::now();
    server.signal(Signal::TERM)?;
    // Two signals in one turn would arrive as one.
    probe_until(server, Outcome::Answered(503));
    server.signal(Signal::TERM)?;
    server.signal(Signal::INT)?;
    server.expect_exit(
        0,
        "A supervisor may send the signal more than once. How often do your steps run then?",
    )?;
    expect_no_sooner(began, "Which setting says how long to go on serving?")
}

fn gives_up(server: &Program, file: &TasksFile) -> Checked {
    add(server, "buy milk")?;
    let mut client = begin_adding(server, "never ends", NEVER_MS)?;
    let began = Instant::now();
    server.signal(Signal::TERM)?;
    // Sooner than the 5 s after which the server would answer 504 by itself.
    client.set_patience(Duration::from_secs(4))?;
    let hint = "What bounds the shutdown if a request never finishes (lessons 1 and 7)?";
    let subject = "with SHUTDOWN_TIMEOUT_MS=700, the stuck request";
    expect(subject, client.receive().outcome, Outcome::Answered(504), hint)?;
    expect_no_sooner(began, "Which setting says how long a request may go on?")?;
    server.expect_exit(
        1,
        "How does the supervisor learn that work was cut? And the stuck handler still has its \
         timer: does cutting its connection end the loop (lesson 8)?",
    )?;
    file.expect("buy milk", "One request failed. Should the other tasks be lost with it?")?;
    expect_main_returned(server)
}

fn expect_no_sooner(began: Instant, think_about: &'static str) -> Checked {
    let (took, expected) = (began.elapsed(), format!("a wait of {SHORT:?} from the signal"));
    expect_that(took >= SHORT, expected, format!("one of {took:.0?}"), think_about)
}

fn expect_main_returned(server: &Program) -> Checked {
    expect_that(
        server.process.log.text().contains("main is returning"),
        "the line `main is returning`",
        "the process ended without it",
        "What is skipped when a process ends in the middle of a callback (lesson 3)?",
    )
}

/// Asks `/readyz` as a load balancer would, and returns the last outcome.
fn probe_until(server: &Program, wanted: Outcome) -> Outcome {
    let began = Instant::now();
    loop {
        let outcome = get(server.address, "/readyz").outcome;
        if outcome == wanted || outcome == Outcome::Refused || began.elapsed() > PATIENCE {
            return outcome;
        }
        thread::sleep(PROBE_INTERVAL);
    }
}

fn post(server: &Program, title: &str, delay_ms: &str) -> Checked<Connection> {
    let mut client = Connection::open(server.address)?;
    let head = format!("POST /tasks?delay_ms={delay_ms} HTTP/1.1\r\nHost: localhost\r\n");
    client.send_raw(&format!("{head}Content-Length: {}\r\n\r\n{title}", title.len()))?;
    Ok(client)
}

/// Returns once the handler is running.
fn begin_adding(server: &Program, title: &str, delay_ms: &str) -> Checked<Connection> {
    let client = post(server, title, delay_ms)?;
    server.process.log.wait_for(&format!("adding {title:?}"), PATIENCE)?;
    Ok(client)
}

fn add(server: &Program, title: &str) -> Checked {
    let outcome = post(server, title, "0")?.receive().outcome;
    expect("before any signal, POST /tasks", outcome, CREATED, "Is anything closed too early?")
}

struct TasksFile(PathBuf);

impl TasksFile {
    fn new(server: &mut Command) -> Checked<TasksFile> {
        let path = env::current_exe()?.with_file_name(format!("tasks-{}.txt", process::id()));
        server.env("TASKS_FILE", &path);
        Ok(TasksFile(path))
    }

    fn expect(&self, title: &str, think_about: &'static str) -> Checked {
        let got = fs::read_to_string(&self.0).map(|text| format!("has {:?}", text.trim_end()));
        let got = got.unwrap_or("was never written".to_owned());
        expect("the tasks file", got, format!("has {title:?}"), think_about)
    }
}

impl Drop for TasksFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
