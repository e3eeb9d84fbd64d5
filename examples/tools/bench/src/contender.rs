//! The servers that are compared.

use serde::{Deserialize, Serialize};

use crate::peers::Peer;
use crate::programs::{self, Program};
use crate::tools::{NODE, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(into = "&str", try_from = "String")]
pub enum Contender {
    Lastcall,
    /// A `match` for a router, and no timeouts.
    Hyper,
    /// With a router and timeouts, as lastcall has.
    HyperFull,
    Axum,
    May,
    TinyHttp,
    Node,
    /// With no HTTP: it only echoes.
    Tokio,
    /// A bare mio and httparse loop: what no server on that footing can beat.
    Floor,
    Peer(Peer),
}

/// Which of a contender's programs a measure needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edition {
    Usual,
    /// With an application's routes, which the lastcall binary lacks.
    App,
    /// The same with TLS, WebSockets and a second core.
    Extended,
    /// The smallest server.
    Hello,
    /// A TCP server that sends back what it gets.
    Echo,
}

impl Contender {
    pub const ALL: [Contender; 13] = [
        Contender::Lastcall,
        Contender::Hyper,
        Contender::HyperFull,
        Contender::Axum,
        Contender::May,
        Contender::TinyHttp,
        Contender::Node,
        Contender::Tokio,
        Contender::Floor,
        Contender::Peer(Peer::Nginx),
        Contender::Peer(Peer::Lighttpd),
        Contender::Peer(Peer::H2o),
        Contender::Peer(Peer::Haproxy),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Contender::Lastcall => "lastcall",
            Contender::Hyper => "hyper",
            Contender::HyperFull => "hyper-full",
            Contender::Axum => "axum",
            Contender::May => "may_minihttp",
            Contender::TinyHttp => "tiny_http",
            Contender::Node => "Node",
            Contender::Tokio => "tokio",
            Contender::Floor => "floor",
            Contender::Peer(peer) => peer.tool().program,
        }
    }

    /// What cargo builds. `None` if it comes installed, or has no such edition.
    pub fn program(self, edition: Edition) -> Option<Program> {
        Some(match (self, edition) {
            (Contender::Lastcall, Edition::Hello) => programs::HELLO,
            (Contender::Hyper, Edition::Hello) => programs::HYPER_HELLO,
            (Contender::HyperFull, Edition::Hello) => programs::HYPER_FULL_HELLO,
            (Contender::Axum, Edition::Hello) => programs::AXUM_HELLO,
            (Contender::Lastcall, Edition::Echo) => programs::LASTCALL_ECHO,
            (Contender::Tokio, Edition::Echo) => programs::TOKIO_ECHO,
            (_, Edition::Hello | Edition::Echo) => return None,
            (Contender::Node | Contender::Tokio | Contender::Peer(_), _) => return None,
            (Contender::Lastcall, Edition::Usual) => programs::LASTCALL,
            (Contender::Lastcall, _) => programs::LASTCALL_APP,
            (Contender::Hyper, _) => programs::HYPER,
            (Contender::HyperFull, Edition::Extended) => programs::HYPER_APP,
            (Contender::HyperFull, _) => programs::HYPER_FULL,
            (Contender::Axum, _) => programs::AXUM,
            (Contender::May, _) => programs::MAY,
            (Contender::TinyHttp, _) => programs::TINY_HTTP,
            (Contender::Floor, _) => programs::FLOOR,
        })
    }

    /// What must be installed.
    pub fn tool(self) -> Option<Tool> {
        self.peer().map(Peer::tool).or((self == Contender::Node).then_some(NODE))
    }

    pub fn peer(self) -> Option<Peer> {
        if let Contender::Peer(peer) = self { Some(peer) } else { None }
    }
}

impl From<Contender> for &str {
    fn from(contender: Contender) -> Self {
        contender.name()
    }
}

impl TryFrom<String> for Contender {
    type Error = String;

    fn try_from(name: String) -> Result<Contender, String> {
        let plain = |name: &str| name.trim().to_ascii_lowercase().replace('_', "-");
        Contender::ALL.into_iter().find(|it| plain(it.name()) == plain(&name)).ok_or_else(|| {
            format!("the servers are {}", Contender::ALL.map(Contender::name).join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_people_type_them() {
        assert_eq!(Contender::try_from(" May-MiniHTTP".to_owned()), Ok(Contender::May));
        assert!(Contender::try_from("go".to_owned()).unwrap_err().contains("hyper-full, axum"));
    }
}
