//! A loop that spins never moves a manual clock, so only the real one can catch it.

use std::io::{self, Write};
use std::sync::{Mutex, Once};
use std::time::Duration;
use std::{process, thread};

/// A seed takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(20);

/// How many have begun, and the seed now playing.
static PLAYING: Mutex<(u64, Option<u64>)> = Mutex::new((0, None));

pub struct Watch;

/// Ends the process, naming `seed`, unless the result is dropped in time.
pub fn watch(seed: u64) -> Watch {
    static START: Once = Once::new();
    START.call_once(|| drop(thread::spawn(keep_watch)));
    let mut playing = PLAYING.lock().unwrap();
    *playing = (playing.0 + 1, Some(seed));
    Watch
}

impl Drop for Watch {
    fn drop(&mut self) {
        PLAYING.lock().unwrap().1 = None;
    }
}

fn keep_watch() {
    loop {
        let before = *PLAYING.lock().unwrap();
        thread::sleep(PATIENCE);
        if let (true, Some(seed)) = (before == *PLAYING.lock().unwrap(), before.1) {
            // Not `eprintln!`, whose output the harness would hold back for ever.
            let _ = writeln!(io::stderr(), "the loop is stuck\nreplay it: make soak SEED={seed}");
            process::abort();
        }
    }
}
