//! The aims, and which of them a run met.

use super::table::comparison;
use super::{markdown, quantity};
use crate::aims::Aim;
use crate::contender::Contender;
use crate::results::{Results, Row};

pub fn render(results: &Results) -> String {
    let aims = Vec::from_iter(results.rows.iter().filter_map(|row| Some((row, Aim::of(row)?))));
    let count = |outcome| aims.iter().filter(|(row, aim)| aim.is_met(row) == Some(outcome)).count();
    let (met, missed) = (count(true), count(false));
    let open = Aim::COUNT - met - missed;
    let lines = aims.iter().filter_map(|&(row, aim)| line(row, aim)).collect();
    let table = markdown(["Figure", "Aim", "Measured", ""], lines);
    format!("{table}Aims: {met} met, {missed} missed, {open} not judged by this run.\n")
}

fn line(row: &Row, aim: Aim) -> Option<Vec<String>> {
    let outcome = if aim.is_met(row)? { "met" } else { "MISSED" };
    let measured = match aim.rival(row) {
        Some(rival) => comparison(row, rival),
        None => quantity(row.summary(Contender::Lastcall)?.median, row.metric.unit),
    };
    Some(vec![row.metric.label.clone(), text(row, aim), measured, outcome.to_owned()])
}

pub fn text(row: &Row, aim: Aim) -> String {
    match aim {
        Aim::AtMost(limit) => format!("≤ {}", quantity(limit, row.metric.unit)),
        Aim::Times(factor, other) => format!("≤ {factor} × {}", other.name()),
        Aim::AheadOf(other) => format!("ahead of {}", other.name()),
        Aim::AtMostBestPeer => "≤ the best".to_owned(),
        Aim::LevelWithPeers => "level with the best".to_owned(),
        Aim::AheadOfPeers => "ahead of the best".to_owned(),
    }
}
