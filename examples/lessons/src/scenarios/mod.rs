//! What is done to each lesson's program, and what its page says will happen.

mod lesson1;

use lessons::stage::Stage;

/// Its program is `src/bin/lesson<number>.rs`, and its page is under `docs/lessons/`.
pub struct Lesson {
    pub number: u32,
    pub title: &'static str,
    pub page: &'static str,
    pub scenario: fn(&mut Stage),
}

pub const LESSONS: &[Lesson] = &[lesson1::LESSON];
