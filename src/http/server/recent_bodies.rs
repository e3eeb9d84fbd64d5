//! Reusing the memory of large request bodies.
//!
//! The allocator gives a large freed buffer back to the kernel, and the next one then costs a page
//! fault for every page. With several large uploads at once, that nearly triples their CPU time.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;

use crate::stream::budget::free_if_empty;

/// The most that a server keeps for reuse, with what it has lent to unfinished uploads.
const MAX_KEPT_BYTES: usize = 4 * 1024 * 1024;

#[derive(Default)]
pub(super) struct RecentBodies {
    /// A share in each of the last few large bodies. A response or a handler may hold another.
    kept: Vec<Rc<Vec<u8>>>,
    lent_bytes: Rc<Cell<usize>>,
    /// For the next upload that finds no large one.
    small: Vec<u8>,
}

/// Counts a reused buffer against [`MAX_KEPT_BYTES`] until its upload ends. Otherwise
/// silent clients could each hold a large one, at the cost of sending a head.
pub(super) struct Loan {
    bytes: usize,
    lent_bytes: Rc<Cell<usize>>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.lent_bytes.set(self.lent_bytes.get() - self.bytes);
    }
}

impl RecentBodies {
    /// An empty buffer for `size` bytes. A large one is on loan, and takes at most `room`.
    pub fn buffer_for(&mut self, size: usize, room: u64) -> (Vec<u8>, Option<Loan>) {
        let (large, loan) = self.reuse(size).filter(|(it, _)| it.capacity() as u64 <= room).unzip();
        (large.unwrap_or_else(|| mem::take(&mut self.small)), loan)
    }

    pub fn keep_small(&mut self, buffer: Vec<u8>) {
        self.small = buffer;
        self.small.clear();
        free_if_empty(&mut self.small);
    }

    pub fn share(&mut self, body: Vec<u8>) -> Rc<Vec<u8>> {
        let body = Rc::new(body);
        let room = MAX_KEPT_BYTES - self.lent_bytes.get();
        if body.capacity() <= room {
            self.kept.push(body.clone());
        }
        while self.kept.iter().map(|kept| kept.capacity()).sum::<usize>() > room {
            self.kept.remove(0);
        }
        body
    }

    /// An empty buffer for `size` bytes, from a body that nobody uses any more. It is never much
    /// larger, or a client could hold a lot of memory with a small request.
    fn reuse(&mut self, size: usize) -> Option<(Vec<u8>, Loan)> {
        let fitting = size..=size.saturating_mul(2);
        let is_usable =
            |kept: &Rc<Vec<u8>>| Rc::strong_count(kept) == 1 && fitting.contains(&kept.capacity());
        let newest = self.kept.iter().rposition(is_usable)?;
        let mut buffer = Rc::into_inner(self.kept.remove(newest))?;
        buffer.clear();
        let bytes = buffer.capacity();
        self.lent_bytes.set(self.lent_bytes.get() + bytes);
        Some((buffer, Loan { bytes, lent_bytes: self.lent_bytes.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: usize = MAX_KEPT_BYTES / 4;

    #[test]
    fn a_body_is_reused_empty_and_only_after_its_last_user() {
        let mut recent = RecentBodies::default();
        let body = recent.share(vec![1; SIZE]);
        let address = body.as_ptr();
        assert!(recent.reuse(SIZE).is_none());
        drop(body);
        let (buffer, _) = recent.reuse(SIZE).unwrap();
        assert_eq!((buffer.as_ptr(), buffer.len()), (address, 0));
    }

    #[test]
    fn a_buffer_that_is_too_small_or_far_too_large_is_left() {
        let mut recent = RecentBodies::default();
        recent.share(vec![1; SIZE]);
        assert!(recent.reuse(SIZE + 1).is_none());
        assert!(recent.reuse(SIZE / 3).is_none());
        assert!(recent.reuse(SIZE / 2).is_some());
    }

    #[test]
    fn what_is_kept_is_bounded() {
        let mut recent = RecentBodies::default();
        for size in [SIZE; 10].into_iter().chain([MAX_KEPT_BYTES + 1]) {
            recent.share(vec![1; size]);
        }
        assert!(recent.reuse(MAX_KEPT_BYTES).is_none());
        assert_eq!(std::iter::from_fn(|| recent.reuse(SIZE)).count(), 4);
    }

    #[test]
    fn buffers_lent_to_stalled_uploads_count_until_those_end() {
        let mut recent = RecentBodies::default();
        let mut finish_one_and_start_one = || {
            recent.share(vec![1; SIZE]);
            recent.reuse(SIZE)
        };
        let stalled: Vec<_> = (0..10).filter_map(|_| finish_one_and_start_one()).collect();
        assert_eq!(stalled.len(), 4);
        drop(stalled);
        assert!(finish_one_and_start_one().is_some());
    }
}
