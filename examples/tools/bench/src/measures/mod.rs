//! What is measured. To add a measure, write a function like these and list it in [`ALL`].

mod anatomy;
mod broadcast;
mod files;
mod footprint;
mod forward;
mod latency;
mod overload;
mod scale;
mod tcp;
mod throughput;
mod websocket;

use anyhow::Result;

use crate::contender::Contender::{
    self, Axum, Floor, Hyper, HyperFull, May, Node, TinyHttp, Tokio,
};
use crate::contender::Edition::{self, App, Echo, Extended, Hello, Usual};
use crate::peers::Peer;
use crate::programs;
use crate::results::{Precision, Reading};
use crate::rig::Rig;
use crate::tools::{CHRT, OPENSSL, STRACE, Tool, VALGRIND, WRK};

/// Takes one round's readings from one server, which it starts itself.
type Run = fn(&Rig, Contender) -> Result<Vec<Reading>>;

#[derive(Debug)]
pub struct Measure {
    /// What `--only` calls it.
    pub name: &'static str,
    /// The servers that it applies to, besides lastcall.
    pub rivals: &'static [Contender],
    pub run: Run,
    pub tools: &'static [Tool],
    pub editions: &'static [Edition],
    /// Builds whatever else it needs.
    pub prepare: fn() -> Result<()>,
    pub precision: Precision,
    /// A first guess at what one server takes, for the estimate of the time left.
    pub seconds: f32,
}

const EVERY: &[Contender] = &[Hyper, HyperFull, Axum, May, TinyHttp, Node, Floor];
/// callgrind would count Node's compiler, which is still at work after thousands of requests.
const NATIVE: &[Contender] = &[Hyper, HyperFull, Axum, May, TinyHttp, Floor];
/// The others do not answer with `Connection: close`, so wrk would not reconnect.
const CLOSING: &[Contender] = &[Hyper, HyperFull, Axum, Node, Floor];
const WAITING: &[Contender] = &[Hyper, HyperFull, Axum, TinyHttp, Node];
const TWINS: &[Contender] = &[Hyper, HyperFull, Axum];
const TWINS_AND_MAY: &[Contender] = &[Hyper, HyperFull, Axum, May];
const ROUTERS: &[Contender] = &[HyperFull, Axum];
const FILE_SERVERS: &[Contender] =
    &[Contender::Peer(Peer::Nginx), Contender::Peer(Peer::Lighttpd), Contender::Peer(Peer::H2o)];
const PROXIES: &[Contender] = &[Contender::Peer(Peer::Nginx), Contender::Peer(Peer::Haproxy)];

pub static ALL: &[Measure] = &[
    load("instructions", NATIVE, anatomy::instructions).with(&[WRK, VALGRIND]).once().takes(4.0),
    load("system-calls", EVERY, anatomy::system_calls).with(&[WRK, STRACE]).once().takes(3.0),
    load("keep-alive", EVERY, throughput::keep_alive),
    load("browser", EVERY, throughput::from_a_browser),
    load("pipelined", EVERY, throughput::pipelined),
    load("close", CLOSING, throughput::one_per_connection),
    load("json", &[Hyper, HyperFull, Axum, Node], throughput::json).of(&[App]),
    load("routes", ROUTERS, scale::routes).of(&[App]).takes(1.2),
    load("wait", WAITING, throughput::waiting),
    load("echo", TWINS, throughput::echo),
    load("download", TWINS, throughput::download).takes(1.0),
    own("websocket", &[HyperFull], websocket::echo).of(&[Extended]),
    own("tcp-echo", &[Tokio], tcp::echo).of(&[Echo]),
    own("tls-handshake", &[HyperFull], throughput::tls_handshake).with(&[OPENSSL]).of(&[Extended]),
    own("tls", &[HyperFull], throughput::tls_keep_alive).with(&[OPENSSL]).of(&[Extended]),
    load("cores", &[HyperFull], throughput::two_cores).of(&[Extended]),
    own("latency", TWINS_AND_MAY, latency::alone).takes(1.6),
    load("fairness", TWINS, latency::beside_a_flood).with(&[WRK, CHRT]).takes(1.1),
    own("overload", &[], overload::at_twice_the_load).takes(6.5),
    own("broadcast", &[HyperFull], broadcast::to_every_subscriber).of(&[App]).takes(2.0),
    own("connections", TWINS, scale::connections).takes(1.6),
    load("timers", TWINS, scale::timers).takes(2.0),
    own("memory", TWINS_AND_MAY, scale::memory).takes(1.0),
    own("tcp-memory", &[Tokio], tcp::memory).of(&[Echo]).takes(1.0),
    own("size", TWINS_AND_MAY, footprint::size).of(&[Usual, Hello]).once().takes(0.2),
    Measure { prepare: programs::make_static, ..own("static", &[], scale::static_binary) }
        .of(&[])
        .once(),
    own("lifetime", TWINS, footprint::start_and_exit).takes(0.1),
    load("small-file", FILE_SERVERS, files::small),
    load("medium-file", FILE_SERVERS, files::medium).takes(1.2),
    load("large-file", FILE_SERVERS, files::large).takes(2.0),
    Measure {
        prepare: || programs::FLOOR.build(),
        ..load("forward", PROXIES, forward::to_the_floor)
    },
];

/// A measure that needs no tool.
const fn own(name: &'static str, rivals: &'static [Contender], run: Run) -> Measure {
    let (editions, precision) = (&[Usual], Precision::Noisy);
    Measure { name, rivals, run, tools: &[], editions, prepare: || Ok(()), precision, seconds: 0.7 }
}

/// A measure under load from wrk.
const fn load(name: &'static str, rivals: &'static [Contender], run: Run) -> Measure {
    own(name, rivals, run).with(&[WRK])
}

impl Measure {
    const fn with(self, tools: &'static [Tool]) -> Measure {
        Measure { tools, ..self }
    }

    const fn of(self, editions: &'static [Edition]) -> Measure {
        Measure { editions, ..self }
    }

    const fn once(self) -> Measure {
        Measure { precision: Precision::Exact, ..self }
    }

    const fn takes(self, seconds: f32) -> Measure {
        Measure { seconds, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_measure() {
        let page = include_str!("../../../../../docs/performance.md");
        for Measure { name, .. } in ALL {
            assert!(page.contains(&format!("\n| `{name}` |")), "the method lacks `{name}`");
        }
    }
}
