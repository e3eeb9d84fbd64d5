//! From the name that a client gives a file to one that is safe to store it under.

/// The limit of the usual file systems.
const MAX_NAME_BYTES: usize = 255;
const MAX_EXTENSION_BYTES: usize = 16;
const FALLBACK: &str = "file";

pub(super) fn make_safe(sent: &str) -> String {
    let last_segment = sent.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = last_segment.replace(is_unsafe, "_");
    // A leading dot would hide it, or make it `..`. A program would take a dash for an option.
    match name.trim_start_matches(['.', '-', ' ']).trim_end_matches(['.', ' ']) {
        "" => FALLBACK.into(),
        name => shorten(name),
    }
}

fn is_unsafe(c: char) -> bool {
    // These turn the text around, so that a name seems to have another extension, or end its line.
    let moves_text = matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    // FAT, which memory cards use, does not allow these.
    let is_reserved = "\"*:<>?|".contains(c);
    c.is_control() || moves_text || is_reserved
}

/// Keeps the extension.
fn shorten(name: &str) -> String {
    let dot = name.rfind('.').filter(|dot| name.len() - dot <= MAX_EXTENSION_BYTES);
    let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
    let room = MAX_NAME_BYTES - extension.len();
    let end = (0..=room).rfind(|&end| stem.is_char_boundary(end)).unwrap_or(0);
    [&stem[..end], extension].concat()
}
