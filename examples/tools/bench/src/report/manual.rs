//! The generated blocks of `docs/performance.md`.

use anyhow::{Context, Result};

use super::{setup_text, summary, table};
use crate::results::Results;
use crate::rig::Setup;

/// The page, with new figures in place of whatever stood between its markers.
pub fn fill(page: &str, setup: &Setup, results: &Results) -> Result<String> {
    let blocks = [
        ("summary", summary::render(results)),
        ("anatomy", table::anatomy(results)),
        ("figures", table::figures(results)),
        ("ties", summary::ties_and_losses(results)),
        ("setup", setup_text(setup)),
    ];
    blocks.iter().try_fold(page.to_owned(), |page, (name, text)| with_block(&page, name, text))
}

fn with_block(page: &str, name: &str, text: &str) -> Result<String> {
    let (start, end) = (format!("<!-- {name}: start -->\n"), format!("<!-- {name}: end -->"));
    let missing = |marker: &str| format!("the page lacks the line {}", marker.trim());
    let (before, rest) = page.split_once(&start).with_context(|| missing(&start))?;
    let (_, after) = rest.split_once(&end).with_context(|| missing(&end))?;
    Ok(format!("{before}{start}\n{text}{end}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender::Lastcall;
    use crate::report::for_terminal;
    use crate::results::tests::row;
    use crate::results::{Table, Unit};

    #[test]
    fn only_the_block_is_rewritten() {
        let page = |text| format!("# Title\n<!-- a: start -->\n\n{text}<!-- a: end -->\nMethod\n");
        assert_eq!(with_block(&page("old\n"), "a", "new\n").unwrap(), page("new\n"));
    }

    #[test]
    fn both_markers_are_needed_in_order() {
        assert!(with_block("<!-- a: start -->\n", "a", "").is_err());
        assert!(with_block("<!-- a: end -->\n<!-- a: start -->\n", "a", "").is_err());
    }

    #[test]
    fn the_real_page_takes_the_figures_and_only_the_terminal_has_the_aims() {
        let rows = vec![row(Table::Footprint, "Idle RSS", Unit::KiB, &[(Lastcall, &[98_765.0])])];
        let (setup, results) = (Setup::default(), Results { rows });
        let page = include_str!("../../../../../docs/performance.md");
        let page = fill(page, &setup, &results).unwrap();
        assert!(page.contains("98,765 KiB") && !page.contains("MISSED"), "{page}");
        assert!(for_terminal(&setup, &results).contains("| ≤ 3,072 KiB | 98,765 KiB | MISSED |"));
    }
}
