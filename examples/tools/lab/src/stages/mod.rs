//! The stages and their checks. A finished server passes them all, so no check forbids what a later
//! stage asks for.

mod answer;
mod deadline;
mod idle;
mod in_flight;
mod many;
mod pieces;
mod refuse;
mod signals;
mod timers;

use crate::check::Check;

pub struct Stage {
    pub number: u8,
    pub title: &'static str,
    /// Its file in docs/lab.
    pub page: &'static str,
    pub checks: &'static [Check],
}

pub const STAGES: [&Stage; 9] = [
    &answer::STAGE,
    &many::STAGE,
    &pieces::STAGE,
    &timers::STAGE,
    &signals::STAGE,
    &in_flight::STAGE,
    &idle::STAGE,
    &deadline::STAGE,
    &refuse::STAGE,
];

#[cfg(test)]
mod tests {
    use super::STAGES;

    #[test]
    fn each_page_lists_exactly_its_checks() {
        for stage in STAGES {
            let path = format!("{}/../../../docs/lab/{}", env!("CARGO_MANIFEST_DIR"), stage.page);
            let page = std::fs::read_to_string(path).unwrap();
            assert!(page.starts_with(&format!("# Stage {}: {}\n", stage.number, stage.title)));
            let section = page.split("\n## ").find(|text| text.starts_with("The checks")).unwrap();
            let rows: Vec<_> = section.lines().filter(|line| line.starts_with("| ")).collect();
            assert_eq!(rows[1..].len(), stage.checks.len(), "{}", stage.page);
            for (row, check) in rows[1..].iter().zip(stage.checks) {
                assert!(row.starts_with(&format!("| {} |", check.name)), "{row}");
                for (name, ms) in check.settings {
                    assert!(row.contains(&format!("`{name}={ms}`")), "{row}");
                }
            }
        }
    }
}
