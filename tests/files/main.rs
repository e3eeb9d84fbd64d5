//! `lastcall::files`, and the binary's `ROOT`.

mod binary;
mod conditions;
mod embedded;
mod paths;
#[path = "../http/rig.rs"]
mod rig;
mod sending;
mod site;
#[path = "../support/mod.rs"]
mod support;
