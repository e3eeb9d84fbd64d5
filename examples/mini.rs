//! An event loop, and an HTTP server on it that drops no request when it is stopped.
//!
//! Run `cargo run --example mini`, then `curl 'localhost:3800/slow?ms=5000'`, and press Ctrl-C
//! while the request waits. docs/mini.md walks through this file.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::process::ExitCode;
use std::str::FromStr;
use std::time::{Duration, Instant};

use libc::{SIGINT, SIGTERM};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use signal_hook_mio::v1_0::Signals;

// An event names its source by a token. Connections get the numbers after these.
const LISTENER: Token = Token(0);
const SIGNALS: Token = Token(1);

const MAX_HEAD_BYTES: usize = 16 * 1024;
const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
const STEPS_PER_TURN: usize = 64;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const LINGER: Duration = Duration::from_secs(2);

fn main() -> io::Result<ExitCode> {
    Server::listen(setting("PORT", 3800)?, Timeouts::from_environment()?)?.run()
}

// ---- The loop ----

struct Server {
    poll: Poll,
    signals: Signals,
    listener: Option<TcpListener>,
    connections: HashMap<Token, Connection>,
    last_token: Token,
    timers: Timers,
    timeouts: Timeouts,
    draining: bool,
    exit_code: ExitCode,
}

impl Server {
    fn listen(port: u16, timeouts: Timeouts) -> io::Result<Server> {
        let poll = Poll::new()?;
        // The self-pipe. A signal's handler only writes a byte to it, so the signal reaches the
        // loop as one more readable socket, and never interrupts a request half-way.
        let mut signals = Signals::new([SIGTERM, SIGINT])?;
        poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
        let mut listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], port)))?;
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        log(&format!("listening on http://{}", listener.local_addr()?));
        Ok(Server {
            poll,
            signals,
            listener: Some(listener),
            connections: HashMap::new(),
            last_token: SIGNALS,
            timers: Timers::default(),
            timeouts,
            draining: false,
            exit_code: ExitCode::SUCCESS,
        })
    }

    /// The event loop. Nothing tells it to stop: it ends when it has nothing left to wait for.
    fn run(mut self) -> io::Result<ExitCode> {
        while self.is_alive() {
            self.poll_io()?;
            self.run_timers();
        }
        Ok(self.exit_code)
    }

    fn is_alive(&self) -> bool {
        self.listener.is_some() || !self.connections.is_empty() || self.timers.any_referenced()
    }

    /// The only place where the program sleeps: until a socket is ready or a timer is due.
    fn poll_io(&mut self) -> io::Result<()> {
        let mut events = Events::with_capacity(256);
        match self.poll.poll(&mut events, self.timers.time_to_next()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {} // A signal woke us.
            result => result?,
        }
        for event in &events {
            self.on_ready(event.token());
        }
        Ok(())
    }

    fn on_ready(&mut self, token: Token) {
        match token {
            LISTENER => self.accept(),
            SIGNALS => self.on_signal(),
            connection => self.advance(connection),
        }
    }

    fn run_timers(&mut self) {
        let now = Instant::now();
        while let Some(task) = self.timers.pop_due(now) {
            match task {
                Task::Resume(token) => self.on_ready(token),
                Task::Timeout(token) => self.on_timeout(token),
                Task::CloseListener => self.close_listener(),
                Task::ForceExit => self.force_exit(),
            }
        }
    }
}

// ---- Timers ----

/// What to do when a timer is due. It is the timer's name too, so setting it again moves it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Task {
    Resume(Token),  // Go on with work that no new event will announce.
    Timeout(Token), // A connection has been in its state for long enough.
    CloseListener,
    ForceExit,
}

struct Timer {
    due: Instant,
    referenced: bool,
}

#[derive(Default)]
struct Timers {
    pending: HashMap<Task, Timer>,
}

impl Timers {
    fn set(&mut self, task: Task, delay: Duration) {
        self.pending.insert(task, Timer { due: Instant::now() + delay, referenced: true });
    }

    /// As in Node: the timer still fires, but the loop does not stay alive for it.
    fn unref(&mut self, task: Task) {
        self.pending.entry(task).and_modify(|timer| timer.referenced = false);
    }

    fn any_referenced(&self) -> bool {
        self.pending.values().any(|timer| timer.referenced)
    }

    fn time_to_next(&self) -> Option<Duration> {
        self.pending.values().map(|timer| timer.due.saturating_duration_since(Instant::now())).min()
    }

    fn pop_due(&mut self, now: Instant) -> Option<Task> {
        let due = self.pending.iter().filter(|(_, timer)| timer.due < now);
        let (&task, _) = due.min_by_key(|(_, timer)| timer.due)?;
        self.pending.remove(&task);
        Some(task)
    }
}

// ---- Many connections ----

impl Server {
    /// One event may stand for many clients, so this goes on until the kernel's queue is empty.
    fn accept(&mut self) {
        while let Some(listener) = &self.listener {
            match listener.accept().and_then(|(socket, _)| self.add(socket)) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // Most likely we are out of file descriptors, until some connection closes.
                Err(_) => return self.timers.set(Task::Resume(LISTENER), ACCEPT_RETRY),
            }
        }
    }

    fn add(&mut self, mut socket: TcpStream) -> io::Result<()> {
        self.last_token.0 += 1;
        let token = self.last_token;
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut socket, token, interest)?;
        self.connections.insert(token, Connection::new(socket));
        self.enter(token, State::Idle);
        Ok(())
    }

    /// Steps a connection until its socket would block. Only then is another event promised.
    fn advance(&mut self, token: Token) {
        for _ in 0..STEPS_PER_TURN {
            let Some(connection) = self.connections.get_mut(&token) else { return };
            connection.draining = self.draining;
            match connection.step() {
                Ok(state) if state == connection.state => {}
                Ok(state) => self.enter(token, state),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => return self.close(token),
            }
        }
        // This client has had its share. The others go first.
        self.timers.set(Task::Resume(token), Duration::ZERO);
    }

    /// Every state has a time limit, so no client can hold a socket for ever.
    fn enter(&mut self, token: Token, state: State) {
        let limit = match state {
            State::Idle if self.draining => self.timeouts.idle_grace,
            State::Idle => self.timeouts.keep_alive,
            State::Head => self.timeouts.headers,
            State::Body | State::Writing => self.timeouts.request,
            State::Handling(delay) => delay,
            State::Closing => LINGER,
        };
        self.timers.set(Task::Timeout(token), limit);
        self.connections.entry(token).and_modify(|connection| connection.state = state);
    }

    fn on_timeout(&mut self, token: Token) {
        // Input beats the timer: a request may have come since the last poll.
        self.advance(token);
        if self.timers.pending.contains_key(&Task::Timeout(token)) {
            return; // It had, and the connection is in a new state with a new timer.
        }
        let Some(connection) = self.connections.get_mut(&token) else { return };
        let state = match connection.state {
            State::Head | State::Body => connection.reject("408 Request Timeout"),
            State::Handling(_) => connection.respond("200 OK", b"done\n"),
            State::Idle | State::Writing | State::Closing => return self.close(token),
        };
        self.enter(token, state);
        self.advance(token);
    }

    fn close(&mut self, token: Token) {
        self.connections.remove(&token); // Dropping a socket closes it.
        self.timers.pending.remove(&Task::Timeout(token));
    }
}

// ---- The shutdown ----

impl Server {
    fn on_signal(&mut self) {
        if self.signals.pending().count() > 0 && !self.draining {
            log("shutting down");
            self.drain();
        }
    }

    /// Lets each thing that keeps the loop alive come to its end, without cutting any short.
    fn drain(&mut self) {
        // From now on each response says `Connection: close`, so busy clients leave.
        self.draining = true;

        // Closing the listener would reset the clients that are connected but not yet accepted.
        // So turn newcomers away first, and give the handshakes under way time to finish.
        #[cfg(target_os = "linux")]
        if let Some(Err(error)) = self.listener.as_ref().map(refuse_new_connections) {
            log(&format!("cannot refuse new connections, so one may be reset: {error}"));
        }
        self.timers.set(Task::CloseListener, self.timeouts.idle_grace);

        // An idle client's next request may be on the wire, so it too gets a moment.
        for (&token, connection) in &self.connections {
            if connection.state == State::Idle {
                self.timers.set(Task::Timeout(token), self.timeouts.idle_grace);
            }
        }

        // Left referenced, this timer would hold a finished server until the deadline.
        self.timers.set(Task::ForceExit, self.timeouts.shutdown);
        self.timers.unref(Task::ForceExit);
    }

    fn close_listener(&mut self) {
        self.accept();
        self.listener = None;
    }

    /// Even this does not call `exit`. It lets go of everything, and the loop ends by itself.
    fn force_exit(&mut self) {
        log(&format!("out of time, with {} connections open", self.connections.len()));
        self.exit_code = ExitCode::FAILURE;
        self.listener = None;
        self.connections.clear();
        self.timers.pending.clear();
    }
}

/// Ties the listener to a network interface that does not exist. No new client matches it, so the
/// kernel refuses them, while those that it has already let in stay in the queue.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn refuse_new_connections(listener: &TcpListener) -> io::Result<()> {
    use libc::{SO_BINDTOIFINDEX, SOL_SOCKET, c_int, setsockopt, socklen_t};
    let socket = std::os::fd::AsRawFd::as_raw_fd(listener);
    let no_such_interface = c_int::MAX;
    let (value, size) = ((&raw const no_such_interface).cast(), size_of::<c_int>() as socklen_t);
    // SAFETY: `value` points to `size` bytes, which outlive the call.
    let result = unsafe { setsockopt(socket, SOL_SOCKET, SO_BINDTOIFINDEX, value, size) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

// ---- One connection ----

/// What a connection is waiting for.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,               // The first byte of a request.
    Head,               // The rest of the request line and the headers.
    Body,               // The rest of the body.
    Handling(Duration), // A timer, which stands for slow work such as a database query.
    Writing,            // Room in the kernel for the rest of the response.
    Closing,            // The client to close its end.
}

struct Connection {
    socket: TcpStream,
    state: State,
    input: Vec<u8>,
    output: Vec<u8>,
    request: Request,
    draining: bool, // A copy of the server's.
}

impl Connection {
    fn new(socket: TcpStream) -> Connection {
        let (input, output, request) = Default::default();
        Connection { socket, state: State::Idle, input, output, request, draining: false }
    }

    /// The state machine. Does one small thing, and returns the state that follows.
    fn step(&mut self) -> io::Result<State> {
        match self.state {
            State::Idle if self.input.is_empty() => self.read(),
            State::Idle => Ok(State::Head),
            State::Head => match take_head(&mut self.input) {
                Ok(None) => self.read(),
                Ok(Some(request)) => {
                    self.request = request;
                    Ok(State::Body)
                }
                Err(status) => Ok(self.reject(status)),
            },
            State::Body if self.input.len() < self.request.body_length => self.read(),
            State::Body => Ok(self.route()),
            State::Handling(_) => Err(ErrorKind::WouldBlock.into()), // Until its timer is due.
            State::Writing if !self.output.is_empty() => self.write(),
            State::Writing if self.request.keep_alive => Ok(State::Idle),
            // Closing a socket with unread input resets it, which can destroy the response.
            // So close only our half, and discard what comes until the client closes too.
            State::Writing => self.socket.shutdown(Shutdown::Write).map(|()| State::Closing),
            State::Closing => self.read().inspect(|_| self.input.clear()),
        }
    }

    fn read(&mut self) -> io::Result<State> {
        let mut buffer = [0; 16 * 1024];
        match self.socket.read(&mut buffer)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()), // The client has closed.
            count => self.input.extend_from_slice(&buffer[..count]),
        }
        Ok(self.state)
    }

    fn write(&mut self) -> io::Result<State> {
        let count = self.socket.write(&self.output)?;
        self.output.drain(..count);
        Ok(self.state)
    }

    fn route(&mut self) -> State {
        let body: Vec<u8> = self.input.drain(..self.request.body_length).collect();
        if let Some(Ok(ms)) = self.request.line.strip_prefix("GET /slow?ms=").map(u16::from_str) {
            return State::Handling(Duration::from_millis(ms.into())); // `on_timeout` answers.
        }
        match self.request.line.as_str() {
            "GET /" => self.respond("200 OK", b"hello\n"),
            "POST /echo" => self.respond("200 OK", &body),
            _ => self.respond("404 Not Found", b"no such route\n"),
        }
    }

    fn respond(&mut self, status: &str, body: &[u8]) -> State {
        self.request.keep_alive &= !self.draining;
        let connection = if self.request.keep_alive { "keep-alive" } else { "close" };
        let headers = format!("Content-Length: {}\r\nConnection: {connection}", body.len());
        self.output = format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n").into_bytes();
        self.output.extend_from_slice(body);
        State::Writing
    }

    /// After a broken request we cannot tell where the next would begin, so this one is the last.
    fn reject(&mut self, status: &str) -> State {
        self.request.keep_alive = false;
        self.respond(status, b"")
    }
}

// ---- Just enough HTTP, and the settings ----

#[derive(Default)]
struct Request {
    line: String, // The method and the target, as in "GET /".
    body_length: usize,
    keep_alive: bool,
}

/// Takes a request's head off the front of `input`, once it is whole. An error is a status to send.
fn take_head(input: &mut Vec<u8>) -> Result<Option<Request>, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut head = httparse::Request::new(&mut headers);
    let head_length = match head.parse(&input[..input.len().min(MAX_HEAD_BYTES)]) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(_) if input.len() < MAX_HEAD_BYTES => return Ok(None),
        Ok(_) => return Err("431 Request Header Fields Too Large"),
        Err(_) => return Err("400 Bad Request"),
    };
    let (Some(method @ ("GET" | "POST")), Some(target)) = (head.method, head.path) else {
        return Err("501 Not Implemented");
    };
    let (mut body_length, mut keep_alive) = (0, head.version == Some(1));
    for header in head.headers.iter() {
        let value = String::from_utf8_lossy(header.value).to_lowercase();
        match header.name.to_lowercase().as_str() {
            "content-length" => body_length = value.parse().map_err(|_| "400 Bad Request")?,
            "transfer-encoding" => return Err("411 Length Required"),
            "connection" if value.contains("close") => keep_alive = false,
            _ => {}
        }
    }
    if body_length > MAX_BODY_BYTES {
        return Err("413 Content Too Large");
    }
    let line = format!("{method} {target}");
    input.drain(..head_length);
    Ok(Some(Request { line, body_length, keep_alive }))
}

struct Timeouts {
    headers: Duration,
    request: Duration,
    keep_alive: Duration,
    idle_grace: Duration,
    shutdown: Duration,
}

impl Timeouts {
    fn from_environment() -> io::Result<Timeouts> {
        let ms = |name, default| setting(name, default).map(Duration::from_millis);
        Ok(Timeouts {
            headers: ms("HEADERS_TIMEOUT_MS", 10_000)?,
            request: ms("REQUEST_TIMEOUT_MS", 30_000)?,
            keep_alive: ms("KEEP_ALIVE_TIMEOUT_MS", 75_000)?,
            idle_grace: ms("IDLE_GRACE_MS", 500)?,
            shutdown: ms("SHUTDOWN_TIMEOUT_MS", 8_000)?,
        })
    }
}

fn setting<T: FromStr>(name: &str, default: T) -> io::Result<T> {
    let Ok(text) = std::env::var(name) else { return Ok(default) };
    text.trim().parse().map_err(|_| io::Error::other(format!("{name} cannot be {text}")))
}

/// `eprintln!` panics if the reader of our output has gone, and a panic would drop every request.
fn log(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
