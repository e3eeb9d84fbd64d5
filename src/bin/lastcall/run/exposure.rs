//! Where an instance listens, and keeping other machines from reaching it there.
//!
//! Given a `PORT`, gunicorn and Node listen on every interface. A client that went there would get
//! around our TLS and our drain, and the application would believe its `X-Forwarded-For`.

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process;
use std::rc::Rc;
use std::time::Duration;

use lastcall::child::{Port, PortListener, ProcessGroup};
use lastcall::wait::Latch;
use lastcall::{Exit, Loop};

/// Each look has the kernel go through its table of sockets, which takes milliseconds on a large machine.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

pub struct PrivatePort {
    port: Port,
    group: ProcessGroup,
    may_be_exposed: bool,
    /// The listeners on public addresses that have been dealt with.
    public: RefCell<Vec<PortListener>>,
}

impl PrivatePort {
    pub fn new(port: Port, group: ProcessGroup, may_be_exposed: bool) -> PrivatePort {
        // A container has a network of its own, and publishes only the ports that it is told to.
        let may_be_exposed = may_be_exposed || process::id() == 1;
        PrivatePort { port, group, may_be_exposed, public: RefCell::default() }
    }

    pub fn number(&self) -> u16 {
        self.port.number()
    }

    /// The application may open another listener at any time, as when a worker restarts.
    pub fn keep_secure_until(self: Rc<Self>, lp: &mut Loop, stopped: &Latch<Exit>) {
        let timer = lp.set_interval(RECHECK_INTERVAL, move |_, _| {
            _ = self.secure().inspect_err(|why| log::error!("{why}"));
        });
        lp.unref(timer);
        stopped.on_open(move |lp, _| lp.clear_interval(timer));
    }

    /// Confines each new listener, and returns the addresses at which one may be reached.
    pub fn secure(&self) -> Result<Vec<SocketAddr>, String> {
        let ips: Vec<_> = match self.port.listeners() {
            Ok(listeners) => {
                listeners.iter().try_for_each(|listener| self.confine(listener))?;
                listeners.iter().flat_map(|it| ways_to(it.address().ip())).collect()
            }
            Err(_) if self.may_be_exposed => LOOPBACK.into(),
            Err(error) => {
                return Err(format!(
                    "cannot learn whether other machines can reach the application ({error}); \
                     have it listen on 127.0.0.1, and give --allow-exposed"
                ));
            }
        };
        Ok(ips.into_iter().map(|ip| SocketAddr::new(ip, self.number())).collect())
    }

    fn confine(&self, listener: &PortListener) -> Result<(), String> {
        let address = listener.address();
        if address.ip().is_loopback() || self.public.borrow().contains(listener) {
            return Ok(());
        }
        self.public.borrow_mut().push(*listener);
        let Err(error) = listener.confine_to_loopback(&self.group) else {
            log::info!("the application listens on {address}: confined that to this machine");
            return Ok(());
        };
        let fault = format!(
            "the application listens on {address}, where other machines can reach it around \
             lastcall, and that cannot be confined ({error})"
        );
        match self.port.listeners() {
            // It was only trying whether the port is free.
            Ok(listeners) if !listeners.contains(listener) => {}
            _ if self.may_be_exposed => log::info!("{fault}"),
            _ => {
                return Err(format!(
                    "{fault}; have it listen on 127.0.0.1, or give --allow-exposed"
                ));
            }
        }
        Ok(())
    }
}

/// A listener on `::` may or may not take IPv4 too, and a machine need not have `::1`.
fn ways_to(bound: IpAddr) -> Vec<IpAddr> {
    match bound {
        _ if !bound.is_unspecified() => vec![bound],
        IpAddr::V4(_) => LOOPBACK[..1].into(),
        IpAddr::V6(_) => LOOPBACK.into(),
    }
}
