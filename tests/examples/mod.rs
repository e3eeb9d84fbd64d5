//! The programs and recipes in `examples/`.

mod deploy;
mod programs;
