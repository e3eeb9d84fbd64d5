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
    /// What it does, for `docs/results.md`. "The same" refers to the measure before it.
    pub about: &'static str,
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
    load("instructions", NATIVE, anatomy::instructions)
        .with(&[WRK, VALGRIND])
        .once()
        .takes(4.0)
        .about(
            "Instructions and allocations under callgrind, for `keep-alive`'s request and for \
             `browser`'s. A run of 1,000 requests is subtracted from one of 11,000, which removes \
             start-up and exit. Node is left out, as its compiler would be counted.",
        ),
    load("system-calls", EVERY, anatomy::system_calls)
        .with(&[WRK, STRACE])
        .once()
        .takes(3.0)
        .about(
            "The same under `strace -c`, with runs of 1,000 and 4,000, for `keep-alive`'s request \
             and for `close`'s. strace slows the server, so each wait for events finds many, as on \
             a busy server.",
        ),
    load("keep-alive", EVERY, throughput::keep_alive)
        .about("wrk, `GET /` with only a `Host` header, on 64 connections."),
    load("browser", EVERY, throughput::from_a_browser)
        .about("The same with a browser's head: 11 headers, about 600 bytes."),
    load("pipelined", EVERY, throughput::pipelined)
        .about("`keep-alive` with 16 requests at a time on each connection."),
    load("close", CLOSING, throughput::one_per_connection).about(
        "`keep-alive` with `Connection: close`. may_minihttp and tiny_http are left out: their \
         answers lack that header, so wrk would not reconnect.",
    ),
    load("json", &[Hyper, HyperFull, Axum, Node], throughput::json)
        .of(&[App])
        .about("`GET /users/42`, which builds a small JSON body."),
    load("routes", ROUTERS, scale::routes)
        .of(&[App])
        .takes(1.2)
        .about("A request for the last of 200 routes, and of 2,000. Each has a parameter."),
    load("wait", WAITING, throughput::waiting).about(
        "`GET /slow?ms=5` on 64 connections. The handler sets a timer, or in tiny_http sleeps on a \
         thread.",
    ),
    load("echo", TWINS, throughput::echo).about("`POST /echo` with 1 MiB, on 4 connections."),
    load("download", TWINS, throughput::download)
        .takes(1.0)
        .about("`GET /bytes` for 16 MiB, on 4 connections."),
    own("websocket", &[HyperFull], websocket::echo).of(&[Extended]).about(
        "Text messages of 64 bytes on 64 connections, one at a time on each. A message and its \
         echo count as a request.",
    ),
    own("tcp-echo", &[Tokio], tcp::echo)
        .of(&[Echo])
        .about("The same over plain TCP, with the echo server of the manual."),
    own("tls-handshake", &[HyperFull], throughput::tls_handshake)
        .with(&[OPENSSL])
        .of(&[Extended])
        .about(
            "One connection after another, each with a full TLS 1.3 handshake and one request. The \
             certificate is ECDSA P-256. The rate includes the client's share of the work.",
        ),
    own("tls", &[HyperFull], throughput::tls_keep_alive).with(&[OPENSSL]).of(&[Extended]).about(
        "`keep-alive` over TLS, from the benchmark's own client. The handshakes are done before \
         the clock starts.",
    ),
    load("cores", &[HyperFull], throughput::two_cores).of(&[Extended]).about(
        "`keep-alive` on two cores: two lastcall processes on one listener, against hyper-full on \
         two threads of tokio. wrk has two threads too. It needs a machine with four cores to keep \
         clear of the server, and otherwise takes time from it. The busier process's share of the \
         CPU time would be half if the connections split evenly.",
    ),
    own("latency", TWINS_AND_MAY, latency::alone).takes(1.6).about(
        "20,000 requests a second: 30,000 samples in each round, after 1,000 of warm-up. The \
         client is open-loop: a request's clock starts when it is due, even if none of the 100 \
         connections is free, so a stall cannot hide. The client's own time to wake up is \
         included. Only the median is shown, as the tail measures the machine's own pauses.",
    ),
    load("fairness", TWINS, latency::beside_a_flood).with(&[WRK, CHRT]).takes(1.1).about(
        "10,000 requests a second, and 10,000 samples in each round, beside a flood. That is one \
         wrk connection that pipelines 1,024 requests at a time, whenever the load's core is free. \
         The flood's rate is judged by the bytes that it reads, and its answers are not checked.",
    ),
    own("overload", &[], overload::at_twice_the_load).takes(6.5).about(
        "lastcall alone: `/block?ms=4` 500 times a second for 2 s, each request on time on a \
         connection of its own, with `SHED_DELAY_MS` at 0 and at 50.",
    ),
    own("broadcast", &[HyperFull], broadcast::to_every_subscriber).of(&[App]).takes(2.0).about(
        "A server-sent event to 900 subscribers, 30 times, and to 9,000, 3 times. The time runs \
         from the request that publishes it until the last subscriber has read it.",
    ),
    own("connections", TWINS, scale::connections).takes(1.6).about(
        "27,000 requests that go round 900 and then 9,000 open connections, 64 at a time. The \
         kernel's cache misses are part of the cost.",
    ),
    load("timers", TWINS, scale::timers).takes(2.0).about(
        "wrk on `/slow?ms=1`, while 900 and then 9,000 other `/slow` requests wait. \
         `DEADLINE_MS` is raised so that they stay pending.",
    ),
    own("memory", TWINS_AND_MAY, scale::memory).takes(1.0).about(
        "RSS after one request, and the memory for each connection that has made one request and \
         stays open.",
    ),
    own("tcp-memory", &[Tokio], tcp::memory).of(&[Echo]).takes(1.0).about(
        "The memory for each connection to that echo server that has had one echo and stays open.",
    ),
    own("size", TWINS_AND_MAY, footprint::size).of(&[Usual, Hello]).once().takes(0.2).about(
        "The stripped binaries, and the crates in `cargo tree --edges normal`. lastcall's binary \
         does far more than the others, so the fair row is hello: `examples/hello.rs` against the \
         same two routes and a graceful shutdown on each of the others.",
    ),
    own("hello", TWINS, footprint::hello).of(&[Hello]).takes(0.1).about(
        "Those programs' time to their first response, and their RSS after it, over five starts.",
    ),
    own("build", TWINS, footprint::cold_build).of(&[Hello]).once().takes(60.0).about(
        "`cargo build --release` of each of them, on one core, into an empty folder. The crates \
         are already downloaded. It is taken once, so a small difference says nothing.",
    ),
    Measure { prepare: programs::make_static, ..own("static", &[], scale::static_binary) }
        .of(&[])
        .once()
        .about(
            "lastcall alone: the size of the binary from `make static`, which has TLS, and its whole \
             RSS with 9,000 connections that have each made one request and stay open.",
        ),
    own("lifetime", TWINS, footprint::start_and_exit).takes(0.1).about(
        "From starting the process (through `taskset`) to its first response, and from SIGTERM to \
         the exit of an idle server.",
    ),
    load("small-file", FILE_SERVERS, files::small).about(
        "A 1 KiB file on 64 connections, against nginx, lighttpd and h2o. It has no `sendfile` \
         row, as lastcall and lighttpd copy so small a file in either mode. The files lie two \
         folders deep in `/tmp/lastcall-bench-PID`, which a run removes unless a signal ends it. \
         They come from the page cache, and are 3 s old, as lastcall caches no file that changed \
         in the last 2 s. nginx opens a file once and trusts it for a minute, lighttpd until \
         inotify reports a change, and h2o for one turn of its loop.",
    ),
    load("medium-file", FILE_SERVERS, files::medium).takes(1.2).about(
        "The same for 100 KiB, once copied, which is lastcall's default, and once with `sendfile`, \
         which h2o lacks. nginx copies 128 KiB at a time, lighttpd 16 KiB and h2o 64 KiB.",
    ),
    load("large-file", FILE_SERVERS, files::large)
        .takes(2.0)
        .about("The same for 16 MiB on 4 connections, in both modes."),
    Measure {
        prepare: || programs::FLOOR.build(),
        ..load("forward", PROXIES, forward::to_the_floor)
    }
    .about(
        "`keep-alive` through `lastcall run`, nginx and HAProxy. Each keeps its connections to the \
         floor, and adds `X-Forwarded-For`. The floor shares the load's core, which can limit the \
         rate. Only the proxy's CPU time counts, and the RSS of its largest process after the run.",
    ),
];

/// A measure that needs no tool.
const fn own(name: &'static str, rivals: &'static [Contender], run: Run) -> Measure {
    let (editions, precision, seconds) = (&[Usual], Precision::Noisy, 0.7);
    Measure {
        name,
        about: "",
        rivals,
        run,
        tools: &[],
        editions,
        prepare: || Ok(()),
        precision,
        seconds,
    }
}

/// A measure under load from wrk.
const fn load(name: &'static str, rivals: &'static [Contender], run: Run) -> Measure {
    own(name, rivals, run).with(&[WRK])
}

impl Measure {
    const fn about(self, about: &'static str) -> Measure {
        Measure { about, ..self }
    }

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
