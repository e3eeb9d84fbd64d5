//! Origins, from how people write them to how browsers send them.

use std::net::Ipv6Addr;

use crate::ConfigError;
use crate::proto::syntax::{ByteSet, decimal};

static SCHEME: ByteSet = ByteSet::alphanumeric_and(b"+-.");
static HOST_NAME: ByteSet = ByteSet::alphanumeric_and(b"-._");

const ACCEPTED: &str = "a scheme, a whole host name in ASCII and perhaps a port, with no path, \
                        such as https://admin.example.com:8443";

/// Some origins, or all.
#[derive(Clone, Debug)]
pub(crate) enum Origins {
    Any,
    Listed(Vec<String>),
}

impl Origins {
    /// An entry `*` stands for all.
    pub fn new(written: impl IntoIterator<Item: AsRef<str>>) -> Result<Origins, ConfigError> {
        let (stars, others): (Vec<_>, _) = entries(written).partition(|entry| entry == "*");
        let listed = Origins::listed(others)?;
        Ok(if stars.is_empty() { listed } else { Origins::Any })
    }

    /// An entry `*` is an error.
    pub fn listed(written: impl IntoIterator<Item: AsRef<str>>) -> Result<Origins, ConfigError> {
        let normalize =
            |it: String| parse(&it).ok_or_else(|| ConfigError::new("an origin", &it, ACCEPTED));
        entries(written).map(normalize).collect::<Result<_, _>>().map(Origins::Listed)
    }

    /// The entry that allows `origin`.
    pub fn allowing(&self, origin: Option<&str>) -> Option<&str> {
        match self {
            Origins::Any => Some("*"),
            Origins::Listed(all) => all.iter().map(String::as_str).find(|&it| Some(it) == origin),
        }
    }
}

/// In lower case, with no final slash and no default port.
pub(crate) fn parse(written: &str) -> Option<String> {
    let origin = &written.to_ascii_lowercase();
    let (scheme, authority) = origin.strip_suffix('/').unwrap_or(origin).split_once("://")?;
    let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => (host, Some(u16::try_from(decimal(port.as_bytes())?).ok()?)),
        None => (authority, None),
    };
    if scheme.is_empty() || !SCHEME.has_all(scheme.as_bytes()) {
        return None;
    }
    let host = parse_host(host)?;
    Some(match (scheme, port) {
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    })
}

pub(crate) fn entries(
    written: impl IntoIterator<Item: AsRef<str>>,
) -> impl Iterator<Item = String> {
    written.into_iter().map(|it| it.as_ref().trim().to_owned()).filter(|it| !it.is_empty())
}

fn parse_host(host: &str) -> Option<String> {
    match host.strip_prefix('[') {
        Some(rest) => Some(format!("[{}]", rest.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?)),
        None => (!host.is_empty() && HOST_NAME.has_all(host.as_bytes())).then(|| host.into()),
    }
}
