//! Text that has to fit.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub fn seconds(millis: f64, decimals: usize) -> String {
    format!("{:.decimals$} s", millis / 1000.0)
}

/// Labels and targets come from applications and clients, and must not command the terminal,
/// break the XML or reverse the words after them.
pub fn printable(text: &str) -> String {
    let is_unfit = |it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}');
    text.trim_end().replace(|it| is_unfit(it) || sets_direction(it), "?")
}

/// Unicode's marks that change the direction in which the text around them runs.
pub fn sets_direction(letter: char) -> bool {
    matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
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
