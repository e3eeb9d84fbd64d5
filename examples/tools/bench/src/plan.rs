//! The order in which the measures are taken, and how long that will take.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use crate::contender::Contender;
use crate::measures::Measure;
use crate::programs::Program;
use crate::results::Precision;
use crate::tools::{TASKSET, Tool};

/// One measure of one server.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub round: usize,
    pub measure: &'static Measure,
    pub contender: Contender,
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    rounds: usize,
    /// How long each measure of each server took last time.
    durations: BTreeMap<(&'static str, Contender), Duration>,
}

impl Plan {
    /// Of lastcall, and of those `rivals` to which each measure applies.
    pub fn new(measures: &[&'static Measure], rivals: &[Contender], rounds: usize) -> Plan {
        let mut steps = Vec::new();
        for round in 0..rounds {
            for &measure in measures {
                if round == 0 || measure.precision == Precision::Noisy {
                    let chosen = measure.rivals.iter().filter(|rival| rivals.contains(rival));
                    let servers = [&Contender::Lastcall].into_iter().chain(chosen).copied();
                    let order = in_turn(servers.collect(), round);
                    steps.extend(order.into_iter().map(|contender| Step {
                        round,
                        measure,
                        contender,
                    }));
                }
            }
        }
        Plan { steps, rounds, durations: BTreeMap::new() }
    }

    /// What must be installed.
    pub fn tools(&self) -> BTreeSet<Tool> {
        let tools = |it: &Step| it.measure.tools.iter().copied().chain(it.contender.tool());
        self.steps.iter().flat_map(tools).chain([TASKSET]).collect()
    }

    /// What must be built.
    pub fn programs(&self) -> BTreeSet<Program> {
        let programs = |&Step { measure, contender, .. }| {
            measure.editions.iter().filter_map(move |&edition| contender.program(edition))
        };
        self.steps.iter().flat_map(programs).collect()
    }

    pub fn note_duration(&mut self, step: Step, duration: Duration) {
        self.durations.insert((step.measure.name, step.contender), duration);
    }

    /// On a terminal, each line replaces the one before.
    pub fn show_progress(&self, index: usize) {
        let Step { round, measure, contender } = self.steps[index];
        let (percent, left) = (100 * index / self.steps.len(), self.time_from(index).as_secs());
        let line = format!(
            "{percent:2}%, about {}:{:02} left. Round {} of {}: {} on {}",
            left / 60,
            left % 60,
            round + 1,
            self.rounds,
            measure.name,
            contender.name()
        );
        if stderr().is_terminal() { eprint!("\x1b[K{line}\r") } else { eprintln!("{line}") }
    }

    pub fn hide_progress(&self) {
        if stderr().is_terminal() {
            eprint!("\x1b[K");
        }
    }

    fn time_from(&self, index: usize) -> Duration {
        let duration = |Step { measure, contender, .. }: &Step| {
            let known = self.durations.get(&(measure.name, *contender));
            known.copied().unwrap_or(Duration::from_secs_f32(measure.seconds))
        };
        self.steps[index..].iter().map(duration).sum()
    }
}

/// Every second round runs backwards, so that a steady drift favours no server, and every pair of
/// rounds begins with another server.
fn in_turn(mut servers: Vec<Contender>, round: usize) -> Vec<Contender> {
    let first = round / 2 % servers.len();
    servers.rotate_left(first);
    if round % 2 == 1 {
        servers.reverse();
    }
    servers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender::{Axum, Hyper, Lastcall};
    use crate::programs::{HELLO, HYPER, HYPER_APP, HYPER_HELLO, LASTCALL, LASTCALL_APP};
    use crate::tools::{H2O, LIGHTTPD, NGINX, WRK};

    fn plan(names: &[&str], rivals: &[Contender], rounds: usize) -> Plan {
        let measures = crate::measures::ALL.iter().filter(|it| names.contains(&it.name));
        Plan::new(&Vec::from_iter(measures), rivals, rounds)
    }

    #[test]
    fn a_plan_needs_only_what_it_runs() {
        let files = plan(&["small-file"], &Contender::ALL, 1);
        assert_eq!(files.programs(), [LASTCALL].into());
        assert_eq!(files.tools(), [TASKSET, WRK, NGINX, LIGHTTPD, H2O].into());
        assert_eq!(plan(&["tls"], &Contender::ALL, 1).programs(), [LASTCALL_APP, HYPER_APP].into());
        let size = plan(&["size"], &[Hyper], 1);
        assert_eq!(size.programs(), [LASTCALL, HELLO, HYPER, HYPER_HELLO].into());
    }

    #[test]
    fn the_order_changes_from_round_to_round_and_an_exact_measure_is_taken_once() {
        let steps = plan(&["keep-alive"], &[Hyper, Axum], 3).steps;
        let order = Vec::from_iter(steps.iter().map(|step| step.contender));
        assert_eq!(order, [Lastcall, Hyper, Axum, Axum, Hyper, Lastcall, Hyper, Axum, Lastcall]);
        assert_eq!(plan(&["size"], &[Hyper], 3).steps.len(), 2);
    }

    #[test]
    fn the_time_left_goes_by_the_last_round() {
        let mut plan = plan(&["keep-alive"], &[], 4);
        plan.note_duration(plan.steps[0], Duration::from_secs(7));
        assert_eq!(plan.time_from(1), Duration::from_secs(21));
    }
}
