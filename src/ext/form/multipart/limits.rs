//! The bounds on what a multipart body can make the server hold.

/// The bounds of one [`Multipart`](super::Multipart). A form that passes one gets 413.
///
/// Files are never held, so their only bound is the route's
/// [`max_body_bytes`](crate::Plan::max_body_bytes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MultipartLimits {
    /// How many fields and files there may be. The default is 1,000.
    pub max_parts: usize,
    /// The size of one part's headers, which have its name. The default is 8 KiB.
    pub max_head_bytes: usize,
    /// The size of all the text fields together, with their names. The default is 64 KiB.
    pub max_text_bytes: usize,
}

impl Default for MultipartLimits {
    fn default() -> MultipartLimits {
        MultipartLimits { max_parts: 1000, max_head_bytes: 8 * 1024, max_text_bytes: 64 * 1024 }
    }
}
