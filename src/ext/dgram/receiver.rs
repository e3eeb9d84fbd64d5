//! Reading datagrams, and ceasing to without losing any that has come.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use mio::Interest;
use mio::unix::SourceFd;

use super::Socket;
use crate::event_loop::{Source, Watch};
use crate::stream::with_read_buffer;
use crate::util::Moment;
use crate::{Domain, Loop, Ready, sys};

/// Then a flood lets the loop's other sockets have their turn.
const DATAGRAMS_PER_TURN: usize = 64;

/// For a datagram that another core was already putting in the queue when we began to refuse.
const LAST_ARRIVALS: Duration = Duration::from_millis(20);

type OnMessage = Box<dyn FnMut(&mut Loop, &Socket, &[u8], SocketAddr)>;

pub(super) struct Receiver {
    socket: Socket,
    on_message: OnMessage,
    domain: Domain,
    /// For each of its sockets, until that is no longer read.
    watches: Vec<Option<Watch>>,
    closes_at: Moment,
}

impl Receiver {
    pub fn new(lp: &mut Loop, socket: Socket, on_message: OnMessage) -> io::Result<Receiver> {
        let (domain, watches) = (lp.domain(), Vec::new());
        let mut receiver =
            Receiver { socket, on_message, domain, watches, closes_at: Moment::NEVER };
        let shared = receiver.socket.0.clone();
        for (socket, part) in shared.sockets.iter().zip(0..) {
            let descriptor = socket.as_fd().as_raw_fd();
            let mut source = SourceFd(&descriptor);
            let watch = lp.poller.watch(&mut source, Interest::READABLE, (shared.handle.0, part));
            let watch = watch.inspect_err(|_| receiver.stop_reading_all(lp))?;
            receiver.watches.push(Some(watch));
        }
        Ok(receiver)
    }

    /// Says whether it has emptied the queue.
    fn read(&mut self, lp: &mut Loop, socket: &UdpSocket, buffer: &mut [u8]) -> bool {
        for _ in 0..DATAGRAMS_PER_TURN {
            match socket.recv_from(buffer) {
                Ok((size, from)) => {
                    // A dual-stack socket reports 192.0.2.1 as ::ffff:192.0.2.1.
                    let ip = from.ip().to_canonical();
                    let from = if ip.is_ipv4() { (ip, from.port()).into() } else { from };
                    lp.protect(|lp| {
                        self.domain.enter(lp);
                        (self.on_message)(lp, &self.socket, &buffer[..size], from);
                    });
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return true,
                // It is about something that we sent.
                Err(error) => log::debug!("on udp://{}: {error}", self.socket.local_addr()),
            }
        }
        false
    }

    /// Connected to itself, a socket keeps its queue, and every other sender is told that the port is
    /// closed. But one on all interfaces could then answer only this machine. So if it answers, it drops
    /// newcomers instead, and they notice that no answer comes.
    fn refuse(&self, socket: &UdpSocket, address: SocketAddr) -> io::Result<()> {
        let drop_new = || sys::drop_new_datagrams(socket.as_fd());
        match address.ip().is_unspecified() && self.socket.0.has_sent.get() {
            true => drop_new().or_else(|_| socket.connect(address)),
            false => socket.connect(address).or_else(|_| drop_new()),
        }
    }

    fn stop_reading(&mut self, lp: &mut Loop, part: usize) {
        let Some(watch) = self.watches[part].take() else { return };
        // A failure means that there was nothing to deregister.
        let descriptor = self.socket.0.sockets[part].as_fd().as_raw_fd();
        let _ = lp.poller.registry().deregister(&mut SourceFd(&descriptor));
        lp.poller.unwatch(watch);
        if self.watches.iter().all(Option::is_none) {
            lp.destroy(self.socket.handle());
        }
    }

    fn stop_reading_all(&mut self, lp: &mut Loop) {
        (0..self.watches.len()).for_each(|part| self.stop_reading(lp, part));
    }
}

impl Source for Receiver {
    fn on_ready(&mut self, lp: &mut Loop, part: u32, _: Ready) {
        let (part, socket) = (part as usize, self.socket.0.sockets[part as usize].clone());
        let (Some(watch), Some(udp)) = (self.watches[part], socket.udp()) else { return };
        let is_empty = socket.must_wait(watch) || with_read_buffer(|it| self.read(lp, udp, it));
        if !is_empty {
            lp.poller.resume(watch);
        } else if self.closes_at <= lp.clock.cached() {
            self.stop_reading(lp, part);
        } else {
            lp.poller.wake_by(watch, self.closes_at);
        }
    }

    fn on_deadline(&mut self, lp: &mut Loop, part: u32) {
        self.on_ready(lp, part, Ready::default());
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        if !self.socket.0.is_closing.get() || self.closes_at != Moment::NEVER {
            return;
        }
        self.closes_at = lp.clock.read().after(LAST_ARRIVALS);
        let socket = self.socket.clone();
        for (part, (udp, address)) in socket.each().enumerate() {
            if socket.0.sockets[part].is_shared() {
                log::info!("let go of udp://{address}, which stays open");
                self.stop_reading(lp, part);
            } else if let Err(error) = self.refuse(udp, address) {
                log::warn!(
                    "cannot make udp://{address} refuse, so a last datagram may be lost: {error}"
                );
            }
            self.watches[part].inspect(|&watch| lp.poller.resume(watch));
        }
    }

    fn on_close(mut self: Box<Self>, lp: &mut Loop) {
        self.stop_reading_all(lp);
        self.socket.0.closed.open(());
    }
}
