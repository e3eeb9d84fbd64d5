//! The figures of a run, and how lastcall's compare.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contender::Contender;
use crate::stats::{Ratio, Summary};

/// Less is better in every unit but `PerSecond`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Unit {
    #[serde(rename = "/s")]
    PerSecond,
    #[serde(rename = "µs")]
    Micros,
    #[serde(rename = "ms")]
    Millis,
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "B")]
    Bytes,
    KiB,
    #[serde(rename = "")]
    Count,
    /// A small count, which an average makes fractional.
    #[serde(rename = "calls")]
    Calls,
    #[serde(rename = "×")]
    Times,
    #[serde(rename = "%")]
    Percent,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Unit::PerSecond => "/s",
            Unit::Micros => " µs",
            Unit::Millis => " ms",
            Unit::Seconds => " s",
            Unit::Bytes => " B",
            Unit::KiB => " KiB",
            Unit::Count | Unit::Calls => "",
            Unit::Times => "×",
            Unit::Percent => "%",
        }
    }
}

/// Where a figure is shown.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    /// Instructions, allocations and system calls.
    Anatomy,
    /// In this table and the next, each CPU time is followed by its rate.
    Requests,
    Applications,
    Latency,
    Scale,
    Footprint,
    Files,
    Forwarding,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// The machine's other work does not change it, so it is taken once.
    Exact,
    /// Taken in every round.
    Noisy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Ahead,
    Tie,
    Behind,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Verdict::Ahead => "ahead",
            Verdict::Tie => "tie",
            Verdict::Behind => "behind",
        }
    }
}

/// What a figure is. The label tells it from all others.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Metric {
    pub table: Table,
    pub label: String,
    pub unit: Unit,
}

/// One figure, from one server in one round.
#[derive(Debug)]
pub struct Reading {
    metric: Metric,
    value: f64,
}

impl Table {
    pub fn reading(self, label: impl Into<String>, value: f64, unit: Unit) -> Reading {
        Reading { metric: Metric { table: self, label: label.into(), unit }, value }
    }
}

/// One figure, from every server in every round.
#[derive(Debug)]
pub struct Row {
    pub metric: Metric,
    pub precision: Precision,
    /// In the order of the rounds.
    pub samples: BTreeMap<Contender, Vec<f64>>,
}

impl Row {
    pub fn summary(&self, contender: Contender) -> Option<Summary> {
        Summary::of(self.samples.get(&contender)?)
    }

    /// lastcall's figure over that of `other`. A figure of growth has none: a server would win it
    /// by being slow at the smaller size.
    pub fn ratio(&self, other: Contender) -> Option<Ratio> {
        if self.metric.unit == Unit::Times {
            return None;
        }
        let theirs = self.samples.get(&other).filter(|_| other != Contender::Lastcall)?;
        Ratio::paired(self.samples.get(&Contender::Lastcall)?, theirs)
    }

    /// How lastcall stands against `other`. One round of a noisy figure cannot say.
    pub fn verdict(&self, other: Contender) -> Option<Verdict> {
        let ratio = self.ratio(other)?;
        if self.precision == Precision::Noisy && ratio.interval.is_none() {
            return None;
        }
        Some(match (ratio.estimate < 1.0) == self.is_cost() {
            _ if ratio.is_tie() => Verdict::Tie,
            true => Verdict::Ahead,
            false => Verdict::Behind,
        })
    }

    /// The file server or proxy with the best median. `None` in a row that measures none.
    pub fn best_peer(&self) -> Option<Contender> {
        let sign = if self.is_cost() { 1.0 } else { -1.0 };
        let peers = self.samples.keys().filter(|contender| contender.peer().is_some());
        let costs = peers.filter_map(|&peer| Some((peer, sign * self.summary(peer)?.median)));
        costs.min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(peer, _)| peer)
    }

    fn is_cost(&self) -> bool {
        self.metric.unit != Unit::PerSecond
    }
}

/// The rows, in the order in which they were first measured.
#[derive(Debug, Default)]
pub struct Results {
    pub rows: Vec<Row>,
}

impl Results {
    pub fn row(&self, label: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.metric.label == label)
    }

    pub fn in_table(&self, table: Table) -> Vec<&Row> {
        self.rows.iter().filter(|row| row.metric.table == table).collect()
    }

    pub fn record(&mut self, contender: Contender, precision: Precision, reading: Reading) {
        let Reading { metric, value } = reading;
        let known = self.rows.iter().position(|row| row.metric.label == metric.label);
        let index = known.unwrap_or_else(|| {
            self.rows.push(Row { metric, precision, samples: BTreeMap::new() });
            self.rows.len() - 1
        });
        self.rows[index].samples.entry(contender).or_default().push(value);
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::contender::Contender::{Hyper, Lastcall};
    use crate::peers::Peer;

    pub const NGINX: Contender = Contender::Peer(Peer::Nginx);
    pub const H2O: Contender = Contender::Peer(Peer::H2o);

    /// A noisy row.
    pub fn row(table: Table, label: &str, unit: Unit, samples: &[(Contender, &[f64])]) -> Row {
        let samples = samples.iter().map(|&(server, values)| (server, values.to_vec())).collect();
        let metric = Metric { table, label: label.to_owned(), unit };
        Row { metric, precision: Precision::Noisy, samples }
    }

    fn against_hyper(unit: Unit, ours: &[f64]) -> Row {
        row(Table::Scale, "", unit, &[(Lastcall, ours), (Hyper, &[10.0; 3])])
    }

    #[test]
    fn the_verdict_follows_from_the_interval_and_the_unit() {
        let verdict = |unit, ours| against_hyper(unit, ours).verdict(Hyper);
        assert_eq!(verdict(Unit::Micros, &[8.0, 8.1, 7.9]), Some(Verdict::Ahead));
        assert_eq!(verdict(Unit::PerSecond, &[8.0, 8.1, 7.9]), Some(Verdict::Behind));
        assert_eq!(verdict(Unit::Micros, &[12.0, 12.1, 11.9]), Some(Verdict::Behind));
        assert_eq!(verdict(Unit::Micros, &[8.0, 9.9, 6.0]), Some(Verdict::Tie));
        assert_eq!(verdict(Unit::Times, &[8.0, 8.1, 7.9]), None);
    }

    #[test]
    fn one_sample_gives_a_verdict_only_if_it_is_exact() {
        let noisy = against_hyper(Unit::Count, &[5.0]);
        assert_eq!(noisy.verdict(Hyper), None);
        let exact = Row { precision: Precision::Exact, ..noisy };
        assert_eq!(exact.verdict(Hyper), Some(Verdict::Ahead));
        assert_eq!(exact.verdict(Contender::Axum), None);
    }

    #[test]
    fn the_best_peer_has_the_least_cost_or_the_highest_rate() {
        let samples = [(Lastcall, &[1.0][..]), (NGINX, &[9.0]), (H2O, &[5.0])];
        let best = |unit| row(Table::Files, "", unit, &samples).best_peer();
        assert_eq!([best(Unit::Micros), best(Unit::PerSecond)], [Some(H2O), Some(NGINX)]);
    }
}
