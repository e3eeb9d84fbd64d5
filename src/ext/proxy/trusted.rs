//! Whose word is taken for who the client is.

use std::net::IpAddr;
use std::str::FromStr;

use crate::ConfigError;
use crate::syntax::decimal;

const ACCEPTS: &str = "comma-separated IP addresses, ranges such as 10.0.0.0/8, and unix";

/// The proxies in front of a server. The default is nobody.
///
/// It is parsed from a list of addresses and CIDR ranges. The word `unix` stands for whoever can
/// connect to a Unix socket of the server's.
///
/// ```
/// let trusted: lastcall::proxy::TrustedProxies = "10.0.0.0/8, fd00::/8, 127.0.0.1, unix".parse()?;
/// assert!(trusted.contains([10, 1, 2, 3].into()));
/// # Ok::<(), lastcall::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TrustedProxies {
    ranges: Vec<Range>,
    has_unix: bool,
}

impl TrustedProxies {
    /// Whether `address` is one of them.
    pub fn contains(&self, address: IpAddr) -> bool {
        self.ranges.iter().any(|range| range.contains(address.to_canonical()))
    }

    /// Whether it trusts nobody.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && !self.has_unix
    }

    pub(super) fn trusts_peer(&self, peer: Option<IpAddr>) -> bool {
        peer.map_or(self.has_unix, |address| self.contains(address))
    }
}

impl FromStr for TrustedProxies {
    type Err = ConfigError;

    fn from_str(list: &str) -> Result<TrustedProxies, ConfigError> {
        let mut trusted = TrustedProxies::default();
        for entry in list.split(',').flat_map(str::split_whitespace) {
            // nginx writes it with the colon.
            if entry.trim_end_matches(':').eq_ignore_ascii_case("unix") {
                trusted.has_unix = true;
            } else {
                let error = || ConfigError::new("TRUSTED_PROXIES", entry, ACCEPTS);
                trusted.ranges.push(Range::parse(entry).ok_or_else(error)?);
            }
        }
        Ok(trusted)
    }
}

/// The addresses of one family whose first `prefix` bits are those of `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Range {
    start: IpAddr,
    prefix: u32,
}

impl Range {
    fn parse(text: &str) -> Option<Range> {
        let (address, prefix) = text.split_once('/').unzip();
        let written: IpAddr = address.unwrap_or(text).trim_matches(['[', ']']).parse().ok()?;
        let prefix = prefix.map_or(Some(width(written).into()), |it| decimal(it.as_bytes()))?;
        let free_bits = width(written).checked_sub(prefix.try_into().ok()?)?;
        // `::ffff:10.0.0.0/104` is `10.0.0.0/8`.
        let start = written.to_canonical();
        Some(Range { start, prefix: width(start).checked_sub(free_bits)? })
    }

    fn contains(&self, address: IpAddr) -> bool {
        let same_bits = match (self.start, address) {
            (IpAddr::V4(one), IpAddr::V4(other)) => {
                (one.to_bits() ^ other.to_bits()).leading_zeros()
            }
            (IpAddr::V6(one), IpAddr::V6(other)) => {
                (one.to_bits() ^ other.to_bits()).leading_zeros()
            }
            _ => return false,
        };
        same_bits >= self.prefix
    }
}

fn width(address: IpAddr) -> u32 {
    if address.is_ipv4() { 32 } else { 128 }
}
