//! The results, as text while the checks run or as JSON at the end.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use crate::check::{Check, Failure};
use crate::server::Launcher;
use crate::stages::Stage;

const WHY_NO_SERVER: &str = "Does it compile, and does the command start it when you type it? It \
    must stay running, and listen on the port that the environment variable PORT gives.";

pub enum Outcome {
    Passed,
    Failed(Box<Failure>),
    /// The server did not come up, so the check's own hint would mislead.
    NoServer(Box<Failure>),
    NotRun,
}

/// docs/lab/README.md describes its JSON.
#[derive(Serialize)]
pub struct Report {
    server: String,
    dir: String,
    passed: bool,
    score: usize,
    max_score: usize,
    stages: Vec<StageReport>,
    #[serde(skip)]
    is_json: bool,
}

#[derive(Serialize)]
struct StageReport {
    stage: u8,
    title: &'static str,
    page: String,
    passed: bool,
    checks: Vec<CheckReport>,
}

#[derive(Serialize)]
struct CheckReport {
    name: &'static str,
    result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Explanation>,
}

#[derive(Serialize)]
struct Explanation {
    did: String,
    #[serde(flatten)]
    failure: Box<Failure>,
    think: String,
}

impl Report {
    pub fn new(launcher: &Launcher, is_json: bool) -> Report {
        let (server, dir) = (launcher.script.clone(), launcher.dir.display().to_string());
        let stages = Vec::new();
        let report = Report { server, dir, passed: true, score: 0, max_score: 0, stages, is_json };
        report.say(&format!("Checking `{}` in {}", report.server, report.dir));
        report
    }

    pub fn begin(&mut self, stage: &Stage, will_run: bool) {
        if will_run {
            self.say(&format!("\nStage {}: {}", stage.number, stage.title));
        }
        let (title, page) = (stage.title, format!("docs/lab/{}", stage.page));
        let checks = Vec::new();
        self.stages.push(StageReport { stage: stage.number, title, page, passed: true, checks });
    }

    pub fn add(&mut self, check: &Check, outcome: Outcome) {
        let (result, failure) = match outcome {
            Outcome::Passed => ("passed", None),
            Outcome::NotRun => ("not run", None),
            Outcome::Failed(failure) => {
                let think = hint(check, &failure);
                let result = if failure.is_too_late() { "undecided" } else { "failed" };
                (result, Some(Explanation { did: story(check), failure, think }))
            }
            Outcome::NoServer(failure) => {
                let did = format!("Ran `{}`.", self.server);
                ("failed", Some(Explanation { did, failure, think: WHY_NO_SERVER.into() }))
            }
        };
        let passed = result == "passed";
        match &failure {
            Some(explanation) => {
                let mark = if result == "failed" { "FAIL" } else { "????" };
                self.say(&format!("  {mark}  {}\n\n{}", check.name, explanation.text()))
            }
            None if passed => self.say(&format!("  ok    {}", check.name)),
            None => {}
        }
        self.score += usize::from(passed);
        self.max_score += 1;
        self.passed &= passed;
        let stage = self.stages.last_mut().expect("a stage has begun");
        stage.passed &= passed;
        stage.checks.push(CheckReport { name: check.name, result, failure });
    }

    /// Returns whether every check passed.
    pub fn finish(self) -> Result<bool> {
        self.say(&format!("\n{} of {} checks passed.", self.score, self.max_score));
        if let Some(StageReport { stage, page, .. }) = self.stages.iter().find(|it| !it.passed) {
            self.say(&format!("The first failure is in stage {stage}. Its page is {page}"));
            self.say("If that stage passed before, look at what you have changed since.");
        }
        if self.is_json {
            writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&self)?)?;
        }
        Ok(self.passed)
    }

    fn say(&self, text: &str) {
        if !self.is_json {
            // The reader may be `head`, which leaves early.
            let _ = writeln!(io::stdout(), "{text}");
        }
    }
}

impl Explanation {
    fn text(&self) -> String {
        let Failure { sent, expected, came, output, .. } = &*self.failure;
        let rows = [
            ("The check", self.did.as_str()),
            ("Sent", sent),
            ("Expected", expected),
            ("Came", came),
            ("Think about", &self.think),
        ];
        let mut text = String::new();
        for (label, row) in rows.into_iter().filter(|(_, row)| !row.is_empty()) {
            let label = format!("    {label:<13}");
            let indent = " ".repeat(label.len());
            let layout = textwrap::Options::new(100).initial_indent(&label);
            text += &(textwrap::fill(row, layout.subsequent_indent(&indent)) + "\n");
        }
        if !output.trim().is_empty() {
            text +=
                &format!("\n    Your server printed:\n{}\n", textwrap::indent(output, "    | "));
        }
        text
    }
}

fn hint(check: &Check, failure: &Failure) -> String {
    let think = match failure.language.and_then(|language| language.hint(check.name)) {
        Some(more) => format!("{} {more}", check.think),
        None => check.think.to_owned(),
    };
    failure.symptom.map_or(think.clone(), |symptom| symptom.hint(&think))
}

fn story(check: &Check) -> String {
    let settings = check.settings.iter().map(|(name, ms)| format!("Set {name}={ms}. "));
    settings.collect::<String>() + check.does
}
