//! The shutdown's steps in words, for under the lanes.

use crate::text::seconds;
use crate::trace::{Record, Trace};

const MAX_LINES: usize = 14;
const MAX_LINE_BYTES: usize = 68;

/// Each line is a time, and what happened in that millisecond.
pub fn steps(trace: &Trace) -> Vec<(String, String)> {
    let mut lines: Vec<(String, String)> = Vec::new();
    for record in &trace.records {
        let Some(words) = tell(record) else { continue };
        let now = seconds(record.at(), 3);
        match lines.last_mut() {
            Some((time, line)) if *time == now && line.len() + words.len() < MAX_LINE_BYTES - 2 => {
                *line = format!("{line}; {words}");
            }
            _ => lines.push((now, words)),
        }
    }
    if lines.len() > MAX_LINES {
        let middle = MAX_LINES / 2..=lines.len() - MAX_LINES / 2;
        let gap = (String::new(), format!("({} more lines)", middle.clone().count()));
        lines.splice(middle, [gap]);
    }
    lines
}

fn tell(record: &Record) -> Option<String> {
    Some(match record.event() {
        "signal" => record.text("name").into(),
        // The signal has said it.
        "shutdown" if record.text("reason").starts_with("SIG") => return None,
        "shutdown" => record.text("reason").into(),
        "step" => in_words(record.text("name")),
        "listener" if record.text("state") == "listening" => return None,
        "listener" => format!("listener {}", record.text("state")),
        "resource" if record.text("state") == "closed" => {
            format!("closed {}", record.text("label"))
        }
        "failure" => record.text("message").into(),
        "exit" => format!("exit code {}", record.number("code")),
        "sent" if record.number("to") > 0 => format!("{} sent to its parent", record.text("name")),
        "sent" => format!("{} sent", record.text("name")),
        "ended" if record.text("name").is_empty() => {
            format!("gone, with code {}", record.number("code"))
        }
        "ended" => format!("ended by {}", record.text("name")),
        _ => return None,
    })
}

/// `NotReady` becomes `not ready`.
fn in_words(name: &str) -> String {
    let spaced = name.chars().flat_map(|letter| {
        letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase())
    });
    spaced.collect::<String>().trim().into()
}
