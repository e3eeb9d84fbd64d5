//! What the loop's thread is doing, kept where a signal handler on that thread can read it.
//!
//! Nothing is copied or formatted until the watchdog asks. The note is only a pointer into the
//! stack of the code that the signal interrupts, and the function that can describe it.

use std::fmt::{self, Display};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, compiler_fence};
use std::{mem, ptr};

/// Something that the watchdog can name.
pub(crate) trait Activity {
    /// Runs inside a signal handler, so it must not lock or allocate.
    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

type Describe<T> = fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result;
type DescribeAny = unsafe fn(*mut (), &mut fmt::Formatter<'_>) -> fmt::Result;

// Constant and with no destructor, so reaching them runs no set-up code.
thread_local! {
    /// Null while there is none, and while `DESCRIBE` changes.
    static ACTIVITY: AtomicPtr<()> = const { AtomicPtr::new(ptr::null_mut()) };
    static DESCRIBE: AtomicPtr<()> = const { AtomicPtr::new(ptr::null_mut()) };
    static IS_WATCHED: AtomicBool = const { AtomicBool::new(false) };
}

/// Runs `code`, and has the watchdog name `activity` if it fires meanwhile.
#[inline(always)]
pub(crate) fn doing<A: Activity, T>(activity: &A, code: impl FnOnce() -> T) -> T {
    struct Clear;
    impl Drop for Clear {
        #[inline(always)]
        fn drop(&mut self) {
            note(ptr::null_mut());
        }
    }
    let _after_a_panic_too = Clear;
    note(ptr::null_mut());
    DESCRIBE.with(|slot| slot.store(A::describe as Describe<A> as *mut (), Relaxed));
    note(ptr::from_ref(activity).cast_mut().cast());
    code()
}

/// The fences cost no instruction. They keep the compiler from moving other work across the store.
#[inline(always)]
fn note(activity: *mut ()) {
    compiler_fence(SeqCst);
    ACTIVITY.with(|slot| slot.store(activity, Relaxed));
    compiler_fence(SeqCst);
}

/// Exists only within `with_current`, and holds a pointer that is not null.
struct Current(*mut ());

impl Display for Current {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = DESCRIBE.with(|slot| slot.load(SeqCst));
        // SAFETY: a call of `doing` is on this thread's stack, below us, and has the activity
        // borrowed. It stored the function for that type, and a reference is passed as a pointer is.
        unsafe { mem::transmute::<*mut (), DescribeAny>(describe)(self.0, f) }
    }
}

/// `show` must not call `doing`.
pub(super) fn with_current<T>(show: impl FnOnce(Option<&dyn Display>) -> T) -> T {
    let current = Current(ACTIVITY.with(|slot| slot.load(SeqCst)));
    show((!current.0.is_null()).then_some(&current))
}

pub(super) fn set_watched(is_watched: bool) {
    IS_WATCHED.with(|flag| flag.store(is_watched, SeqCst));
}

pub(super) fn is_this_thread_watched() -> bool {
    IS_WATCHED.with(|flag| flag.load(SeqCst))
}
