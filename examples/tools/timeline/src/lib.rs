//! From a trace to a picture: [`trace`] reads it, [`chart`] decides what to show, and [`terminal`]
//! and [`picture`] each draw that. [`page`] wraps it, with the whole trace, in a player.

pub mod chart;
mod crowd;
mod diagram;
pub mod gist;
mod lane;
pub mod page;
pub mod picture;
mod scale;
mod story;
pub mod terminal;
mod text;
pub mod trace;
