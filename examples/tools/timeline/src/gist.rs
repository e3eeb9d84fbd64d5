//! What a picture says, without what differs from one run of the same story to the next.

use anyhow::Result;
use regex_lite::Regex;
use svg::parser::Event;

use crate::picture::{LABEL_LEFT, NOTE_LEFT, RED};

/// Times, ports, line numbers and the count of turns. Statuses and exit codes stay.
const VARYING: &str = r"\d+\.\d+ s|:\d+|\d+ turns?";

/// Each lane's name and ending, each vertical line's name and each step, from top to bottom.
pub fn of(picture: &str) -> Result<Vec<String>> {
    let varying = Regex::new(VARYING)?;
    let (mut gist, mut is_wanted) = (Vec::new(), false);
    for event in svg::read(picture)? {
        match event {
            Event::Tag(_, _, attributes) => {
                let has = |name, value: &str| attributes.get(name).is_some_and(|it| **it == *value);
                let is_caption = [LABEL_LEFT, NOTE_LEFT].iter().any(|x| has("x", &x.to_string()));
                is_wanted = is_caption || has("fill", RED);
            }
            // Steps share a line only if they happened in the same millisecond.
            Event::Text(text) if is_wanted => {
                gist.extend(text.split("; ").map(|it| varying.replace_all(it, "#").into_owned()));
            }
            Event::Error(error) => return Err(error.into()),
            _ => {}
        }
    }
    Ok(gist)
}
