use std::time::Duration;

fn context(lp: &mut lastcall::Loop) {
    block!();
}
