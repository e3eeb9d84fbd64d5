//! What the project wants of its own figures. They are for contributors, so the terminal and the
//! JSON have them and the manual does not. A miss does not fail the run.

use crate::contender::Contender::{self, Hyper, HyperFull, Lastcall, May, Tokio};
use crate::results::{Row, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// Of lastcall's median, in the figure's own unit.
    AtMost(f64),
    /// At most this multiple of the other's figure.
    Times(f64, Contender),
    AheadOf(Contender),
    AtMostBestPeer,
    /// Ahead of the best file server, or tied with it.
    LevelWithPeers,
    AheadOfPeers,
}

/// For the cost of one unit of work at ten times the size. The fifth is for the processor's caches.
const NO_GROWTH: Aim = Aim::AtMost(1.2);

/// By the figure's label.
const AIMS: &[(&str, Aim)] = &[
    ("Instructions", Aim::Times(1.5, May)),
    ("Instructions, browser's head", Aim::Times(1.25, May)),
    ("Pipelined by 16: CPU per request", Aim::Times(1.0, May)),
    ("One per connection: CPU per request", Aim::Times(0.9, Hyper)),
    ("Browser's head: CPU per request", Aim::AheadOf(Hyper)),
    ("Handler waits 5 ms: CPU per request", Aim::AheadOf(Hyper)),
    ("200 routes: CPU per request", Aim::AheadOf(HyperFull)),
    ("WebSocket echo: CPU per request", Aim::AheadOf(HyperFull)),
    ("TCP echo: CPU per request", Aim::Times(1.0, Tokio)),
    ("Memory per TCP connection, at 5,000", Aim::Times(0.1, Tokio)),
    ("TLS handshake: CPU per request", Aim::AheadOf(HyperFull)),
    ("TLS keep-alive: CPU per request", Aim::AheadOf(HyperFull)),
    ("Two cores: CPU per request", Aim::AheadOf(HyperFull)),
    ("Two cores: requests", Aim::AheadOf(HyperFull)),
    ("Event to 9,000: time to the last", Aim::AheadOf(HyperFull)),
    ("Event to 9,000: CPU per subscriber", Aim::AheadOf(HyperFull)),
    ("Memory per subscriber, at 9,000", Aim::AheadOf(HyperFull)),
    ("Memory per idle connection, at 9,000", Aim::AtMost(256.0)),
    ("Idle RSS", Aim::AtMost(3072.0)),
    ("Idle RSS of hello", Aim::AheadOf(Hyper)),
    ("Time to first response of hello", Aim::Times(1.0, Hyper)),
    ("Stripped size of hello", Aim::AheadOf(HyperFull)),
    ("Stripped size", Aim::AtMost(1536.0)),
    ("Static: size", Aim::AtMost(2048.0)),
    ("Static: RSS at 9,000 idle connections", Aim::AtMost(8192.0)),
    ("Cost at ten times the routes", NO_GROWTH),
    ("Cost at ten times the subscribers", NO_GROWTH),
    ("Cost at ten times the connections", NO_GROWTH),
    ("Cost at ten times the pending timers", NO_GROWTH),
    ("Memory each at ten times the routes", NO_GROWTH),
    ("Memory each at ten times the subscribers", NO_GROWTH),
    ("Memory each at ten times the connections", NO_GROWTH),
    ("1 KiB file: CPU per request", Aim::AtMostBestPeer),
    ("100 KiB file: CPU per request", Aim::LevelWithPeers),
    ("100 KiB file, sendfile: CPU per request", Aim::LevelWithPeers),
    ("16 MiB file: CPU per request", Aim::LevelWithPeers),
    ("16 MiB file, sendfile: CPU per request", Aim::LevelWithPeers),
    ("Forwarded: CPU per request", Aim::AheadOfPeers),
    ("Forwarded: RSS", Aim::AtMost(5120.0)),
];

impl Aim {
    pub const COUNT: usize = AIMS.len();

    pub fn of(row: &Row) -> Option<Aim> {
        AIMS.iter().find(|(label, _)| *label == row.metric.label).map(|&(_, aim)| aim)
    }

    /// The server that it names, if any.
    pub fn rival(self, row: &Row) -> Option<Contender> {
        match self {
            Aim::AtMost(_) => None,
            Aim::Times(_, other) | Aim::AheadOf(other) => Some(other),
            Aim::AtMostBestPeer | Aim::LevelWithPeers | Aim::AheadOfPeers => row.best_peer(),
        }
    }

    /// `None` if the run lacks the server or the rounds to say.
    pub fn is_met(self, row: &Row) -> Option<bool> {
        let ratio = || Some(row.ratio(self.rival(row)?)?.estimate);
        let verdict = || row.verdict(self.rival(row)?);
        Some(match self {
            Aim::AtMost(limit) => row.summary(Lastcall)?.median <= limit,
            Aim::Times(factor, _) => ratio()? <= factor,
            Aim::AtMostBestPeer => ratio()? <= 1.0,
            Aim::AheadOf(_) | Aim::AheadOfPeers => verdict()? == Verdict::Ahead,
            Aim::LevelWithPeers => verdict()? != Verdict::Behind,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::tests::{NGINX, row};
    use crate::results::{Table, Unit};

    fn is_met(aim: Aim, ours: &[f64]) -> Option<bool> {
        let samples = [(Lastcall, ours), (Hyper, &[10.0; 3]), (NGINX, &[10.0; 3])];
        aim.is_met(&row(Table::Scale, "", Unit::Micros, &samples))
    }

    #[test]
    fn a_limit_applies_to_the_median_and_a_multiple_to_the_ratio() {
        assert_eq!(is_met(Aim::AtMost(2.0), &[1.0, 2.0, 9.0]), Some(true));
        assert_eq!(is_met(Aim::AtMost(2.0), &[1.0, 2.1, 9.0]), Some(false));
        assert_eq!(is_met(Aim::Times(1.5, Hyper), &[14.9]), Some(true));
        assert_eq!(is_met(Aim::Times(1.5, Hyper), &[15.1]), Some(false));
        assert_eq!(is_met(Aim::Times(1.5, May), &[1.0]), None);
    }

    #[test]
    fn a_tie_is_level_and_not_ahead() {
        assert_eq!(is_met(Aim::AheadOf(Hyper), &[7.0, 9.0, 11.0]), Some(false));
        assert_eq!(is_met(Aim::LevelWithPeers, &[9.0, 11.0, 13.0]), Some(true));
        assert_eq!(is_met(Aim::AheadOfPeers, &[7.0, 9.0, 11.0]), Some(false));
        assert_eq!(is_met(Aim::AheadOfPeers, &[7.9, 8.0, 8.1]), Some(true));
        assert_eq!(is_met(Aim::AtMostBestPeer, &[9.0, 11.0, 13.0]), Some(false));
        assert_eq!(is_met(Aim::LevelWithPeers, &[11.0, 11.1, 11.2]), Some(false));
    }
}
