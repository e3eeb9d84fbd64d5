//! `lastcall-drill`, which here compares lastcall with its twins when it is given no server.

fn main() -> std::process::ExitCode {
    lastcall_drill::main("drill", &["lastcall", "twin-hyper-lossless", "twin-hyper", "twin-axum"])
}
