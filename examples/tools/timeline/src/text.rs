//! Text that has to fit.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub fn seconds(millis: f64, decimals: usize) -> String {
    format!("{:.decimals$} s", millis / 1000.0)
}

/// Labels and targets come from applications and clients, and must not command the terminal
/// or break the XML.
pub fn printable(text: &str) -> String {
    text.trim_end()
        .replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "?")
}

/// At most `columns` wide. The middle goes, since a label's end has its line, port or count.
pub fn shorten(text: &str, columns: usize) -> String {
    let text = printable(text);
    if text.width() <= columns {
        return text;
    }
    let room = columns.saturating_sub(2);
    let start: String = take(text.chars(), room - room / 3).collect();
    let end: Vec<char> = take(text.chars().rev(), room / 3).collect();
    format!("{start}..{}", end.iter().rev().collect::<String>())
}

/// Exactly `columns` wide.
pub fn fit(text: &str, columns: usize) -> String {
    let text = shorten(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

fn take(letters: impl Iterator<Item = char>, columns: usize) -> impl Iterator<Item = char> {
    letters.scan(columns, |room, letter| {
        *room = room.checked_sub(letter.width().unwrap_or(0))?;
        Some(letter)
    })
}
