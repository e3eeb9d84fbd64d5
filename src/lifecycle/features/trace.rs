//! Tracing to a file.

use super::Feature;
use crate::trace;

pub(super) const FEATURE: Feature = Feature {
    settings: || vec![trace::setting().within(|config| &mut config.trace_file)],
    start: |lifecycle, lp| {
        lifecycle.config().trace_file.iter().try_for_each(|it| lp.trace_to_file(it))
    },
};
