//! Text for a line of JSON.

use std::fmt::{self, Display};

use super::text::{Within, write_escaped};

/// Shows a value as a JSON string, quotes included. The result is always one line.
#[derive(Clone, Copy, Debug)]
pub struct JsonString<T>(pub T);

impl<T: Display> Display for JsonString<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_escaped(f, &self.0, Within::Quotes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_from_a_json_parser() {
        let text: String = ('\0'..'\u{2100}').chain(['🦀']).collect();
        let json = JsonString(&text).to_string();
        assert!(!json.contains(|c: char| c.is_control() || c == '\u{2028}'));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
