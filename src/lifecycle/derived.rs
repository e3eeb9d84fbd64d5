//! The values that two settings decide together, in whichever order those are set.

use super::Config;
use crate::Limits;
use crate::net::{Address, address};

pub(super) const DEFAULT_HOST: &str = "127.0.0.1";

/// What [`Config::set`] remembers for its later calls.
#[derive(Clone, Debug)]
pub(super) struct Derived {
    /// The host for `PORT`, as it goes before the colon.
    host: String,
    /// What `LISTEN` gave, which `LISTEN_HOST` leaves alone.
    listen: Option<String>,
    /// The default of `MAX_BUFFERED_BYTES` as it now stands, or `None` once that is set.
    default_buffered_bytes: Option<u64>,
}

impl Default for Derived {
    fn default() -> Derived {
        let default_buffered_bytes = Some(Limits::default().max_buffered_bytes);
        Derived { host: DEFAULT_HOST.into(), listen: None, default_buffered_bytes }
    }
}

/// Configurations with the same values are equal, however they came by them.
impl PartialEq for Derived {
    fn eq(&self, _: &Derived) -> bool {
        true
    }
}

impl Eq for Derived {}

impl Config {
    pub(super) fn set_port(&mut self, port: u16) {
        self.listen = format!("{}:{port}", self.derived.host);
        self.derived.listen = None;
    }

    /// `None` if `text` is not a host.
    pub(super) fn set_host(&mut self, text: &str) -> Option<()> {
        self.derived.host = parse_host(text)?;
        let is_from_listen = self.derived.listen.as_ref() == Some(&self.listen);
        if let Some(port) = only_port(&self.listen).filter(|_| !is_from_listen) {
            self.set_port(port);
        }
        Some(())
    }

    pub(super) fn set_addresses(&mut self, addresses: &str) {
        self.listen = addresses.into();
        self.derived.listen = Some(addresses.into());
    }

    /// A body that is allowed must fit the bound on all of them, unless someone chose that bound.
    pub(super) fn set_max_body_bytes(&mut self, bytes: u64) {
        self.limits.max_body_bytes = bytes;
        if self.derived.default_buffered_bytes == Some(self.limits.max_buffered_bytes) {
            self.limits.max_buffered_bytes = bytes.max(Limits::default().max_buffered_bytes);
            self.derived.default_buffered_bytes = Some(self.limits.max_buffered_bytes);
        }
    }

    pub(super) fn set_max_buffered_bytes(&mut self, bytes: u64) {
        self.limits.max_buffered_bytes = bytes;
        self.derived.default_buffered_bytes = None;
    }
}

/// Puts an IPv6 address in brackets, if it has none.
fn parse_host(text: &str) -> Option<String> {
    let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    let host = if bare.contains(':') { format!("[{bare}]") } else { bare.into() };
    let is_one_host = only_port(&format!("{host}:0")).is_some() && !bare.contains(['[', ']']);
    is_one_host.then_some(host)
}

/// The port, if `addresses` is a single TCP address.
fn only_port(addresses: &str) -> Option<u16> {
    let is_path = matches!(Address::literal(addresses), Some(Address::Unix(_)));
    let is_single = address::are_well_formed(addresses) && !addresses.contains(',');
    addresses.rsplit(':').next()?.parse().ok().filter(|_| is_single && !is_path)
}
