//! What the server really has allocated, as a check on its own count.

#![allow(unsafe_code, reason = "counting allocations takes a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static IN_USE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    static IS_COUNTING: Cell<bool> = const { Cell::new(true) };
}

pub fn start_from_zero() {
    IN_USE.set(0);
    PEAK.set(0);
}

pub fn peak() -> u64 {
    PEAK.get() as u64
}

/// For the simulation's own memory. What `work` keeps must not be freed outside such a call until
/// the peak has been read.
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let was_counting = IS_COUNTING.replace(false);
    let result = work();
    IS_COUNTING.set(was_counting);
    result
}

fn count(change: isize) {
    if IS_COUNTING.get() {
        IN_USE.set(IN_USE.get() + change);
        PEAK.set(PEAK.get().max(IN_USE.get()));
    }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: likewise.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: likewise.
        unsafe { System.dealloc(pointer, layout) }
    }
}
