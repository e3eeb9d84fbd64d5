//! What the loop's thread is doing, kept where a signal handler on that thread can read it.
//!
//! Nothing is copied or formatted until the watchdog asks. The note is only a pointer into the
//! stack of the code that the signal interrupts.

use std::fmt::Display;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, compiler_fence};

// Constant and with no destructor, so reaching them runs no set-up code.
thread_local! {
    /// Null, or the address of a `&dyn Display`: one word, so it is never seen half-written.
    static ACTIVITY: AtomicPtr<()> = const { AtomicPtr::new(ptr::null_mut()) };
    static IS_WATCHED: AtomicBool = const { AtomicBool::new(false) };
}

/// Runs `code`, and has the watchdog name `activity` if it fires meanwhile. `activity` is then
/// shown inside a signal handler, so it must not lock or allocate.
#[inline(always)]
pub(crate) fn doing<T>(activity: &dyn Display, code: impl FnOnce() -> T) -> T {
    struct Clear;
    impl Drop for Clear {
        #[inline(always)]
        fn drop(&mut self) {
            note(ptr::null_mut());
        }
    }
    let _after_a_panic_too = Clear;
    note((&raw const activity).cast_mut().cast());
    code()
}

/// The fences cost no instruction. They keep the compiler from moving other work across the store.
#[inline(always)]
fn note(activity: *mut ()) {
    compiler_fence(SeqCst);
    ACTIVITY.with(|slot| slot.store(activity, Relaxed));
    compiler_fence(SeqCst);
}

pub(super) fn with_current<T>(show: impl FnOnce(Option<&dyn Display>) -> T) -> T {
    let activity = ACTIVITY.with(|slot| slot.load(SeqCst)).cast::<&dyn Display>();
    // SAFETY: it is not null only while a call of `doing` is on this thread's stack, below us, and
    // that call has both the reference and what it refers to borrowed.
    show(unsafe { activity.as_ref() }.copied())
}

pub(super) fn set_watched(is_watched: bool) {
    IS_WATCHED.with(|flag| flag.store(is_watched, SeqCst));
}

pub(super) fn is_this_thread_watched() -> bool {
    IS_WATCHED.with(|flag| flag.load(SeqCst))
}
