//! What the lessons share: [`way`] for their programs, and the [`stage`] that runs them.

pub mod stage;

/// Which of `ways` the first argument names. If none, it prints the choices.
///
/// Every lesson's program calls this first. So it is also where `TRACE_FILE` is made to work for a
/// program on a bare loop, as it does for one with a `Lifecycle`.
pub fn way(ways: &[&'static str]) -> Option<&'static str> {
    if let Some(path) = std::env::var_os("TRACE_FILE").filter(|path| !path.is_empty()) {
        lastcall::trace::trace_next_loop(path);
    }
    let argument = std::env::args_os().nth(1).unwrap_or_default();
    let chosen = ways.iter().copied().find(|way| argument.eq_ignore_ascii_case(way));
    if chosen.is_none() {
        eprintln!("give one of these ways as the argument: {}", ways.join(", "));
    }
    chosen
}
