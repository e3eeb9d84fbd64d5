//! Two things that a careful close must know about TLS records, and that rustls does not tell.

use std::io::{self, Read};

/// A record begins with its type, a version, and two bytes for the length of the rest.
const HEADER_BYTES: usize = 5;

/// Enough for the pings and goodbyes that follow the last message to a peer that has gone quiet.
const WRITES_KEPT: usize = 8;

/// Follows the records that come in, to know whether one is half there. Nothing of such a record
/// can be decrypted, but its sender has begun a request all the same.
#[derive(Default)]
pub(super) struct RecordCounter {
    total: u64,
    header: [u8; HEADER_BYTES],
    unfinished: usize,
}

impl RecordCounter {
    pub fn total(&self) -> u64 {
        self.total
    }

    /// How much has come of a record that has not ended.
    pub fn unfinished(&self) -> usize {
        self.unfinished
    }

    pub fn counting<'a>(&'a mut self, from: &'a mut dyn Read) -> impl Read + 'a {
        Counting { counter: self, from }
    }

    fn count(&mut self, mut bytes: &[u8]) {
        self.total += bytes.len() as u64;
        while let Some(&first) = bytes.first() {
            let step = match self.header.get_mut(self.unfinished) {
                Some(place) => {
                    *place = first;
                    1
                }
                None => bytes.len().min(self.record_size() - self.unfinished),
            };
            (bytes, self.unfinished) = (&bytes[step..], self.unfinished + step);
            if self.unfinished == self.record_size() {
                self.unfinished = 0;
            }
        }
    }

    fn record_size(&self) -> usize {
        let [.., high, low] = self.header;
        HEADER_BYTES + usize::from(u16::from_be_bytes([high, low]))
    }
}

struct Counting<'a> {
    counter: &'a mut RecordCounter,
    from: &'a mut dyn Read,
}

impl Read for Counting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.from.read(buffer).inspect(|&count| self.counter.count(&buffer[..count]))
    }
}

/// The sizes of the latest writes, plain and encrypted, the newest first. The kernel counts
/// encrypted bytes, and whoever wrote them counts plain ones.
#[derive(Default)]
pub(super) struct LastWrites([(u32, u32); WRITES_KEPT]);

impl LastWrites {
    pub fn push(&mut self, plain: usize, encrypted: usize) {
        self.0.rotate_right(1);
        self.0[0] = (plain as u32, encrypted as u32);
    }

    /// Beyond the writes that are kept every byte counts, so the answer is never too low.
    pub fn plain_bytes_in_last(&self, mut encrypted: usize) -> usize {
        let mut total = 0;
        for (plain, size) in self.0.map(|(plain, size)| (plain as usize, size as usize)) {
            total += plain.min(encrypted);
            encrypted = encrypted.saturating_sub(size);
        }
        total + encrypted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_followed_wherever_the_reads_end() {
        let long = [&[23, 3, 3, 1, 0][..], &[7; 256]].concat();
        let stream = [&long[..], &[23, 3, 3, 0, 0], &[21, 3, 3, 0, 2, 1, 0]].concat();
        let ends = [0, 261, 266, 273];
        for split in 0..=stream.len() {
            let mut counter = RecordCounter::default();
            counter.count(&stream[..split]);
            let last_end = ends.iter().rfind(|&&end| end <= split).unwrap();
            assert_eq!(counter.unfinished(), split - last_end);
            counter.count(&stream[split..]);
            assert_eq!((counter.unfinished(), counter.total()), (0, 273));
        }
    }

    #[test]
    fn what_encryption_adds_is_not_taken_for_undelivered_messages() {
        let mut writes = LastWrites::default();
        [(100, 122), (4, 26), (0, 24)].into_iter().for_each(|(plain, all)| writes.push(plain, all));
        let plain = [0, 24, 50, 51, 172, 200].map(|last| writes.plain_bytes_in_last(last));
        assert_eq!(plain, [0, 0, 4, 5, 104, 132]);
    }
}
