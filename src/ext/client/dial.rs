//! Getting a new connection: the name's addresses, then each of them in turn, then TLS.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use super::ClientErrorKind::{Connect, ConnectTimeout};
use super::host::Host;
use super::{Client, ClientError};
use crate::Loop;
use crate::event_loop::Watch;
use crate::net::Transport;
use crate::util::Moment;

pub(super) struct Dial {
    client: Client,
    host: Rc<Host>,
    watch: Watch,
    due: Moment,
    /// The next one last. `None` until the name has been looked up.
    untried: Option<Vec<SocketAddr>>,
    attempt: Option<Attempt>,
    /// What became of each address that has failed.
    failures: Vec<String>,
}

struct Attempt {
    transport: Transport,
    address: SocketAddr,
    due: Moment,
}

impl Dial {
    pub fn new(lp: &mut Loop, client: &Client, host: &Rc<Host>, watch: Watch) -> Dial {
        let due = lp.clock.cached().after(client.limits().connect_timeout);
        host.addresses.want(lp, watch, client.0.resolver.as_ref(), &host.origin);
        let (client, host) = (client.clone(), host.clone());
        Dial { client, host, watch, due, untried: None, attempt: None, failures: Vec::new() }
    }

    pub fn deadline(&self) -> Moment {
        self.attempt.as_ref().map_or(self.due, |attempt| attempt.due)
    }

    /// `None` until there is a connection.
    pub fn advance(&mut self, lp: &mut Loop) -> Result<Option<Transport>, ClientError> {
        if self.untried.is_none() {
            let Some(mut addresses) = self.host.addresses.get()? else { return Ok(None) };
            addresses.reverse();
            self.untried = Some(addresses);
        }
        loop {
            let Some(mut attempt) = self.attempt.take() else {
                self.try_next(lp)?;
                continue;
            };
            match attempt.transport.socket.is_connected() {
                Err(error) => self.failed(attempt.address, &error),
                Ok(true) if self.client.secure(&mut attempt.transport, &self.host.origin)? => {
                    self.host.addresses.prefer(attempt.address);
                    return Ok(Some(attempt.transport));
                }
                Ok(_) => {
                    self.attempt = Some(attempt);
                    return Ok(None);
                }
            }
        }
    }

    /// Gives up on the present address. An error if it was the last.
    pub fn time_out(&mut self) -> Result<(), ClientError> {
        match self.attempt.take() {
            Some(attempt) => self.failed(attempt.address, &io::ErrorKind::TimedOut.into()),
            None => self.failures.push("the name is still being looked up".to_owned()),
        }
        match self.untried.as_deref() {
            None | Some([]) => Err(ConnectTimeout.because(self.failures.join("; "))),
            Some(_) => Ok(()),
        }
    }

    fn try_next(&mut self, lp: &Loop) -> Result<(), ClientError> {
        let untried = self.untried.get_or_insert_default();
        let shares = untried.len() as u32;
        let address = untried.pop().ok_or_else(|| Connect.because(self.failures.join("; ")))?;
        // An address that drops packets must leave time for the rest.
        let due = lp.clock.cached().after(self.due.since(lp.clock.cached()) / shares);
        match Transport::connect(lp, address, self.watch) {
            Ok(transport) => self.attempt = Some(Attempt { transport, address, due }),
            Err(error) => self.failed(address, &error),
        }
        Ok(())
    }

    fn failed(&mut self, address: SocketAddr, error: &io::Error) {
        self.failures.push(format!("{address}: {error}"));
    }
}

impl Drop for Dial {
    fn drop(&mut self) {
        self.host.addresses.stop_waiting(self.watch);
    }
}
