//! `Proxy`, between a blocking client and an upstream that follows a script.

mod bodies;
mod closing;
mod headers;
mod leaving;
mod pooling;
mod scarcity;
mod tunnels;

use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Barrier};
use std::thread;

use lastcall::proxy::{Proxy, ProxyLimits};
use lastcall::{Handler, Limits, Listener, Loop, Sender, Server};

use crate::support::client::Client;
use crate::support::{HOUR, PATIENCE};

type Job = Box<dyn FnOnce(&mut Loop, Server, &Proxy) + Send>;

/// A proxy's server, on a thread of its own.
struct Front {
    address: SocketAddr,
    jobs: Sender<Job>,
    exit: Receiver<u8>,
    expected_exit: u8,
}

impl Front {
    fn new(url: &str) -> Front {
        Front::with(url, |_, _| {})
    }

    fn with(url: &str, change: impl FnOnce(&mut Limits, &mut ProxyLimits)) -> Front {
        Front::start(url, change, |listener| listener, |proxy| proxy)
    }

    fn start<H: Handler>(
        url: &str,
        change: impl FnOnce(&mut Limits, &mut ProxyLimits),
        adapt: impl FnOnce(Listener) -> Listener + Send + 'static,
        wrap: impl FnOnce(Proxy) -> H + Send + 'static,
    ) -> Front {
        let (mut limits, mut proxy_limits) = (Limits::default(), ProxyLimits::default());
        (limits.deadline, limits.max_body_bytes) = (None, u64::MAX);
        (proxy_limits.idle_timeout, proxy_limits.unrepeatable_idle_timeout) = (HOUR, HOUR);
        change(&mut limits, &mut proxy_limits);
        let (url, (started, start), (exited, exit)) =
            (url.to_owned(), mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            let (mut lp, proxy) = (Loop::new().unwrap(), Proxy::new(&url, proxy_limits).unwrap());
            let listener = adapt(Listener::bind("127.0.0.1:0").unwrap().remove(0));
            let server = Server::start(&mut lp, vec![listener], limits, wrap(proxy.clone()));
            let server = server.unwrap();
            let (jobs, channel) =
                lp.channel(8, move |lp, job: Job| job(lp, server, &proxy)).unwrap();
            lp.unref(channel);
            started.send((server.local_addr(&lp).unwrap(), jobs)).unwrap();
            exited.send(lp.run().unwrap().code()).is_ok()
        });
        let (address, jobs) = start.recv_timeout(PATIENCE).unwrap();
        Front { address, jobs, exit, expected_exit: 0 }
    }

    fn connect(&self) -> Client {
        Client::connect(self.address)
    }

    /// Runs `job` on the loop, and lets the loop act on it.
    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Loop, Server, &Proxy) -> T + Send + 'static,
    ) -> T {
        let (sender, answer) = mpsc::channel();
        let job: Job = Box::new(move |lp, server, proxy| {
            let value = job(lp, server, proxy);
            after_turns(lp, 3, move || sender.send(value).unwrap());
        });
        assert!(self.jobs.send(job).is_ok());
        answer.recv_timeout(PATIENCE).unwrap()
    }

    /// Begins to close, and returns what says that all has ended and nothing was cut short.
    fn close(&self, what: Closing) -> impl FnOnce() {
        let (sender, closed) = mpsc::channel();
        self.ask(move |lp, server, proxy| match what {
            Closing::Server => server.close(lp, move |_, it| sender.send(it.cut_short()).unwrap()),
            Closing::Proxy => proxy.close(lp, move |_| sender.send(0).unwrap()),
        });
        move || assert_eq!(closed.recv_timeout(PATIENCE), Ok(0))
    }
}

/// Every test checks that no call or tunnel is left to hold the loop.
impl Drop for Front {
    fn drop(&mut self) {
        let _ = self.jobs.send(Box::new(|lp, server, _| server.close(lp, |_, _| {})));
        if !thread::panicking() {
            assert_eq!(self.exit.recv_timeout(PATIENCE), Ok(self.expected_exit));
        }
    }
}

fn after_turns(lp: &mut Loop, turns: u32, then: impl FnOnce() + 'static) {
    match turns {
        0 => then(),
        _ => _ = lp.set_immediate(move |lp| after_turns(lp, turns - 1, then)),
    }
}

#[derive(Clone, Copy)]
enum Closing {
    Server,
    Proxy,
}

/// Two ends of a place where a script and its test wait for each other.
fn meeting() -> (impl Fn() + Clone + Send, impl Fn()) {
    let barrier = Arc::new(Barrier::new(2));
    let meet = move || _ = barrier.wait();
    (meet.clone(), meet)
}
