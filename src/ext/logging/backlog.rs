//! The lines that wait for room in stderr, and the count of those that were lost.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::mem;

/// A line that finds this much waiting is dropped.
const MAX_BYTES: usize = 1 << 20;
const MAX_BYTES_FOR_BULK: usize = MAX_BYTES / 4 * 3;

#[derive(Clone, Copy)]
pub(super) enum Priority {
    Normal,
    /// Access and debug lines. They are dropped sooner, so that a flood of them leaves room for a
    /// fatal error and the shutdown's steps.
    Bulk,
}

struct Line {
    text: String,
    /// For a notice, how many dropped lines it tells of.
    tells_of: Option<u64>,
}

pub(super) struct Backlog {
    lines: VecDeque<Line>,
    bytes: usize,
    /// How much of the first line has been written.
    written: usize,
    dropped: u64,
    untold: u64,
    /// One at a time, or a slow reader would get little else.
    has_notice: bool,
    describe_drops: fn(u64) -> String,
}

impl Backlog {
    pub fn new(describe_drops: fn(u64) -> String) -> Backlog {
        Backlog {
            lines: VecDeque::new(),
            bytes: 0,
            written: 0,
            dropped: 0,
            untold: 0,
            has_notice: false,
            describe_drops,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    pub fn push(&mut self, text: String, priority: Priority) {
        let limit = match priority {
            Priority::Normal => MAX_BYTES,
            Priority::Bulk => MAX_BYTES_FOR_BULK,
        };
        let line = Line { text, tells_of: None };
        if self.bytes < limit { self.append(line) } else { self.count_lost(&line) }
    }

    /// Writes until there is no room. Each line is a write of its own, which keeps it whole in a
    /// pipe that other processes write to as well.
    pub fn write_with(&mut self, write: &mut dyn FnMut(&[u8]) -> io::Result<usize>) {
        while let Some(line) = self.lines.front() {
            let rest = &line.text.as_bytes()[self.written..];
            match write(rest).map_err(|error| error.kind()) {
                Ok(count) if count == rest.len() => {
                    self.remove_first();
                    self.tell_of_drops();
                }
                Ok(count @ 1..) => self.written += count,
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock) => return,
                // The reader has gone or the disk is full, and no event will say when that ends.
                Ok(0) | Err(_) => {
                    self.remove_first().inspect(|line| self.count_lost(line));
                }
            }
        }
    }

    fn append(&mut self, line: Line) {
        self.bytes += line.text.len();
        self.has_notice |= line.tells_of.is_some();
        self.lines.push_back(line);
    }

    fn remove_first(&mut self) -> Option<Line> {
        let line = self.lines.pop_front()?;
        self.bytes -= line.text.len();
        self.has_notice &= line.tells_of.is_none();
        self.written = 0;
        Some(line)
    }

    fn count_lost(&mut self, line: &Line) {
        self.dropped += u64::from(line.tells_of.is_none());
        self.untold += line.tells_of.unwrap_or(1);
    }

    fn tell_of_drops(&mut self) {
        if self.untold > 0 && !self.has_notice {
            let count = mem::take(&mut self.untold);
            self.append(Line { text: (self.describe_drops)(count), tells_of: Some(count) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backlog() -> Backlog {
        Backlog::new(|count| format!("lost {count}\n"))
    }

    /// What a reader gets that has `room` bytes free, three at a time, and then gives `error`.
    fn read(backlog: &mut Backlog, room: usize, error: ErrorKind) -> String {
        let mut text = Vec::new();
        backlog.write_with(&mut |bytes| {
            let count = bytes.len().min(3).min(room - text.len());
            text.extend(&bytes[..count]);
            if count == 0 { Err(error.into()) } else { Ok(count) }
        });
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn a_line_goes_on_from_where_the_room_ran_out() {
        let mut backlog = backlog();
        backlog.push("first\n".into(), Priority::Normal);
        backlog.push("second\n".into(), Priority::Bulk);
        assert_eq!(read(&mut backlog, 8, ErrorKind::WouldBlock), "first\nse");
        assert_eq!(read(&mut backlog, 99, ErrorKind::WouldBlock), "cond\n");
        assert!(backlog.is_empty());
    }

    #[test]
    fn bulk_leaves_room_for_other_lines_and_both_are_bounded() {
        let mut backlog = backlog();
        for (letter, priority) in [("b", Priority::Bulk), ("N", Priority::Normal)] {
            (0..10).for_each(|_| backlog.push(letter.repeat(MAX_BYTES / 4), priority));
        }
        let text = read(&mut backlog, usize::MAX, ErrorKind::WouldBlock);
        assert_eq!(text.find('N'), Some(MAX_BYTES_FOR_BULK));
        assert_eq!((&text[MAX_BYTES..], backlog.dropped()), ("lost 16\n", 16));
    }

    #[test]
    fn failed_writes_are_told_of_once_writing_works_again() {
        let mut backlog = backlog();
        for room in [0, 0, 2] {
            backlog.push("a\n".into(), Priority::Normal);
            read(&mut backlog, room, ErrorKind::StorageFull);
        }
        backlog.push("b\n".into(), Priority::Normal);
        assert_eq!(read(&mut backlog, 99, ErrorKind::StorageFull), "b\nlost 2\n");
        assert_eq!(backlog.dropped(), 2);
    }
}
