//! From a trace to a picture: [`trace`] reads it, [`chart`] decides what to show, and [`terminal`]
//! and [`picture`] each draw that.

pub mod chart;
mod crowd;
mod lane;
pub mod picture;
mod scale;
mod story;
pub mod terminal;
mod text;
pub mod trace;
