//! `GET /` on may_minihttp, with one worker thread. That library has no router, timeouts or drain,
//! and it ignores `Connection: close`.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};

use may_minihttp::{HttpService, HttpServiceFactory, Request, Response};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use socket2::SockRef;

struct Hello;

impl HttpService for Hello {
    fn call(&mut self, req: Request, res: &mut Response) -> io::Result<()> {
        res.header("Content-Type: text/plain; charset=utf-8");
        match (req.method(), req.path()) {
            ("GET", "/") => res.body("ok\n"),
            _ => res.status_code(404, "Not Found").body("not found\n"),
        }
        Ok(())
    }
}

impl HttpServiceFactory for Hello {
    type Service = Hello;

    /// The library binds its own listener, so this is the only place to set `TCP_NODELAY`.
    fn new_service(&self, id: usize) -> Hello {
        // SAFETY: the id is the new connection's descriptor, which the caller keeps open.
        let socket = unsafe { BorrowedFd::borrow_raw(id as RawFd) };
        if let Err(error) = SockRef::from(&socket).set_tcp_nodelay(true) {
            eprintln!("cannot set TCP_NODELAY: {error}");
        }
        Hello
    }
}

fn main() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    may::config().set_workers(1);
    let _server = Hello.start(contenders::address()?)?;
    signals.forever().next();
    Ok(())
}
