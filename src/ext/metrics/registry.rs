//! The application's own metrics. One bad line makes Prometheus discard the whole page, so
//! whatever could make one is refused here.

use std::fmt;
use std::rc::Rc;

use super::family::{Family, Kind, add_label};
use super::instruments::Series;

/// With the next, this bounds the memory that label values from clients can take.
const MAX_SERIES_PER_NAME: usize = 1000;
const MAX_LABEL_BYTES: usize = 1024;

/// Why a metric was refused. The message names the metric and the cause, which is one of these:
///
/// - Its name or a label's is not letters, digits and underscores, or starts with a digit.
/// - A name is reserved: `lastcall_…` for metrics, but for the binary's `lastcall_run_…`, and `__…` and
///   a histogram's `le` for labels.
/// - A label is given twice, or its value is longer than 1024 bytes.
/// - The name is in use for another kind of metric, or with other bounds.
/// - A histogram's bounds do not rise.
/// - The name has 1000 series already.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetricError(String);

impl fmt::Display for MetricError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for MetricError {}

#[derive(Default)]
pub(super) struct Registry {
    pub families: Vec<Family>,
}

impl Registry {
    /// Finds the series, or adds it.
    pub fn series(
        &mut self,
        name: &str,
        help: &str,
        labels: &[(&str, &str)],
        kind: Kind,
    ) -> Result<Rc<Series>, MetricError> {
        let refuse = |cause| MetricError(format!("cannot add the metric {name:?}: {cause}"));
        let labels = join_labels(labels, &kind).map_err(refuse)?;
        let family = self.family(name, help, kind).map_err(refuse)?;
        if family.series.len() >= MAX_SERIES_PER_NAME && family.place_of(&labels).is_err() {
            return Err(refuse(format!("it has {MAX_SERIES_PER_NAME} series already")));
        }
        Ok(family.series(labels))
    }

    fn family(&mut self, name: &str, help: &str, kind: Kind) -> Result<&mut Family, String> {
        let known = self.families.iter().position(|it| it.name == name && it.kind == kind);
        let index = known.unwrap_or(self.families.len());
        if known.is_none() {
            let family = Family::new(name, help, kind);
            self.check(&family)?;
            self.families.push(family);
        }
        Ok(&mut self.families[index])
    }

    fn check(&self, new: &Family) -> Result<(), String> {
        check_name(new.name.strip_prefix("lastcall_run_").unwrap_or(&new.name), "lastcall_")?;
        if !new.bounds().is_sorted_by(|lower, upper| lower < upper) {
            return Err("each bound must be above the one before".into());
        }
        match self.families.iter().find(|old| old.takes(&new.name) || new.takes(&old.name)) {
            Some(old) => Err(format!("it clashes with {}, of another kind or bounds", old.name)),
            None => Ok(()),
        }
    }
}

/// The same text whatever their order, which means nothing to Prometheus.
fn join_labels(labels: &[(&str, &str)], kind: &Kind) -> Result<String, String> {
    let mut in_order: Vec<(&str, &str)> = Vec::new();
    for &(name, value) in labels {
        check_name(name, "__")?;
        if name == "le" && matches!(kind, Kind::Histogram { .. }) {
            return Err("the label le is kept for its buckets".into());
        }
        if value.len() > MAX_LABEL_BYTES {
            return Err(format!("the label {name} is longer than {MAX_LABEL_BYTES} bytes"));
        }
        match in_order.binary_search_by_key(&name, |(name, _)| name) {
            Ok(_) => return Err(format!("the label {name} is given twice")),
            Err(index) => in_order.insert(index, (name, value)),
        }
    }
    Ok(in_order.iter().fold(String::new(), |text, (name, value)| add_label(&text, name, value)))
}

fn check_name(name: &str, reserved_prefix: &str) -> Result<(), String> {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_word || name.bytes().next().is_none_or(|first| first.is_ascii_digit()) {
        return Err(format!("{name:?} must be letters, digits and _, with no digit first"));
    }
    if name.starts_with(reserved_prefix) {
        return Err(format!("names that start with {reserved_prefix} are reserved"));
    }
    Ok(())
}
