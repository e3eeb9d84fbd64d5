//! What is measured. To add a measure, write a function like these and list it in [`ALL`].

mod files;
mod footprint;
mod instructions;
mod latency;
mod overload;
mod scale;
mod throughput;

use anyhow::Result;

use crate::programs::{HELLO, LASTCALL, Program, USERS};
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
    tools: &'static [Tool],
    pub contenders: &'static [Contender],
    /// The programs that stand for lastcall.
    ours: &'static [Program],
    pub run: Run,
}

impl Measure {
    /// What must be installed.
    pub fn all_tools(&self) -> impl Iterator<Item = Tool> {
        let peers = self.contenders.iter().filter_map(|contender| contender.peer());
        self.tools.iter().copied().chain(peers.map(|peer| peer.tool()))
    }

    /// What must be built.
    pub fn programs(&self) -> impl Iterator<Item = Program> {
        let others = self.contenders.iter().filter(|&&contender| contender != Contender::Lastcall);
        self.ours.iter().copied().chain(others.filter_map(|contender| contender.program()))
    }

    /// For a measure in which lastcall is not just the usual binary.
    const fn using(self, ours: &'static [Program]) -> Measure {
        Measure { ours, ..self }
    }
}

pub static ALL: &[Measure] = &[
    compare("instructions", &[WRK, VALGRIND], instructions::per_request),
    compare("keep-alive", &[WRK], throughput::keep_alive),
    compare("pipelined", &[WRK], throughput::pipelined),
    compare("close", &[WRK], throughput::one_per_connection),
    compare("json", &[WRK], throughput::json).using(&[USERS]),
    compare("echo", &[WRK], throughput::echo),
    compare("download", &[WRK], throughput::download),
    serve_files("small-file", files::small),
    serve_files("medium-file", files::medium),
    serve_files("large-file", files::large),
    compare("latency", &[H2LOAD], latency::alone),
    compare("fairness", &[H2LOAD, WRK, CHRT], latency::beside_a_flood),
    compare("connections", &[], scale::connections),
    compare("timers", &[WRK], scale::timers),
    alone("overload", &[], overload::at_twice_the_load),
    compare("memory", &[], scale::memory),
    compare("size", &[], footprint::size).using(&[LASTCALL, HELLO]),
    // It builds its own binary, through make.
    alone("static", &[], scale::static_binary).using(&[]),
    compare("lifetime", &[], footprint::start_and_exit),
];

/// A measure of something that only lastcall has.
const fn alone(name: &'static str, tools: &'static [Tool], run: Run) -> Measure {
    Measure { name, tools, contenders: &[Contender::Lastcall], ours: &[LASTCALL], run }
}

/// A measure of lastcall, hyper and axum.
const fn compare(name: &'static str, tools: &'static [Tool], run: Run) -> Measure {
    Measure { contenders: &Contender::FRAMEWORKS, ..alone(name, tools, run) }
}

/// A measure of lastcall and its peers, under load from wrk.
const fn serve_files(name: &'static str, run: Run) -> Measure {
    Measure { contenders: &Contender::FILE_SERVERS, ..alone(name, &[WRK], run) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::programs::{AXUM, HYPER};
    use crate::tools::{H2O, LIGHTTPD, NGINX};

    fn needs(name: &str) -> (Vec<Program>, Vec<Tool>) {
        let measure = ALL.iter().find(|measure| measure.name == name).unwrap();
        (measure.programs().collect(), measure.all_tools().collect())
    }

    #[test]
    fn a_measure_needs_only_what_it_runs() {
        assert_eq!(needs("small-file"), (vec![LASTCALL], vec![WRK, NGINX, LIGHTTPD, H2O]));
        assert_eq!(needs("json"), (vec![USERS, HYPER, AXUM], vec![WRK]));
        assert_eq!(needs("size"), (vec![LASTCALL, HELLO, HYPER, AXUM], vec![]));
    }
}
