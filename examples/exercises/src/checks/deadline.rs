//! Exercise 3: the checker is both the client and the other service, so it sees each call end.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use lessons::stage::{Connection, Outcome, PATIENCE};
use process_rig::Signal;

use super::program::{Check, NEVER_MS, Program, run_in_order};
use super::{Checked, Exercise, expect, expect_that};

pub const EXERCISE: Exercise = Exercise {
    number: 3,
    title: "Write the deadline middleware",
    page: "exercise-3-deadline.md",
    cargo_flag: "--bin",
    checks: |path, report| run_in_order(path, report, CHECKS, Service::new),
};

const LIMIT: Duration = Duration::from_secs(2);
const LIMITED: (&str, &str) = ("DEADLINE_MS", "2000");
const UNLIMITED: (&str, &str) = ("DEADLINE_MS", NEVER_MS);
const ACCEPT_INTERVAL: Duration = Duration::from_millis(5);
const MAX_CALL_BYTES: u64 = 32 << 10;
const TIMED_OUT: Outcome = Outcome::Answered(504);

const CHECKS: &[Check<Service>] = &[
    ("an answer that comes in time gets through", &[UNLIMITED], answers_in_time),
    ("at the deadline the call stops, and that request alone gets 504", &[LIMITED], times_out),
    ("two calls for one request share its deadline", &[LIMITED], shares_the_deadline),
    ("the call stops when the client hangs up", &[UNLIMITED], follows_the_client),
    (
        "a finished request's deadline does not hold up a shutdown",
        &[UNLIMITED, ("SHUTDOWN_TIMEOUT_MS", "3000")],
        leaves_no_timer,
    ),
];

fn answers_in_time(server: &Program, service: &Service) -> Checked {
    let hint = "Does the request reach its handler? Has its time run out before it began?";
    let (mut client, call) = ask(server, service, "/price", hint)?;
    call.answer();
    let reply = client.receive();
    expect("GET /price", reply.outcome, Outcome::Answered(200), hint)?;
    expect("its body was", &*reply.text(), "42", hint)
}

fn times_out(server: &Program, service: &Service) -> Checked {
    let began = Instant::now();
    let (mut client, call) = ask(server, service, "/price", "Does it reach its handler?")?;
    let hint = "The other service never answers. What tells the call to give up (lesson 7)? If the \
                status is 502, what reason was the call given?";
    expect("with DEADLINE_MS=2000, GET /price", client.receive().outcome, TIMED_OUT, hint)?;
    let (took, hint) = (began.elapsed(), "Where does your time limit come from?");
    expect_that(took >= LIMIT, "504 after 2 s", format!("504 after {took:.0?}"), hint)?;
    call.expect_closed("The client has its answer. Does that stop the work (lesson 7)?")?;
    answers_in_time(server, service)
}

/// Compares two requests with each other, and not with a clock: a slow machine delays both alike.
fn shares_the_deadline(server: &Program, service: &Service) -> Checked {
    let hint = "When does a request's time begin: once, or again for each call?";
    let (mut earlier, first_call) = ask(server, service, "/quote", hint)?;
    let (mut later, _never_answered) = ask(server, service, "/price", hint)?;
    thread::sleep(LIMIT * 3 / 4); // The first call uses up most of the time.
    first_call.answer();
    expect("GET /price", later.receive().outcome, TIMED_OUT, hint)?;
    earlier.set_patience(LIMIT * 3 / 8)?;
    let subject = "2 s after it began, a GET /quote whose first call took 1.5 s";
    expect(subject, earlier.receive().outcome, TIMED_OUT, hint)
}

fn follows_the_client(server: &Program, service: &Service) -> Checked {
    let (client, call) = ask(server, service, "/price", "Does it reach its handler?")?;
    drop(client);
    call.expect_closed(
        "There is time left, but nobody is waiting. How does a handler learn that? Can a call have \
         two reasons to stop?",
    )
}

fn leaves_no_timer(server: &Program, service: &Service) -> Checked {
    answers_in_time(server, service)?;
    server.signal(Signal::TERM)?;
    server.expect_exit(0, "The request is over. What is still keeping the loop alive (lesson 1)?")
}

/// Sends a request, and waits for the call that it causes.
fn ask(
    server: &Program,
    service: &Service,
    target: &str,
    think_about: &'static str,
) -> Checked<(Connection, Call)> {
    let mut client = Connection::open(server.address)?;
    client.send(target)?;
    let call = service.next_call();
    let expected = format!("a call to the other service for GET {target}");
    expect_that(call.is_ok(), expected, format!("none within {PATIENCE:?}"), think_about)?;
    Ok((client, call?))
}

/// The other service. It answers a call only when a check says so.
struct Service(TcpListener);

impl Service {
    fn new(server: &mut Command) -> Checked<Service> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        // The standard library's `accept` takes no timeout.
        listener.set_nonblocking(true)?;
        server.env("SERVICE", format!("http://{}", listener.local_addr()?));
        Ok(Service(listener))
    }

    fn next_call(&self) -> io::Result<Call> {
        let began = Instant::now();
        loop {
            match self.0.accept() {
                Ok((socket, _)) => return Call::read(socket),
                Err(error) if began.elapsed() > PATIENCE => return Err(error),
                Err(_) => thread::sleep(ACCEPT_INTERVAL),
            }
        }
    }
}

struct Call(TcpStream);

impl Call {
    fn read(socket: TcpStream) -> io::Result<Call> {
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        for line in BufReader::new((&socket).take(MAX_CALL_BYTES)).lines() {
            if line?.is_empty() {
                return Ok(Call(socket));
            }
        }
        Err(ErrorKind::UnexpectedEof.into())
    }

    fn answer(mut self) {
        // If the server has given up on the call, what its client gets will show that.
        let _ = self
            .0
            .write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n42");
    }

    fn expect_closed(mut self, think_about: &'static str) -> Checked {
        let is_closed = match self.0.read(&mut [0]) {
            Ok(count) => count == 0,
            Err(error) => error.kind() == ErrorKind::ConnectionReset,
        };
        let got = format!("it was still open after {PATIENCE:?}");
        expect_that(is_closed, "the call's connection is closed", got, think_about)
    }
}
