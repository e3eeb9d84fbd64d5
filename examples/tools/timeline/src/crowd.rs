//! Folding many lanes into a few, without hiding the one that held up the exit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::lane::{Lane, Look};

/// In any one section.
pub const MAX_LANES: usize = 12;

/// Of a crowd of connections, the last few to be busy keep lanes of their own.
const STRAGGLERS: usize = 3;

/// With more connections than this, the last to be busy comes first, where no scrolling hides it.
const FEW: usize = 4;

/// A crowd is grouped by what each was doing when the shutdown began, and by how it ended.
pub fn connections(mut lanes: Vec<Lane>, shutdown: Option<f64>) -> Vec<Lane> {
    let (mut groups, are_few) = (Vec::new(), lanes.len() <= FEW);
    if lanes.len() > MAX_LANES {
        lanes.sort_by_cached_key(|lane| (lane.busy_until(), (lane.end() * 1000.0) as u64));
        let stragglers = lanes.split_off(lanes.len() - STRAGGLERS);
        let key = |lane: &Lane| (situation(lane, shutdown), lane.note.clone(), lane.has_failed());
        for ((situation, ..), members) in group_by(lanes, key) {
            match members.len() {
                1 => groups.extend(members),
                count => groups.push(merge(format!("{count} {situation}"), members)),
            }
        }
        groups = at_most(MAX_LANES - STRAGGLERS, groups);
        lanes = stragglers;
    }
    groups.extend(lanes);
    if !are_few {
        groups.sort_by_cached_key(|lane| Reverse(lane.busy_until()));
    }
    for lane in &mut groups {
        if let Some(status) = lane.status {
            lane.note = format!("{status}, {}", lane.note);
        }
    }
    groups
}

fn situation(lane: &Lane, shutdown: Option<f64>) -> &'static str {
    let Some(shutdown) = shutdown else { return "like this" };
    match lane.state_at(shutdown) {
        Some(Look::Idle) => "idle at shutdown",
        Some(Look::Busy) => "busy at shutdown",
        Some(_) => "closing already",
        None if lane.end() <= shutdown => "closed earlier",
        None => "came later",
    }
}

/// Those with the same label, such as a timer for each request, share a lane.
pub fn by_label(lanes: Vec<Lane>) -> Vec<Lane> {
    let merged = group_by(lanes, |lane| lane.label.clone()).into_iter().map(|(label, members)| {
        let count = members.len();
        merge(if count == 1 { label } else { format!("{label} x{count}") }, members)
    });
    at_most(MAX_LANES, merged.collect())
}

/// In the order in which each key first appears.
fn group_by<K: Ord + Clone>(lanes: Vec<Lane>, key: impl Fn(&Lane) -> K) -> Vec<(K, Vec<Lane>)> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::new());
    for lane in lanes {
        let place = *places.entry(key(&lane)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(lane);
    }
    groups
}

/// Keeps apart those that failed, and then those that were at work for longest.
fn at_most(most: usize, mut lanes: Vec<Lane>) -> Vec<Lane> {
    if lanes.len() > most {
        lanes.sort_by_cached_key(|lane| {
            let holding = lane.spans().filter(|span| span.look > Look::Unreferenced);
            (lane.has_failed(), holding.map(|span| (span.to * 1000.0) as u64).max())
        });
        let rest: Vec<_> = lanes.drain(..=lanes.len() - most).collect();
        lanes.insert(0, merge(format!("{} more lanes", rest.len()), rest));
    }
    lanes
}

fn merge(label: String, members: Vec<Lane>) -> Lane {
    let last = members.iter().max_by(|a, b| a.end().total_cmp(&b.end()));
    let Lane { note, status, .. } = last.expect("a group has a member");
    let is_shared = members.iter().all(|it| it.note == *note);
    let note = if is_shared { note.clone() } else { format!("last {note}") };
    let status = status.filter(|_| members.iter().all(|it| it.status == *status));
    let mut merged = Lane { label, note, status, ..Lane::default() };
    for member in members {
        merged.states.extend(member.states);
        merged.moments.extend(member.moments);
    }
    merged
}
