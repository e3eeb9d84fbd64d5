//! Dashboards and alerts depend on these names, which are the labels of metrics.

use crate::proto::{CloseReason, Timeout};

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

#[test]
fn a_close_reason_is_shown_as_its_name_in_snake_case() {
    for reason in CloseReason::ALL {
        assert_eq!(reason.to_string(), snake_case(&format!("{reason:?}")));
    }
}

#[test]
fn each_timeout_has_its_name() {
    use Timeout::{Handler, Headers, IdleGrace, KeepAlive, Linger, Paused, Request, Write};
    let timeouts = [Headers, Request, Handler, Write, KeepAlive, IdleGrace, Linger, Paused];
    let names = timeouts.map(Timeout::name).join(" ");
    assert_eq!(names, "headers request deadline write keep_alive idle_grace linger paused");
}
