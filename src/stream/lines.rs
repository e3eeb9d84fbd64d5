//! Cutting a stream into lines.

use super::budget::SMALLEST_SHARE_BYTES;
use super::{Charge, Readable, StreamError};
use crate::event_loop::Loop;

const MAX_LINE_BYTES: usize = 64 * 1024;

impl<E: StreamError> Readable<E> {
    /// Like [`on_data`](Self::on_data), with each line, less its LF, CRLF or lone CR. Bytes that are
    /// not UTF-8 become U+FFFD.
    ///
    /// A socket or a device gives only whole lines. If it ends in the middle of one, or one is over
    /// 64 KiB, the stream fails, and [`on_end`](Self::on_end) says why. From a pipe or a body, the last
    /// line needs no ending unless the stream has failed, and a longer one comes in parts.
    pub fn on_line(&self, mut listener: impl FnMut(&mut Loop, &Readable<E>, &str) + 'static) {
        let (mut lines, charge) = (Lines::default(), self.budget().map(Charge::new));
        self.listen(move |lp, stream, data| {
            let line = if data.is_empty() { lines.rest() } else { lines.next(data) };
            let kept = lines.unfinished.capacity();
            stream.set_in_line(kept > 0);
            charge.iter().for_each(|charge| charge.set(kept as u64));
            let has_no_room = |it: &Charge| it.budget().is_full() && kept > SMALLEST_SHARE_BYTES;
            if lines.was_cut && stream.may_break_off() {
                stream.finish(Err(E::because("a line is longer than 64 KiB")));
            } else if charge.as_ref().is_some_and(has_no_room) && stream.may_break_off() {
                stream.finish(Err(E::because("the server's buffers have no room for a long line")));
            } else if let Some(line) = line {
                listener(lp, stream, &String::from_utf8_lossy(&line));
            }
        });
    }
}

/// A line ends with LF, CRLF or a lone CR, which is how a progress bar redraws itself.
#[derive(Default)]
struct Lines {
    unfinished: Vec<u8>,
    /// The last line ended with CR, so an LF that comes next belongs to it.
    is_after_cr: bool,
    /// A line has been too long.
    was_cut: bool,
}

impl Lines {
    /// Takes bytes from the front of `input` until it has a line, or has taken them all.
    fn next(&mut self, input: &mut &[u8]) -> Option<Vec<u8>> {
        while let Some((&byte, rest)) = input.split_first() {
            let is_break = matches!(byte, b'\r' | b'\n');
            if !is_break && self.unfinished.len() == MAX_LINE_BYTES {
                self.was_cut = true;
                return self.rest();
            }
            *input = rest;
            let was_after_cr = std::mem::replace(&mut self.is_after_cr, byte == b'\r');
            match byte {
                b'\n' if was_after_cr => {}
                _ if is_break => return Some(self.rest().unwrap_or_default()),
                _ => self.unfinished.push(byte),
            }
        }
        None
    }

    /// What has come since the last line, if anything.
    fn rest(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.unfinished)).filter(|rest| !rest.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(pieces: &[&[u8]]) -> Vec<Vec<u8>> {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        for mut piece in pieces.iter().copied() {
            found.extend(std::iter::from_fn(|| lines.next(&mut piece)));
        }
        found.extend(lines.rest());
        found
    }

    #[test]
    fn the_lines_are_the_same_wherever_the_input_is_split() {
        let input = b"unix\ndos\r\n\r\n10%\r20%\r\n\nlast";
        let expected = ["unix", "dos", "", "10%", "20%", "", "last"].map(str::as_bytes);
        for at in 0..input.len() {
            assert_eq!(lines_of(&[&input[..at], &input[at..]]), expected, "split at {at}");
        }
    }

    #[test]
    fn a_long_line_comes_in_parts_and_loses_nothing() {
        let lines = lines_of(&[&vec![b'x'; 2 * MAX_LINE_BYTES], b"\ny"]);
        assert_eq!(Vec::from_iter(lines.iter().map(Vec::len)), [MAX_LINE_BYTES, MAX_LINE_BYTES, 1]);
    }
}
