//! What several capabilities share. It has no feature of its own.

#[cfg(any(feature = "form", feature = "json"))]
pub(crate) mod content_type;
#[cfg(any(feature = "cors", feature = "websocket"))]
pub(crate) mod origin;

/// An error quotes no more than this of what the client sent.
const MAX_QUOTED_CHARS: usize = 200;

/// `text`, or its two ends if it is long.
pub(crate) fn excerpt(text: &str) -> String {
    let mut starts = text.char_indices().map(|(at, _)| at);
    match (starts.nth(MAX_QUOTED_CHARS / 2), starts.nth_back(MAX_QUOTED_CHARS / 2 - 1)) {
        (Some(cut), Some(resumed)) => format!("{}…{}", &text[..cut], &text[resumed..]),
        _ => text.into(),
    }
}
