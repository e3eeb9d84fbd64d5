//! The values that two settings decide together.

use std::net::SocketAddr;
use std::time::Duration;

use super::Config;
use crate::Limits;
use crate::sockets::{Address, address};

impl Config {
    pub(super) fn set_port(&mut self, port: u16) {
        self.listen = format!("{}:{port}", self.derived.host);
        self.derived.port = port;
    }

    /// It keeps the port of the address that it replaces. `None` if `text` is not a host.
    pub(super) fn set_host(&mut self, text: &str) -> Option<()> {
        self.derived.host = parse_host(text)?;
        self.set_port(only_port(&self.listen).unwrap_or(self.derived.port));
        Some(())
    }

    pub(super) fn set_drain_delay(&mut self, delay: Duration) {
        (self.drain_delay, self.derived.has_chosen_delay) = (delay, true);
    }

    pub(super) fn set_shutdown_timeout(&mut self, timeout: Duration) {
        (self.shutdown_timeout, self.derived.has_chosen_timeout) = (timeout, true);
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
    if format!("[{bare}]:0").parse::<SocketAddr>().is_ok() {
        return Some(format!("[{bare}]"));
    }
    let is_name = bare.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    // The last test turns away `unix`, which would make the port a path.
    (is_name && !bare.is_empty() && only_port(&format!("{bare}:0")).is_some()).then(|| bare.into())
}

/// The port, if `addresses` is a single TCP address.
fn only_port(addresses: &str) -> Option<u16> {
    let is_path = matches!(Address::literal(addresses), Some(Address::Unix(_)));
    let is_single = address::are_well_formed(addresses) && !addresses.contains(',');
    addresses.rsplit(':').next()?.parse().ok().filter(|_| is_single && !is_path)
}
