//! Listeners and their addresses.

mod unix;
