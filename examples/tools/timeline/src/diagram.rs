//! The state diagram of a connection, from the very file that the server runs on.

use serde_json::{Value, json};

#[allow(dead_code, reason = "only its table of transitions is used here")]
#[path = "../../../../src/proto/state.rs"]
mod state;

const SOURCE: &str = include_str!("../../../../src/proto/state.rs");

pub fn describe() -> Value {
    // The player shows each connection in one state: that of its two directions together.
    let steps = state::Directions::transitions().into_iter();
    let mut steps: Vec<_> =
        steps.map(|(from, event, to)| (from.state(), event, to.state())).collect();
    steps.retain(|(from, _, to)| from != to);
    steps.sort_by_key(|&(from, event, _)| (from as usize, event as usize));
    steps.dedup();
    let mut states: Vec<_> = steps.iter().flat_map(|&(from, _, to)| [from, to]).collect();
    states.sort_by_key(|&state| state as usize);
    states.dedup();
    let states = states.into_iter().chain([state::State::Closed]).map(|state| {
        let name = format!("{state:?}");
        json!({ "meaning": doc_comment(&name), "name": name })
    });
    let arrows = steps.iter().map(|(from, event, to)| {
        json!({ "from": format!("{from:?}"), "event": format!("{event:?}"), "to": format!("{to:?}") })
    });
    json!({ "states": states.collect::<Vec<_>>(), "arrows": arrows.collect::<Vec<_>>() })
}

fn doc_comment(variant: &str) -> Option<&'static str> {
    let (before, _) = SOURCE.split_once(&format!("\n    {variant},\n"))?;
    before.lines().next_back()?.trim().strip_prefix("/// ")
}
