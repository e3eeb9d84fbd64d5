//! What is done to each lesson's program, and what its page says will happen.

mod lesson1;
mod lesson10;
mod lesson11;
mod lesson12;
mod lesson13;
mod lesson14;
mod lesson2;
mod lesson3;
mod lesson4;
mod lesson5;
mod lesson6;
mod lesson7;
mod lesson8;
mod lesson9;

use lessons::stage::Stage;

/// Its program is `src/bin/lesson<number>.rs`, and its page is under `docs/lessons/`.
pub struct Lesson {
    pub number: u32,
    pub title: &'static str,
    pub page: &'static str,
    pub scenario: fn(&mut Stage),
}

/// In the order in which to take them.
pub const LESSONS: &[Lesson] = &[
    lesson11::LESSON,
    lesson12::LESSON,
    lesson1::LESSON,
    lesson2::LESSON,
    lesson3::LESSON,
    lesson4::LESSON,
    lesson5::LESSON,
    lesson6::LESSON,
    lesson7::LESSON,
    lesson8::LESSON,
    lesson9::LESSON,
    lesson10::LESSON,
    lesson13::LESSON,
    lesson14::LESSON,
];
