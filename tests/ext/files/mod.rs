//! `lastcall::files`, and the binary's `ROOT`.

mod binary;
mod conditions;
mod embedded;
mod paths;
mod sending;
mod site;
