//! The process's listeners: those that a supervisor or a predecessor passed in, and those it binds.

use std::cell::RefCell;
use std::io;
use std::os::fd::RawFd;
use std::sync::{Arc, Weak};

use super::systemd;
use crate::sockets::address::{cannot_listen, scheme_of};
use crate::sockets::{Address, Listener, ListeningSocket, Protocol};
use crate::{Loop, sys};

/// Who made a listener. It stays the same through every handover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// This process or a predecessor, which asked for this address. Its port may be 0.
    Bound(Address),
    /// A supervisor, which keeps a copy for the next process.
    Supervisor,
}

#[derive(Default)]
pub(super) struct Listeners {
    /// Inherited, and not yet asked for.
    unclaimed: RefCell<Vec<(Listener, Origin)>>,
    /// What has been given out, in order. A listener closes when its server lets go of it.
    claimed: RefCell<Vec<(Weak<ListeningSocket>, Origin)>>,
}

impl Listeners {
    pub fn take_from_systemd(lp: &mut Loop) -> io::Result<Listeners> {
        let listeners = Listeners::default();
        for number in systemd::take_passed_descriptors(lp)? {
            listeners.inherit(number, Origin::Supervisor)?;
        }
        Ok(listeners)
    }

    /// Takes the descriptor that this process was started with as `number`.
    pub fn inherit(&self, number: RawFd, origin: Origin) -> io::Result<Arc<ListeningSocket>> {
        let listener = sys::inherit::take_descriptor(number).and_then(Listener::adopt);
        let listener = listener.map_err(|error| {
            cannot_listen(&format_args!("inherited descriptor {number}"), error)
        })?;
        let socket = listener.socket.clone();
        self.unclaimed.borrow_mut().push((listener, origin));
        Ok(socket)
    }

    /// An inherited listener for each of `addresses` that has one, and a new one for the rest.
    pub fn claim(&self, addresses: &str, protocol: Protocol) -> io::Result<Vec<Listener>> {
        Listener::open_each(addresses, |address| {
            let asked = Origin::Bound(address.clone());
            let inherited = self.claim_first(protocol, |it, origin| {
                it.socket.address == *address || *origin == asked
            });
            inherited.map_or_else(
                || Ok(self.give_out(Listener::bind_one(address, protocol)?, asked)),
                Ok,
            )
        })
    }

    /// A supervisor's sockets take the place of `addresses`, which then only give their schemes.
    pub fn claim_main(&self, addresses: &str) -> io::Result<Vec<Listener>> {
        let next = || self.claim_first(Protocol::Stream, |_, origin| *origin == Origin::Supervisor);
        let with_scheme =
            |it: Listener| Listener { scheme: scheme_of(&it.socket.address, addresses), ..it };
        let passed: Vec<Listener> = std::iter::from_fn(next).map(with_scheme).collect();
        // Nothing would ever read it, and its senders would not be told.
        if let Some((left, _)) =
            self.unclaimed.borrow().iter().find(|(_, origin)| *origin == Origin::Supervisor)
        {
            let why = "it is not a listening stream socket, and serve_udp has not asked for it";
            let what = format!("the inherited socket {}", left.socket.address);
            return Err(cannot_listen(&what, io::Error::other(why)));
        }
        if passed.is_empty() { self.claim(addresses, Protocol::Stream) } else { Ok(passed) }
    }

    /// Those given out that are still open.
    pub fn claimed(&self) -> Vec<(Arc<ListeningSocket>, Origin)> {
        let claimed = self.claimed.borrow();
        claimed.iter().filter_map(|(it, origin)| Some((it.upgrade()?, origin.clone()))).collect()
    }

    #[cfg(feature = "restart")]
    pub fn all(&self) -> Vec<(Arc<ListeningSocket>, Origin)> {
        let unclaimed = self.unclaimed.borrow();
        let unclaimed = unclaimed.iter().map(|(it, origin)| (it.socket.clone(), origin.clone()));
        unclaimed.chain(self.claimed()).collect()
    }

    #[cfg(feature = "restart")]
    pub fn close_unclaimed(&self) {
        self.unclaimed.take();
    }

    fn claim_first(
        &self,
        protocol: Protocol,
        fits: impl Fn(&Listener, &Origin) -> bool,
    ) -> Option<Listener> {
        let mut unclaimed = self.unclaimed.borrow_mut();
        let index = unclaimed
            .iter()
            .position(|(it, origin)| it.socket.protocol() == protocol && fits(it, origin))?;
        let (listener, origin) = unclaimed.remove(index);
        Some(self.give_out(listener, origin))
    }

    fn give_out(&self, listener: Listener, origin: Origin) -> Listener {
        self.claimed.borrow_mut().push((Arc::downgrade(&listener.socket), origin));
        listener
    }
}
