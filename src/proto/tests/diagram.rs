//! The tables of transitions, and the diagrams that the docs draw from them.

use std::fmt::Debug;

use crate::proto::CloseReason;
use crate::proto::state::{Directions, Event, KeepAlive, KeepAliveEvent, State};

/// Those that either direction can reach.
pub(super) fn states() -> Vec<State> {
    let reached =
        Directions::transitions().into_iter().flat_map(|(_, _, to)| [to.input, to.output]);
    let mut states: Vec<State> = reached.chain([State::Closed]).collect();
    states.sort_by_key(|&state| state as usize);
    states.dedup();
    states
}

/// Without the value that it carries.
fn name(variant: impl Debug) -> String {
    format!("{variant:?}").chars().take_while(|&letter| letter != '(').collect()
}

#[track_caller]
fn assert_docs_show<S: Debug, E: Debug>(start: S, steps: impl IntoIterator<Item = (S, E, S)>) {
    let mut diagram = format!("stateDiagram-v2\n    [*] --> {start:?}\n");
    for (from, event, to) in steps {
        let (from, to) = (name(from), name(to));
        let arrow = format!("    {from} --> {to}: {}\n", name(event));
        if from != to && !diagram.contains(&arrow) {
            diagram += &arrow;
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/architecture.md");
    let page = std::fs::read_to_string(path).expect(path);
    assert!(page.contains(&format!("{diagram}```")), "{path} should have:\n{diagram}");
}

#[test]
fn the_docs_show_the_transitions_of_each_direction() {
    for side in [|it: Directions| it.input, |it: Directions| it.output] {
        let steps = Directions::transitions().into_iter();
        let mut steps: Vec<_> =
            steps.map(|(from, event, to)| (side(from), event, side(to))).collect();
        steps.sort_by_key(|&(from, event, _)| (from as usize, event as usize));
        assert_docs_show(side(Directions::START), steps);
    }
}

#[test]
fn the_docs_show_the_transitions_of_keep_alive() {
    use {KeepAlive::*, KeepAliveEvent::*};
    let events = [RequestsCounted(1), ResponseBegan, MustClose(CloseReason::ClientAsked)];
    let from = |state: KeepAlive| events.map(|event| (state, event, state.after(event)));
    assert_docs_show(On, [On, CutOff(0), Off(CloseReason::Refused)].into_iter().flat_map(from));
}

#[test]
fn every_state_is_reached_and_can_close_and_none_follows_closed() {
    assert_eq!(states().len(), State::COUNT);
    let closed = Directions { input: State::Closed, output: State::Closed };
    for (_, event, reached) in Directions::transitions() {
        assert_eq!(reached.after(Event::Close), Some(closed));
        assert_eq!(closed.after(event), None);
    }
}
