//! `docs/results.md`, and the generated blocks of `docs/performance.md`.

use anyhow::{Context, Result};

use super::{setup_text, summary, table};
use crate::measures;
use crate::results::Results;
use crate::rig::Setup;

const LEGEND: &str = "\
Each figure is the median of the rounds. A cell such as `0.80 (0.75–0.85) ahead` says that
lastcall's figure is 0.80 of that server's, gives the 95% confidence interval, and ends with
lastcall's standing. Less is better, except for requests per second. Prefer CPU per request to that
rate, which the load's own core also limits. \"The best\" is the other server with the best median.

A row \"at ten times\" divides the cost of one request, subscriber, route or connection at the larger
size by its cost at the smaller. At 1, the total grows exactly as fast as the work. Such a row has
no verdict, because a server could win it by being slow at the smaller size.";

/// The whole of `docs/results.md`.
pub fn results_page(setup: &Setup, results: &Results) -> String {
    let (origin, setup) = (origin(setup), setup_text(setup));
    let (anatomy, figures) = (table::anatomy(results), table::figures(results));
    let ties = summary::ties_and_losses(results);
    let line = |it: &measures::Measure| format!("| `{}` | {} |\n", it.name, it.about);
    let measures = String::from_iter(measures::ALL.iter().map(line));
    format!(
        "# Benchmark results\n\n\
         <!-- `make bench ARGS=--publish` writes this whole file. Do not edit it. -->\n\n\
         {origin} [Performance](performance.md) has the summary and the method.\n\n{setup}\
         ## Figures\n\n{LEGEND}\n\n### One request\n\n{anatomy}{figures}\
         ## Where lastcall ties or loses\n\n{ties}\
         ## The measures\n\n| `--only` | What is measured |\n|---|---|\n{measures}"
    )
}

/// `docs/performance.md`, with new figures in place of whatever stood between its markers.
pub fn fill(page: &str, setup: &Setup, results: &Results) -> Result<String> {
    let summary = format!("{}\n\n{}", origin(setup), summary::render(results));
    with_block(&with_block(page, "summary", &summary)?, "losses", &summary::losses(results))
}

fn origin(setup: &Setup) -> String {
    let version = setup.versions.iter().find(|it| it.starts_with("lastcall "));
    format!("`make bench` took these figures from {}.", version.map_or("lastcall", String::as_str))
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
    use crate::contender::Contender::{Hyper, Lastcall};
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
    fn the_pages_take_the_figures_and_only_the_terminal_has_the_aims() {
        let samples = [(Lastcall, &[98_765.0; 2][..]), (Hyper, &[49_382.5; 2])];
        let rows = ["Idle RSS", "Idle RSS of hello"];
        let rows = rows.map(|label| row(Table::Footprint, label, Unit::KiB, &samples));
        let results = Results { rows: rows.into() };
        let setup = Setup { versions: vec!["lastcall 9.8.7".to_owned()], ..Setup::default() };
        let page = include_str!("../../../../../docs/performance.md");
        let performance = fill(page, &setup, &results).unwrap();
        assert!(performance.contains("| Idle RSS of hello | hyper (2.00)"), "{performance}");
        for page in [performance, results_page(&setup, &results)] {
            assert!(page.contains("98,765 KiB") && page.contains("from lastcall 9.8.7."), "{page}");
            assert!(!page.contains("MISSED"), "{page}");
        }
        let aim = ["≤ 3,072 KiB", "98,765 KiB", "MISSED"];
        let terminal = for_terminal(&setup, &results);
        assert!(terminal.lines().any(|line| aim.iter().all(|it| line.contains(it))), "{terminal}");
    }

    #[test]
    fn the_results_explain_every_measure() {
        let page = results_page(&Setup::default(), &Results::default());
        for measures::Measure { name, about, .. } in measures::ALL {
            assert!(!about.is_empty(), "`{name}` does not say what it is about");
            assert!(page.contains(&format!("\n| `{name}` | {about} |")), "the page lacks `{name}`");
        }
    }
}
