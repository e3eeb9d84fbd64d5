//! Compares what the clients saw with the journal, in which each release notes the ids that it runs.

use std::collections::{BTreeMap, HashMap};

use super::clients::{Outcome, Request};
use super::{Deploy, Kind};

/// Fails unless every request ran at most once, and was answered or was inside a copy when that
/// died or hung. Returns the counts.
pub fn settle(deploys: &[Deploy], requests: &[Request], journal: &str) -> String {
    let (mut ran_in, mut fault_at) = (HashMap::new(), HashMap::new());
    for line in journal.lines() {
        let (id, release) = line.split_once(' ').unwrap();
        let release: usize = release.parse().unwrap();
        match id.strip_prefix("fault-at-") {
            Some(time) => _ = fault_at.entry(release).or_insert(time.parse::<u128>().unwrap()),
            None => assert_eq!(ran_in.insert(id, release), None, "{id} ran again in {release}"),
        }
    }
    for deploy in deploys {
        let has_fault = matches!(deploy.kind, Kind::Dying | Kind::HangingLate);
        assert_eq!(fault_at.contains_key(&deploy.release), has_fault, "{}", deploy.release);
    }

    let (mut counts, mut losses) = (BTreeMap::<_, BTreeMap<_, usize>>::new(), HashMap::new());
    for request in requests {
        let ran_in = ran_in.get(&*request.id).copied();
        // One that is not in the journal may have been waiting, unread, in the copy's socket.
        let was_inside = |deploy: &&Deploy| {
            ran_in.is_none_or(|it| it == deploy.release)
                && fault_at.get(&deploy.release).is_some_and(|&at| at <= request.ended)
                && request.began <= deploy.ended
        };
        let end = match request.outcome {
            Outcome::AnsweredBy(release) => {
                assert_eq!(ran_in, Some(release), "{request:?}");
                "answered".to_owned()
            }
            Outcome::WoundUp if ran_in.is_some() => "wound up".to_owned(),
            Outcome::WoundUp | Outcome::Cut(_) => {
                let deploy = deploys.iter().find(was_inside);
                let deploy = deploy.unwrap_or_else(|| panic!("lost in {ran_in:?}: {request:?}"));
                let lost = losses.entry((request.client, deploy.release)).or_insert(0);
                *lost += 1;
                match (*lost, deploy.kind, ran_in) {
                    (1, kind, _) => format!("inside a {kind:?} copy"),
                    // The kernel can close a process's connections a moment before its listener.
                    (2, Kind::Dying, None) => "then in the queue of its listener".to_owned(),
                    _ => panic!("yet another loss to release {}: {request:?}", deploy.release),
                }
            }
        };
        *counts.entry(format!("{:?}", request.habit)).or_default().entry(end).or_default() += 1;
    }
    format!("{} deploys, {} requests: {counts:#?}", deploys.len(), requests.len())
}
