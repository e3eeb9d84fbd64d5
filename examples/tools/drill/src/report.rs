//! One server's rounds added up, and the table that shows them.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use crate::round::{Ending, Round, Tally};

const HEADINGS: [&str; 9] = [
    "Server",
    "Shutdowns",
    "Answered",
    "4xx/5xx",
    "Refused",
    "Lost",
    "Exit codes",
    "Median drain",
    "Longest",
];

#[derive(Default)]
pub struct Report {
    pub name: String,
    pub tally: Tally,
    /// How many shutdowns ended with each exit code.
    codes: BTreeMap<i32, usize>,
    /// Sorted.
    drains: Vec<Duration>,
    hangs: usize,
}

impl Report {
    pub fn new(name: &str) -> Report {
        Report { name: name.to_owned(), ..Report::default() }
    }

    pub fn add(&mut self, round: Round) {
        self.tally += round.tally;
        match round.ending {
            Ending::Exited { status, drain } => {
                *self.codes.entry(shell_code(status)).or_default() += 1;
                self.drains.insert(self.drains.partition_point(|&other| other < drain), drain);
            }
            Ending::Hung => self.hangs += 1,
        }
    }

    pub fn hung(&self) -> bool {
        self.hangs > 0
    }

    pub fn passed(&self) -> bool {
        self.tally.lost == 0 && !self.hung()
    }

    fn row(&self) -> [String; HEADINGS.len()] {
        let codes = self.codes.iter().map(|(code, times)| format!("{code} x{times}"));
        let hangs = self.hung().then(|| format!("hung x{}", self.hangs));
        [
            self.name.clone(),
            (self.drains.len() + self.hangs).to_string(),
            self.tally.answered.to_string(),
            self.tally.error_statuses.to_string(),
            self.tally.refused.to_string(),
            self.tally.lost.to_string(),
            codes.chain(hangs).collect::<Vec<_>>().join(", "),
            milliseconds(self.drains.get(self.drains.len() / 2)),
            milliseconds(self.drains.last()),
        ]
    }
}

pub fn table(reports: &[Report]) -> String {
    let mut rows = Builder::default();
    rows.push_record(HEADINGS);
    reports.iter().for_each(|report| rows.push_record(report.row()));
    rows.build().with(Style::markdown()).modify(Columns::new(1..), Alignment::right()).to_string()
}

/// Death by signal N shows as 128 + N, as in a shell.
fn shell_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

fn milliseconds(time: Option<&Duration>) -> String {
    time.map_or("-".to_owned(), |time| format!("{:.1} ms", time.as_secs_f64() * 1000.0))
}
