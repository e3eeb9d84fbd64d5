//! The state diagram of a connection, from the very file that the server runs on.

use serde_json::{Value, json};

#[allow(dead_code, reason = "only its table of transitions is used here")]
#[path = "../../../../src/proto/state.rs"]
mod state;

const SOURCE: &str = include_str!("../../../../src/proto/state.rs");

pub fn describe() -> Value {
    let states = state::State::ALL.map(|state| {
        let name = format!("{state:?}");
        json!({ "meaning": doc_comment(&name), "name": name })
    });
    let arrows = state::transitions().map(|(from, event, to)| {
        json!({ "from": format!("{from:?}"), "event": format!("{event:?}"), "to": format!("{to:?}") })
    });
    json!({ "states": states, "arrows": arrows.collect::<Vec<_>>() })
}

fn doc_comment(variant: &str) -> Option<&'static str> {
    let (before, _) = SOURCE.split_once(&format!("\n    {variant},\n"))?;
    before.lines().next_back()?.trim().strip_prefix("/// ")
}
