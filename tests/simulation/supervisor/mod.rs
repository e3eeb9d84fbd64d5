//! The states of `lastcall run`, under random releases, deploys, crashes and a shutdown.
//!
//! The `world` plays the processes and the clock, and checks each thing that the machine does to them.

#[allow(dead_code, reason = "some of it is only for the log")]
#[path = "../../../src/bin/lastcall/run/machine.rs"]
mod machine;
mod world;

use std::collections::BTreeSet;

use super::{USUAL_SEEDS, number_in};

/// A simulation that no longer gets to the hard cases would pass for ever.
const MUST_BE_SEEN: [&str; 10] = [
    "a deploy that succeeds",
    "a deploy that fails",
    "a rollback",
    "a deploy that is called off",
    "a deploy with no old copy",
    "the old copy standing in",
    "a restart",
    "a restart during a deploy",
    "the limit of restarts",
    "the limit of copies",
];

#[test]
fn every_seed_keeps_the_supervisor_truthful() {
    let all = 0..number_in("SEEDS").unwrap_or(USUAL_SEEDS);
    let seeds = number_in("SEED").map_or(all, |seed| seed..seed + 1);
    let seen = BTreeSet::from_iter(seeds.clone().flat_map(world::play));
    for case in MUST_BE_SEEN {
        assert!(
            seeds.end - seeds.start < USUAL_SEEDS || seen.contains(case),
            "no seed led to {case}"
        );
    }
}
