//! The two variables of a setting: `LASTCALL_NAME`, and the bare `NAME` that others may use too.

use std::env;
use std::ffi::OsString;

/// `LASTCALL_NAME`, or else `NAME`.
pub(crate) fn either(name: &str) -> Option<OsString> {
    prefixed(name).or_else(|| bare(name))
}

/// For a Service called `lastcall`, Kubernetes gives each pod of its namespace a variable such as
/// `LASTCALL_PORT=tcp://10.0.0.7:80`. That is no setting of ours.
pub(crate) fn prefixed(name: &str) -> Option<OsString> {
    let is_link = |value: &OsString| name == "PORT" && value.to_string_lossy().contains("://");
    bare(&format!("LASTCALL_{name}")).filter(|value| !is_link(value))
}

/// An empty variable counts as absent.
pub(crate) fn bare(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
