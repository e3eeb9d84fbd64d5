//! The `lastcall-drill` command.

fn main() -> std::process::ExitCode {
    lastcall_drill::main("lastcall-drill", &[])
}
