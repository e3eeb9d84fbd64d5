//! What a process cannot record of itself: the signals that it was sent, and how it ended.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use lastcall::logging::JsonString;
use process_rig::Signal;

use super::Ending;

/// Keeps notes while the process runs, and adds them to its trace when it has gone.
#[derive(Debug)]
pub struct Witness {
    trace_file: Option<PathBuf>,
    notes: Mutex<Vec<(Instant, Note)>>,
}

#[derive(Debug)]
enum Note {
    Sent(Signal, Option<u32>),
    Ended(Ending, String),
}

impl Witness {
    pub fn new(trace_file: Option<PathBuf>) -> Witness {
        Witness { trace_file, notes: Mutex::default() }
    }

    /// `to` is the pid that it goes to, unless it is sure to reach the program that is traced.
    pub fn sent(&self, signal: Signal, to: Option<u32>) {
        self.notes.lock().unwrap().push((Instant::now(), Note::Sent(signal, to)));
    }

    /// The first word on this stands.
    pub fn ended(&self, at: Instant, ending: Ending, last_line: &str) {
        let mut notes = self.notes.lock().unwrap();
        if !notes.iter().any(|(_, note)| matches!(note, Note::Ended(..))) {
            notes.push((at, Note::Ended(ending, last_line.into())));
        }
    }

    pub fn add_to_trace(&self) -> Result<()> {
        let Some(path) = &self.trace_file else { return Ok(()) };
        let mut trace = String::from_utf8_lossy(&fs::read(path)?).into_owned();
        // A kill may have left half a line.
        trace.truncate(trace.rfind('\n').map_or(0, |end| end + 1));
        let Some(head) = trace.lines().next() else { return Ok(()) };
        let (began, pid) = (number_in(head, "unix_time")?, number_in(head, "pid")?);
        let (now, age) = (Instant::now(), UNIX_EPOCH.elapsed()?.as_micros().saturating_sub(began));
        for (at, note) in self.notes.lock().unwrap().iter() {
            let at = age.saturating_sub((now - *at).as_micros());
            trace += &format!("{{\"at\":{at},{}}}\n", note.members(pid));
        }
        Ok(fs::write(path, trace)?)
    }
}

impl Note {
    /// As JSON, written by hand so that a lesson has no further crate to build.
    fn members(&self, traced_pid: u128) -> String {
        match self {
            Note::Sent(signal, Some(to)) if u128::from(*to) != traced_pid => {
                format!(r#""event":"sent","name":"{signal}","to":{to}"#)
            }
            Note::Sent(signal, _) => format!(r#""event":"sent","name":"{signal}""#),
            Note::Ended(Ending::Signalled(signal), _) => {
                format!(r#""event":"ended","name":"{signal}""#)
            }
            Note::Ended(Ending::Exited(code), line) => {
                format!(r#""event":"ended","code":{code},"last_line":{}"#, JsonString(line))
            }
        }
    }
}

fn number_in(head: &str, name: &str) -> Result<u128> {
    let rest = head.split_once(&format!("\"{name}\":")).map(|(_, rest)| rest);
    let number = rest.and_then(|it| it.split([',', '}']).next()?.parse().ok());
    number.with_context(|| format!("its first line has no {name}"))
}
