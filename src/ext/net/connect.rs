//! The client's end.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use mio::Interest;
use mio::net::{TcpStream, UnixStream};

use super::{NetLimits, Socket};
use crate::sockets::{self, Address, Transport, Upgraded};
use crate::stream::{Budget, Charge, StreamError};
use crate::wait::Latch;
use crate::{AbortController, Guard, Handle, Loop};

/// For each address.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Callback = Box<dyn FnOnce(&mut Loop, io::Result<Socket>)>;

/// Connects to `192.0.2.7:9000`, `localhost:9000` or `unix:/run/app.sock`, within 10 s.
///
/// Looking up any other name would block the loop. Do that at the start or on a
/// [pool](crate::pool), with [`ToSocketAddrs`](std::net::ToSocketAddrs), and give the address.
///
/// The connection keeps the loop alive, and holds a shutdown's drain, until it closes or is
/// [unreferenced](Socket::unref).
///
/// ```no_run
/// let mut lp = lastcall::Loop::new()?;
/// lastcall::net::connect(&mut lp, "localhost:9000", |_, socket| match socket {
///     Ok(socket) => {
///         socket.on_line(|_, _, line| println!("{line}"));
///         socket.write("hello\n").expect("a new socket has room");
///         socket.end();
///     }
///     Err(error) => eprintln!("{error}"),
/// });
/// lp.run()?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn connect(
    lp: &mut Loop,
    address: &str,
    callback: impl FnOnce(&mut Loop, io::Result<Socket>) + 'static,
) {
    let name = address.trim().trim_start_matches("tcp://");
    let (guard, callback) =
        (lp.guard(format!("the connection to {name}")), lp.domain().bind(callback));
    let attempt = Attempt {
        name: name.into(),
        left: addresses_of(name),
        guard,
        callback: Box::new(callback),
    };
    let why = "expected IP:PORT, localhost:PORT or unix:PATH; look a name up first, as that blocks";
    attempt.go_on(lp, io::Error::new(ErrorKind::InvalidInput, why));
}

/// The one to try first comes last.
fn addresses_of(name: &str) -> Vec<Address> {
    match name.to_ascii_lowercase().strip_prefix("localhost:").map(str::parse::<u16>) {
        Some(Ok(port)) => vec![
            Address::Tcp((Ipv6Addr::LOCALHOST, port).into()),
            Address::Tcp((Ipv4Addr::LOCALHOST, port).into()),
        ],
        _ => Vec::from_iter(Address::literal(name)),
    }
}

struct Attempt {
    name: String,
    left: Vec<Address>,
    guard: Guard,
    callback: Callback,
}

impl Attempt {
    /// Tries the next address, or else fails with the `error` of the last.
    fn go_on(mut self, lp: &mut Loop, error: io::Error) {
        let Some(address) = self.left.pop() else {
            let error =
                io::Error::new(error.kind(), format!("cannot connect to {}: {error}", self.name));
            return lp.callback_queue().defer(move |lp| {
                (self.callback)(lp, Err(error));
                drop(self.guard);
            });
        };
        let outcome = Latch::new(lp.callback_queue());
        let (socket, source) = match dial(lp, &address, &outcome) {
            Ok(dialling) => dialling,
            Err(error) => return self.go_on(lp, error),
        };
        let timed_out = outcome.clone();
        let timer = lp.set_timeout(CONNECT_TIMEOUT, move |_| {
            timed_out.open(Err(Rc::new(ErrorKind::TimedOut.into())));
        });
        outcome.on_open(move |lp, outcome| {
            lp.clear_timeout(timer);
            lp.destroy(source);
            match outcome {
                Ok(()) => self.finish(lp, socket, &address, source),
                Err(error) => self.go_on(lp, error.duplicate()),
            }
        });
    }

    /// A client has no server, so no drain is announced to it, and only its streams bound its memory.
    fn finish(self, lp: &mut Loop, socket: sockets::Socket, address: &Address, owner: Handle) {
        let charge = Charge::new(&Budget::new(u64::MAX, lp.callback_queue(), owner));
        let signals = [(); 2].map(|()| AbortController::new(lp).signal());
        let socket = Upgraded::new(Transport::new(socket), &[], charge, signals, Box::new(()));
        let socket =
            Socket::new(lp, socket, address.tcp(), &NetLimits::default(), Some(self.guard));
        (self.callback)(lp, socket);
    }
}

/// It watches a duplicate, so that the socket itself can be registered as soon as it is connected.
fn dial(
    lp: &mut Loop,
    address: &Address,
    outcome: &Latch<Result<(), Rc<io::Error>>>,
) -> io::Result<(sockets::Socket, Handle)> {
    let (duplicate, socket): (OwnedFd, _) = match address {
        Address::Tcp(address) => {
            let stream = TcpStream::connect(*address)?;
            stream.set_nodelay(true)?;
            (stream.as_fd().try_clone_to_owned()?, sockets::Socket::Tcp(stream))
        }
        Address::Unix(path) => {
            let stream = UnixStream::connect(path)?;
            (stream.as_fd().try_clone_to_owned()?, sockets::Socket::Unix(stream))
        }
    };
    let (outcome, duplicate) = (outcome.clone(), std::net::TcpStream::from(duplicate));
    let source = lp.watch(duplicate, Interest::WRITABLE, move |_, _, socket, _| {
        match (socket.take_error(), socket.peer_addr()) {
            (Ok(Some(error)) | Err(error), _) => outcome.open(Err(Rc::new(error))),
            (_, Err(error)) if error.kind() == ErrorKind::NotConnected => {}
            _ => outcome.open(Ok(())),
        }
    })?;
    Ok((socket, source.into()))
}
