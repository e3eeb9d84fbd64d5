//! A child's output, read on a thread so that the child never blocks on a full pipe.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{iter, thread};

use crate::watched::Watched;

/// A program may print without end. Past this many bytes, the oldest lines are forgotten.
const MAX_KEPT_BYTES: usize = 16 << 20;
/// A longer line is split.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// How much [`Log::tail`] quotes.
const TAIL_BYTES: usize = 4096;

/// The lines that a process has written. They are numbered from 0.
#[derive(Clone, Debug, Default)]
pub struct Log(Watched<Lines>);

#[derive(Clone, Debug, Default)]
struct Lines {
    kept: VecDeque<String>,
    kept_bytes: usize,
    forgotten: usize,
    ended_at: Option<Instant>,
}

impl Lines {
    fn push(&mut self, line: String) {
        // With its overhead, so that empty lines count too.
        let size = |line: &str| line.len() + size_of::<String>();
        self.kept_bytes += size(&line);
        self.kept.push_back(line);
        while self.kept_bytes > MAX_KEPT_BYTES {
            self.kept_bytes -= self.kept.pop_front().map_or(0, |oldest| size(&oldest));
            self.forgotten += 1;
        }
    }

    fn starting_at(&self, number: usize) -> impl Iterator<Item = (usize, &String)> {
        (self.forgotten..).zip(&self.kept).skip(number.saturating_sub(self.forgotten))
    }
}

impl Log {
    pub(crate) fn read(
        output: impl Read + Send + 'static,
        mut on_line: impl FnMut(&str) + Send + 'static,
    ) -> Log {
        let log = Log::default();
        let (shared, mut output) = (log.0.clone(), BufReader::new(output));
        thread::spawn(move || {
            for line in iter::from_fn(|| read_line(&mut output)) {
                on_line(&line);
                shared.update(|lines| lines.push(line));
            }
            shared.update(|lines| lines.ended_at = Some(Instant::now()));
        });
        log
    }

    /// The lines so far.
    pub fn lines(&self) -> Vec<String> {
        self.0.get().kept.iter().cloned().collect()
    }

    /// The lines so far, joined.
    pub fn text(&self) -> String {
        self.lines().join("\n")
    }

    /// The end of the text, for an error message.
    pub fn tail(&self) -> String {
        let text = self.text();
        let end = &text.as_bytes()[text.len().saturating_sub(TAIL_BYTES)..];
        String::from_utf8_lossy(end).into_owned()
    }

    /// The first line that has `text`, whether it has come already or comes within `bound`.
    pub fn wait_for(&self, text: &str, bound: Duration) -> io::Result<String> {
        self.wait_from(0, text, bound).map(|(_, line)| line)
    }

    /// The same from the line numbered `start` on. Returns the line's number too.
    pub fn wait_from(
        &self,
        mut start: usize,
        text: &str,
        bound: Duration,
    ) -> io::Result<(usize, String)> {
        let mut found = None;
        let lines = self.0.wait(bound, |lines| {
            let first = lines.starting_at(start).find(|(_, line)| line.contains(text));
            found = first.map(|(number, line)| (number, line.clone()));
            start = start.max(lines.forgotten + lines.kept.len());
            found.is_some() || lines.ended_at.is_some()
        });
        found.ok_or_else(|| match lines.ended_at {
            Some(_) => io::Error::other(format!("the program ended without logging {text:?}")),
            None => io::Error::other(format!("the program did not log {text:?} within {bound:?}")),
        })
    }

    /// Waits for the first `listening on http://…` line, and returns that address.
    pub fn wait_for_address(&self, bound: Duration) -> io::Result<SocketAddr> {
        address_in(&self.wait_for("listening on http://", bound)?)
    }

    /// When the last process that could write to it had gone. `None` if one is left after `bound`.
    pub fn wait_for_end(&self, bound: Duration) -> Option<Instant> {
        self.0.wait(bound, |lines| lines.ended_at.is_some()).ended_at
    }
}

/// The address after `http://` in a line of text or of JSON.
pub fn address_in(line: &str) -> io::Result<SocketAddr> {
    let address = line.split_once("http://").and_then(|(_, rest)| rest.split([' ', '"']).next());
    let address = address.and_then(|text| text.parse().ok());
    address.ok_or_else(|| io::Error::other(format!("no address in {line:?}")))
}

fn read_line(from: &mut impl BufRead) -> Option<String> {
    let mut line = Vec::new();
    from.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok().filter(|&length| length > 0)?;
    Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned())
}
