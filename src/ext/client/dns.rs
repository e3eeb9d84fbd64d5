//! From a name to its addresses. The system's resolver blocks, so it runs before the loop does,
//! or on a pool.

use std::cell::RefCell;
use std::mem;
use std::net::{SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::Duration;

use super::ClientError;
use super::ClientErrorKind::Dns;
use super::origin::Origin;
use crate::Loop;
use crate::event_loop::Watch;
use crate::pool::{JobError, Pool};
use crate::util::Moment;

type Found = Result<Vec<SocketAddr>, ClientError>;

/// Blocks for as long as the system's resolver takes.
pub(super) fn look_up(origin: &Origin) -> Found {
    let found = (&*origin.name, origin.port).to_socket_addrs();
    found.map(Vec::from_iter).map_err(|error| Dns.because(format!("{}: {error}", origin.name)))
}

/// Starts a look-up, whose result goes to these addresses. It is a closure so that a program which
/// makes none is built without the pool's code.
pub(super) type Resolver = Box<dyn Fn(&mut Loop, Origin, Addresses)>;

pub(super) fn resolver_on(pool: Pool, ttl: Duration) -> Resolver {
    Box::new(move |lp, origin, addresses| {
        let job = move |_: &mut ()| look_up(&origin);
        pool.run(lp, job, move |lp, result| {
            let found = result.map_err(|error| match error {
                JobError::Failed(error) => error,
                JobError::Pool(refusal) => Dns.because(refusal),
            });
            addresses.looked_up(lp, found, ttl);
        });
    })
}

/// What is known of one name. All the calls that want it share one look-up.
#[derive(Clone, Default)]
pub(super) struct Addresses(Rc<RefCell<Record>>);

#[derive(Default)]
struct Record {
    known: Vec<SocketAddr>,
    fresh_until: Moment,
    is_looking: bool,
    waiting: Vec<Watch>,
    failure: Option<ClientError>,
}

impl Addresses {
    pub fn of(origin: &Origin) -> Addresses {
        let addresses = Addresses::default();
        if let Some(ip) = origin.ip() {
            addresses.set(vec![SocketAddr::new(ip, origin.port)], Moment::NEVER);
        }
        addresses
    }

    pub fn set(&self, known: Vec<SocketAddr>, fresh_until: Moment) {
        let mut record = self.0.borrow_mut();
        (record.known, record.fresh_until) = (known, fresh_until);
    }

    /// Starts a look-up if one is due, and resumes `watch` at its end if nothing is known so far.
    pub fn want(&self, lp: &mut Loop, watch: Watch, resolver: Option<&Resolver>, origin: &Origin) {
        let mut record = self.0.borrow_mut();
        let Some(resolver) = resolver.filter(|_| record.fresh_until <= lp.clock.cached()) else {
            return;
        };
        if record.known.is_empty() {
            record.waiting.push(watch);
        }
        if !mem::replace(&mut record.is_looking, true) {
            resolver(lp, origin.clone(), self.clone());
        }
    }

    pub fn stop_waiting(&self, watch: Watch) {
        self.0.borrow_mut().waiting.retain(|&waiting| waiting != watch);
    }

    /// `None` while the first are being looked up.
    pub fn get(&self) -> Result<Option<Vec<SocketAddr>>, ClientError> {
        const ADVICE: &str = "call Client::resolve at start-up, or use Client::with_dns_pool";
        match &*self.0.borrow() {
            Record { known, .. } if !known.is_empty() => Ok(Some(known.clone())),
            Record { is_looking: true, .. } => Ok(None),
            Record { failure, .. } => Err(failure.clone().unwrap_or_else(|| Dns.because(ADVICE))),
        }
    }

    /// Puts an address that works first, so that later calls do not wait for those that do not.
    pub fn prefer(&self, address: SocketAddr) {
        let known = &mut self.0.borrow_mut().known;
        if let Some(at) = known.iter().position(|&it| it == address) {
            known.swap(0, at);
        }
    }

    /// A failure leaves the old addresses, as a name server's outage need not become ours.
    fn looked_up(&self, lp: &mut Loop, found: Found, ttl: Duration) {
        let mut record = self.0.borrow_mut();
        record.is_looking = false;
        match found {
            // The application has given addresses of its own in the meantime.
            _ if record.fresh_until == Moment::NEVER => {}
            Ok(known) => (record.known, record.fresh_until) = (known, lp.clock.read().after(ttl)),
            Err(error) => record.failure = Some(error),
        }
        record.waiting.drain(..).for_each(|watch| lp.poller.resume(watch));
    }
}
