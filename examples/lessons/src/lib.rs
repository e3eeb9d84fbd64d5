//! What the lessons share: [`way`] for their programs, and the [`stage`] that runs them.

pub mod stage;

/// Which of `ways` the first argument names. If none, it prints the choices.
pub fn way(ways: &[&'static str]) -> Option<&'static str> {
    let argument = std::env::args_os().nth(1).unwrap_or_default();
    let chosen = ways.iter().copied().find(|way| argument.eq_ignore_ascii_case(way));
    if chosen.is_none() {
        eprintln!("give one of these ways as the argument: {}", ways.join(", "));
    }
    chosen
}
