//! The table of transitions, and the diagram that the docs draw from it.

use crate::proto::state::Event::{self, Close};
use crate::proto::state::State::{self, Closed};
use crate::proto::state::transitions;

pub(super) const STATES: [State; State::COUNT] = State::ALL;
const EVENTS: [Event; Close as usize] = Event::ALL_BUT_CLOSE;

#[test]
fn the_docs_show_the_transitions_that_the_code_has() {
    let mut diagram = String::from("stateDiagram-v2\n    [*] --> New\n");
    for (from, event, to) in transitions() {
        diagram += &format!("    {from:?} --> {to:?}: {event:?}\n");
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/architecture.md");
    let page = std::fs::read_to_string(path).expect(path);
    assert!(page.contains(&format!("{diagram}```")), "{path} should have:\n{diagram}");
}

#[test]
fn every_state_can_close_and_none_follows_closed() {
    assert_eq!(STATES.map(|state| state.after(Close)), [Some(Closed); State::COUNT]);
    assert_eq!(EVENTS.map(|event| Closed.after(event)), [None; EVENTS.len()]);
}
