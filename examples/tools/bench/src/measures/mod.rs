//! What is measured. To add a measure, write a function like these and list it in [`ALL`].

mod files;
mod footprint;
mod instructions;
mod latency;
mod overload;
mod scale;
mod throughput;

use anyhow::Result;

use crate::results::Reading;
use crate::rig::Rig;
use crate::server::Contender;
use crate::tools::{CHRT, H2LOAD, Tool, VALGRIND, WRK};

/// Takes one round's readings from one server, which it starts itself.
type Run = fn(&Rig, Contender) -> Result<Vec<Reading>>;

#[derive(Debug)]
pub struct Measure {
    /// What `--only` calls it.
    pub name: &'static str,
    pub tools: &'static [Tool],
    pub contenders: &'static [Contender],
    pub run: Run,
}

pub static ALL: &[Measure] = &[
    compare("instructions", &[WRK, VALGRIND], instructions::per_request),
    compare("keep-alive", &[WRK], throughput::keep_alive),
    compare("pipelined", &[WRK], throughput::pipelined),
    compare("close", &[WRK], throughput::one_per_connection),
    compare("json", &[WRK], throughput::json),
    compare("echo", &[WRK], throughput::echo),
    compare("download", &[WRK], throughput::download),
    alone("small-file", &[WRK], files::small),
    alone("large-file", &[WRK], files::large),
    compare("latency", &[H2LOAD], latency::alone),
    compare("fairness", &[H2LOAD, WRK, CHRT], latency::beside_a_flood),
    compare("connections", &[], scale::connections),
    compare("timers", &[WRK], scale::timers),
    alone("overload", &[], overload::at_twice_the_load),
    compare("memory", &[], scale::memory),
    compare("size", &[], footprint::size),
    alone("static", &[], scale::static_binary),
    compare("lifetime", &[], footprint::start_and_exit),
];

/// A measure of something that only lastcall has.
const fn alone(name: &'static str, tools: &'static [Tool], run: Run) -> Measure {
    Measure { name, tools, contenders: &[Contender::Lastcall], run }
}

/// A measure of all three servers.
const fn compare(name: &'static str, tools: &'static [Tool], run: Run) -> Measure {
    Measure { name, tools, contenders: &Contender::ALL, run }
}
