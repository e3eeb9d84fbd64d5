//! The block of figures in `docs/performance.md`.

use anyhow::{Context, Result};

use crate::rig::Setup;

const START: &str = "<!-- figures: start -->\n";
const END: &str = "<!-- figures: end -->";

pub fn figures(setup: &Setup, table: &str) -> String {
    let Setup { hardware, versions, rounds } = setup;
    let versions = versions.join(", ");
    format!("{table}\n- Rounds: {rounds}\n- Hardware: {hardware}\n- Versions: {versions}\n")
}

/// The page, with `figures` in place of whatever stood between the markers.
pub fn with_figures(page: &str, figures: &str) -> Result<String> {
    let missing = |marker: &str| format!("the page lacks the line {}", marker.trim());
    let (before, rest) = page.split_once(START).with_context(|| missing(START))?;
    let (_, after) = rest.split_once(END).with_context(|| missing(END))?;
    Ok(format!("{before}{START}\n{figures}\n{END}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_block_is_rewritten() {
        let page = |figures| format!("# Title\n{START}\n{figures}\n{END}\nMethod\n");
        assert_eq!(with_figures(&page("old\n"), "new\n").unwrap(), page("new\n"));
    }

    #[test]
    fn both_markers_are_needed_in_order() {
        assert!(with_figures(START, "").is_err());
        assert!(with_figures(&format!("{END}\n{START}"), "").is_err());
    }
}
