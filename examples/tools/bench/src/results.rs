//! The figures of a run, and the targets that they are held to.

use std::collections::BTreeMap;

use crate::peers::Peer;
use crate::server::Contender;
use crate::stats::Summary;

/// Less is better in every unit but `PerSecond`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    PerSecond,
    Micros,
    Millis,
    Bytes,
    KiB,
    Count,
    Times,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Unit::PerSecond => "/s",
            Unit::Micros => " µs",
            Unit::Millis => " ms",
            Unit::Bytes => " B",
            Unit::KiB => " KiB",
            Unit::Count => "",
            Unit::Times => "×",
        }
    }
}

/// An upper bound on lastcall's median.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// In the figure's own unit.
    AtMost(f64),
    /// As a multiple of hyper's median.
    OfHyper(f64),
    /// No more than hyper's median, or so near that the two ranges overlap.
    NoWorse,
    /// No more than the best peer's median.
    BestPeer,
    /// The same, or so near that the two ranges overlap.
    LevelWithPeers,
}

/// What a figure is. The label tells it from all others.
#[derive(Clone, Debug)]
pub struct Metric {
    pub label: String,
    pub unit: Unit,
    pub target: Option<Target>,
}

/// One figure, from one server in one round.
#[derive(Debug)]
pub struct Reading {
    metric: Metric,
    value: f64,
}

impl Reading {
    pub fn new(label: impl Into<String>, value: f64, unit: Unit) -> Reading {
        Reading { metric: Metric { label: label.into(), unit, target: None }, value }
    }

    pub fn target(mut self, target: impl Into<Option<Target>>) -> Reading {
        self.metric.target = target.into();
        self
    }
}

/// One figure, from every server in every round.
#[derive(Debug)]
pub struct Row {
    pub metric: Metric,
    pub samples: BTreeMap<Contender, Vec<f64>>,
}

impl Row {
    pub fn summary(&self, contender: Contender) -> Option<Summary> {
        Summary::of(self.samples.get(&contender)?)
    }

    /// lastcall's median over that of `other`.
    pub fn ratio(&self, other: Contender) -> Option<f64> {
        let ratio = self.summary(Contender::Lastcall)?.median / self.summary(other)?.median;
        ratio.is_finite().then_some(ratio)
    }

    /// The peer with the best median. `None` in a row that does not measure the peers.
    pub fn best_peer(&self) -> Option<Contender> {
        let sign = if self.metric.unit == Unit::PerSecond { -1.0 } else { 1.0 };
        let cost = |peer| Some((peer, sign * self.summary(peer)?.median));
        let costs = Peer::ALL.into_iter().map(Contender::Peer).filter_map(cost);
        costs.min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(peer, _)| peer)
    }

    pub fn ratio_to_best_peer(&self) -> Option<f64> {
        self.ratio(self.best_peer()?)
    }

    /// `None` if there is no target, or if a server that it names was not measured.
    pub fn meets_target(&self) -> Option<bool> {
        let ours = self.summary(Contender::Lastcall)?;
        let hyper = self.summary(Contender::Hyper);
        let best_peer = self.best_peer().and_then(|peer| self.summary(peer));
        Some(match self.metric.target? {
            Target::AtMost(limit) => ours.median <= limit,
            Target::OfHyper(factor) => ours.median <= factor * hyper?.median,
            Target::NoWorse => ours.min <= hyper?.max,
            Target::BestPeer => ours.median <= best_peer?.median,
            Target::LevelWithPeers => ours.min <= best_peer?.max,
        })
    }
}

/// The rows, in the order in which they were first measured.
#[derive(Debug, Default)]
pub struct Results {
    pub rows: Vec<Row>,
}

impl Results {
    /// The rows of the main table, and those that compare file servers.
    pub fn by_table(&self) -> (Vec<&Row>, Vec<&Row>) {
        self.rows.iter().partition(|row| row.best_peer().is_none())
    }

    pub fn record(&mut self, contender: Contender, Reading { metric, value }: Reading) {
        let known = self.rows.iter().position(|row| row.metric.label == metric.label);
        let index = known.unwrap_or_else(|| {
            self.rows.push(Row { metric, samples: BTreeMap::new() });
            self.rows.len() - 1
        });
        self.rows[index].samples.entry(contender).or_default().push(value);
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn results(target: Target, ours: &[f64], hyper: &[f64]) -> Results {
        let mut results = Results::default();
        for (contender, values) in [(Contender::Lastcall, ours), (Contender::Hyper, hyper)] {
            for &value in values {
                results.record(contender, Reading::new("CPU", value, Unit::Micros).target(target));
            }
        }
        results
    }

    /// nginx has 8 and 10, lighttpd has 4 and 6, and h2o did not run.
    pub fn beside_peers(target: Target, unit: Unit, ours: &[f64]) -> Results {
        let mut results = Results::default();
        let samples = [ours, &[8.0, 10.0], &[4.0, 6.0]];
        for (contender, values) in Contender::FILE_SERVERS.into_iter().zip(samples) {
            for &value in values {
                results.record(contender, Reading::new("File", value, unit).target(target));
            }
        }
        results
    }

    #[test]
    fn the_best_peer_has_the_least_cost_or_the_highest_rate() {
        let best = |unit| beside_peers(Target::BestPeer, unit, &[1.0]).rows[0].best_peer();
        assert_eq!(best(Unit::Micros), Some(Contender::Peer(Peer::Lighttpd)));
        assert_eq!(best(Unit::PerSecond), Some(Contender::Peer(Peer::Nginx)));
    }

    #[test]
    fn targets_for_files_are_set_by_the_best_peer() {
        let met = |target, ours| beside_peers(target, Unit::Micros, ours).rows[0].meets_target();
        assert_eq!(met(Target::BestPeer, &[5.0]), Some(true));
        assert_eq!(met(Target::BestPeer, &[5.1]), Some(false));
        assert_eq!(met(Target::LevelWithPeers, &[6.0, 9.0]), Some(true));
        assert_eq!(met(Target::LevelWithPeers, &[6.1, 9.0]), Some(false));
    }

    fn verdict(target: Target, ours: &[f64], hyper: &[f64]) -> Option<bool> {
        results(target, ours, hyper).rows[0].meets_target()
    }

    #[test]
    fn limits_apply_to_the_median() {
        assert_eq!(verdict(Target::AtMost(2.0), &[1.0, 2.0, 9.0], &[]), Some(true));
        assert_eq!(verdict(Target::AtMost(2.0), &[1.0, 2.1, 9.0], &[]), Some(false));
        assert_eq!(verdict(Target::OfHyper(0.25), &[1.0, 2.0, 9.0], &[8.0]), Some(true));
        assert_eq!(verdict(Target::OfHyper(0.25), &[1.0, 2.1, 9.0], &[8.0]), Some(false));
    }

    #[test]
    fn worse_means_that_every_round_was_worse() {
        assert_eq!(verdict(Target::NoWorse, &[1.0, 2.0], &[4.0, 5.0]), Some(true));
        assert_eq!(verdict(Target::NoWorse, &[4.9, 7.0], &[4.0, 5.0]), Some(true));
        assert_eq!(verdict(Target::NoWorse, &[5.1, 7.0], &[4.0, 5.0]), Some(false));
    }

    #[test]
    fn nothing_is_compared_with_a_server_that_did_not_run() {
        assert_eq!(verdict(Target::OfHyper(1.0), &[1.0], &[]), None);
        assert_eq!(results(Target::NoWorse, &[1.0], &[]).rows[0].ratio(Contender::Hyper), None);
    }
}
