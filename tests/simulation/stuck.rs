//! A loop that spins never moves a manual clock, so it takes a real one to catch it.

#![allow(unsafe_code, reason = "the standard library has no clock of processor time")]

use std::io::{self, Write};
use std::sync::{Mutex, Once};
use std::time::Duration;
use std::{process, thread};

/// Of processor time, which a busy machine does not use up. A seed needs milliseconds.
const PATIENCE: Duration = Duration::from_secs(3);

/// The seed now playing, and the processor time at its start.
static PLAYING: Mutex<Option<(u64, Duration)>> = Mutex::new(None);

pub struct Watch;

/// Ends the process, naming `seed`, unless the result is dropped in time.
pub fn watch(seed: u64) -> Watch {
    static START: Once = Once::new();
    START.call_once(|| drop(thread::spawn(keep_watch)));
    *PLAYING.lock().unwrap() = Some((seed, processor_time()));
    Watch
}

impl Drop for Watch {
    fn drop(&mut self) {
        *PLAYING.lock().unwrap() = None;
    }
}

fn keep_watch() {
    loop {
        thread::sleep(PATIENCE / 10);
        let playing = PLAYING.lock().unwrap();
        if let Some((seed, _)) = playing.filter(|&(_, start)| processor_time() > start + PATIENCE) {
            // Not `eprintln!`, whose output the harness would hold back for ever.
            let _ = writeln!(io::stderr(), "make soak SEED={seed}: the loop is stuck");
            process::abort();
        }
    }
}

fn processor_time() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: the pointer is to a `timespec` that outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
