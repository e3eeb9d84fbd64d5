//! A real server on loopback sockets, in the test's own thread and on a manual clock.
//!
//! A client that would block turns the loop instead. Time moves only when the test says so.

use std::cell::{Cell, RefCell, RefMut};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::rc::Rc;
use std::time::{Duration, Instant};

use lastcall::{
    AbortReason, Drained, Ending, Handler, Limits, Listener, Loop, Responder, Router, Server,
    with_state,
};

use crate::support::PATIENCE;
use crate::support::client::{Response, get};

/// More than the kernel buffers for a client that does not read.
pub const FLOOD_BYTES: usize = 48 << 20;

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

/// The head of a POST, with `headers` after its Host.
pub fn post_head(target: &str, headers: &str) -> String {
    format!("POST {target} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n")
}

/// What the server has done, as the application sees it.
#[derive(Default)]
pub struct Seen {
    /// The target of each request whose handler ran.
    pub ran: Vec<String>,
    pub held: Vec<Responder>,
    pub aborts: Vec<AbortReason>,
    pub completed: Vec<(Option<u16>, Ending)>,
    pub drained: Option<Drained>,
}

/// The routes that every rig has, added to a test's own.
fn with_common_routes(routes: Router, seen: &Rc<RefCell<Seen>>) -> impl Handler {
    let hold = with_state(seen, |seen, _, _, res| {
        let listener = seen.clone();
        res.signal().on_abort(move |_, reason| listener.borrow_mut().aborts.push(reason));
        seen.borrow_mut().held.push(res);
    });
    let seen = seen.clone();
    routes
        .route("GET", "/hold", hold)
        .get("/say/{word}", |_, req, res| res.text(req.param("word").unwrap()))
        .post("/echo", |_, req, res| res.bytes(req.body()))
        .get("/flood", |_, _, res| res.bytes(vec![0; FLOOD_BYTES]))
        .wrap(move |lp, req, res, next| {
            seen.borrow_mut().ran.push(req.target().into());
            next.call(lp, req, res)
        })
}

#[derive(Clone)]
pub struct Rig {
    lp: Rc<RefCell<Loop>>,
    seen: Rc<RefCell<Seen>>,
    pub server: Server,
    pub addresses: Vec<SocketAddr>,
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with_routes(Router::new())
    }

    pub fn with_routes(routes: Router) -> Rig {
        Rig::start("127.0.0.1:0", Limits::default(), routes)
    }

    pub fn with_limits(change: impl FnOnce(&mut Limits)) -> Rig {
        Rig::start("127.0.0.1:0", limits(change), Router::new())
    }

    pub fn start(addresses: &str, limits: Limits, routes: Router) -> Rig {
        Rig::around(addresses, limits, routes, |routes| routes)
    }

    /// Serves what `wrap` makes of the routes, the common ones included.
    pub fn around<H: Handler>(
        addresses: &str,
        limits: Limits,
        routes: Router,
        wrap: impl FnOnce(Box<dyn Handler>) -> H,
    ) -> Rig {
        Rig::build(Listener::bind(addresses).unwrap(), limits, routes, wrap)
    }

    /// On listeners that `prepare` has changed.
    pub fn start_with(
        addresses: &str,
        prepare: impl Fn(Listener) -> Listener,
        limits: Limits,
        routes: Router,
    ) -> Rig {
        let listeners = Listener::bind(addresses).unwrap().into_iter().map(prepare);
        Rig::build(listeners.collect(), limits, routes, |routes| routes)
    }

    fn build<H: Handler>(
        listeners: Vec<Listener>,
        limits: Limits,
        routes: Router,
        wrap: impl FnOnce(Box<dyn Handler>) -> H,
    ) -> Rig {
        let (mut lp, seen) = (Loop::with_manual_clock().unwrap(), Rc::default());
        let handler = wrap(Box::new(with_common_routes(routes, &seen)));
        let server = Server::start(&mut lp, listeners, limits, handler).unwrap();
        let observer = seen.clone();
        server.on_complete(&mut lp, move |_, done| {
            observer.borrow_mut().completed.push((done.status, done.ending));
        });
        let addresses = server.local_addrs(&lp).to_vec();
        Rig { lp: Rc::new(RefCell::new(lp)), seen, server, addresses }
    }

    pub fn lp(&self) -> RefMut<'_, Loop> {
        self.lp.borrow_mut()
    }

    pub fn seen(&self) -> RefMut<'_, Seen> {
        self.seen.borrow_mut()
    }

    /// The oldest responder that `/hold` is holding.
    pub fn take_held(&self) -> Responder {
        self.until(|| !self.seen().held.is_empty());
        self.seen().held.remove(0)
    }

    pub fn connections(&self) -> usize {
        self.server.connections(&self.lp())
    }

    pub fn advance(&self, millis: u64) {
        self.lp().run_for(ms(millis)).unwrap();
    }

    /// Turns the loop, with the clock standing still, until `done`.
    #[track_caller]
    pub fn until(&self, mut done: impl FnMut() -> bool) {
        let began = Instant::now();
        while !done() {
            assert!(began.elapsed() < PATIENCE, "it never happened");
            self.advance(0);
            std::thread::yield_now();
        }
    }

    /// Calls one of the server's methods, and lets it take effect.
    pub fn tell(&self, command: fn(Server, &mut Loop)) {
        command(self.server, &mut self.lp());
        self.advance(0);
    }

    pub fn close(&self) {
        let seen = self.seen.clone();
        self.server.close(&mut self.lp(), move |_, how| seen.borrow_mut().drained = Some(how));
        self.advance(0);
    }

    /// Lets time pass until the server has closed and left nothing on the loop. Returns how many
    /// requests it cut short.
    #[track_caller]
    pub fn finish(&self) -> usize {
        self.until(|| {
            self.advance(5);
            self.lp().active_handles().is_empty()
        });
        self.seen().drained.expect("the callback of `close`").cut_short()
    }

    pub fn connect(&self) -> Peer {
        self.connect_to(self.addresses[0])
    }

    pub fn connect_to(&self, address: SocketAddr) -> Peer {
        let peer = self.try_connect_unnoticed(address).expect("connecting");
        self.advance(0);
        peer
    }

    /// Leaves the connection in the accept queue.
    pub fn try_connect_unnoticed(&self, address: SocketAddr) -> io::Result<Peer> {
        let socket = TcpStream::connect_timeout(&address, PATIENCE)?;
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        Ok(Peer { stream: BufReader::new(Turning { socket, rig: self.clone() }) })
    }

    /// A new connection that has sent `bytes`.
    pub fn send(&self, bytes: impl AsRef<[u8]>) -> Peer {
        let mut peer = self.connect();
        peer.send(bytes);
        peer
    }
}

/// A socket that turns the loop where it would block.
pub struct Turning {
    socket: TcpStream,
    rig: Rig,
}

impl Turning {
    fn retry(&self, mut io: impl FnMut(&TcpStream) -> io::Result<usize>) -> io::Result<usize> {
        let mut result = Ok(0);
        self.rig.until(|| {
            result = io(&self.socket);
            !would_block(&result)
        });
        result
    }
}

impl Read for Turning {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.read(buffer))
    }
}

impl Write for Turning {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.rig.advance(0);
        Ok(())
    }
}

pub fn would_block(result: &io::Result<usize>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

pub struct Peer {
    pub stream: BufReader<Turning>,
}

impl Peer {
    /// For I/O behind the loop's back.
    pub fn socket(&self) -> &TcpStream {
        &self.stream.get_ref().socket
    }

    /// Sends `bytes`, and lets the server work on them.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Peer {
        let socket = self.stream.get_mut();
        socket.write_all(bytes.as_ref()).and_then(|()| socket.flush()).expect("sending");
        self
    }

    pub fn half_close(&mut self) {
        self.socket().shutdown(Shutdown::Write).unwrap();
        self.send("");
    }

    pub fn response(&mut self) -> Response {
        Response::read(&mut self.stream).expect("a whole response")
    }

    pub fn get(&mut self, target: &str) -> Response {
        self.send(get(target)).response()
    }

    /// Whether the server has sent nothing more, not even FIN.
    pub fn is_quiet(&self) -> bool {
        self.stream.buffer().is_empty() && would_block(&self.socket().peek(&mut [0]))
    }

    /// Asserts that the next response has `status` and `text` in its body, and leaves the
    /// connection open.
    #[track_caller]
    pub fn expect(&mut self, status: u16, text: &str) -> Response {
        self.expect_closing_or_not(status, text, false)
    }

    /// The same for a response that ends the connection.
    #[track_caller]
    pub fn expect_last(mut self, status: u16, text: &str) -> Response {
        let response = self.expect_closing_or_not(status, text, true);
        self.expect_eof();
        response
    }

    /// Asserts a tidy end: no more bytes, and no reset.
    #[track_caller]
    pub fn expect_eof(mut self) {
        assert_eq!(self.stream.read(&mut [0]).expect("EOF, not a reset"), 0, "more bytes came");
    }

    #[track_caller]
    pub fn expect_reset(mut self) {
        let end = io::copy(&mut self.stream, &mut io::sink());
        assert_eq!(end.map_err(|error| error.kind()), Err(ErrorKind::ConnectionReset));
    }

    #[track_caller]
    fn expect_closing_or_not(&mut self, status: u16, text: &str, closes: bool) -> Response {
        let response = self.response();
        assert_eq!((response.status, response.closes()), (status, closes), "{}", response.text());
        assert!(response.text().contains(text), "{:?} lacks {text:?}", response.text());
        response
    }
}

/// A reader without end, which counts the bytes taken from it.
#[derive(Clone, Default)]
pub struct Tap(pub Rc<Cell<usize>>);

impl Read for Tap {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        buffer.fill(0);
        self.0.set(self.0.get() + buffer.len());
        Ok(buffer.len())
    }
}
