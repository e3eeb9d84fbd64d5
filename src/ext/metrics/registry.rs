//! The application's own metrics. One bad line makes Prometheus discard the whole page, so
//! whatever could make one is refused here.

use std::fmt;
use std::rc::Rc;

use super::instruments::Series;
use super::page::{Kind, Page, add_label};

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
    families: Vec<Family>,
}

struct Family {
    name: String,
    help: String,
    kind: Kind,
    /// In the order of their labels.
    series: Vec<(String, Rc<Series>)>,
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
        join_labels(labels, &kind)
            .and_then(|labels| self.family(name, help, kind)?.series(labels))
            .map_err(|cause| MetricError(format!("cannot add the metric {name:?}: {cause}")))
    }

    fn family(&mut self, name: &str, help: &str, kind: Kind) -> Result<&mut Family, String> {
        let known = self.families.iter().position(|it| it.name == name && it.kind == kind);
        let index = known.unwrap_or(self.families.len());
        if known.is_none() {
            let family = Family { name: name.into(), help: help.into(), kind, series: Vec::new() };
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

    pub fn write(&self, page: &mut Page) {
        for family in &self.families {
            page.begin_family(&family.name, &family.kind, &family.help);
            for (labels, series) in &family.series {
                let (total, counts) = (series.total.get(), series.counts.borrow());
                match &family.kind {
                    Kind::Histogram(scale) => page.histogram(labels, scale, &counts, total as u128),
                    Kind::Counter | Kind::Gauge => page.sample(labels, &total),
                }
            }
        }
    }
}

impl Family {
    fn bounds(&self) -> &[u64] {
        if let Kind::Histogram(scale) = &self.kind { &scale.bounds } else { &[] }
    }

    /// Whether its lines on the page use `name`.
    fn takes(&self, name: &str) -> bool {
        match name.strip_prefix(&self.name) {
            Some("") => true,
            Some("_bucket" | "_sum" | "_count") => matches!(self.kind, Kind::Histogram(_)),
            _ => false,
        }
    }

    fn series(&mut self, labels: String) -> Result<Rc<Series>, String> {
        match self.series.binary_search_by(|(known, _)| known.cmp(&labels)) {
            Ok(index) => Ok(self.series[index].1.clone()),
            Err(_) if self.series.len() >= MAX_SERIES_PER_NAME => {
                Err(format!("it has {MAX_SERIES_PER_NAME} series already"))
            }
            Err(index) => {
                let series = Rc::new(Series::new(self.bounds()));
                self.series.insert(index, (labels, series.clone()));
                Ok(series)
            }
        }
    }
}

/// The same text for all that Prometheus takes as the same labels: to it, their order means
/// nothing, and an empty value is no label at all.
fn join_labels(labels: &[(&str, &str)], kind: &Kind) -> Result<String, String> {
    let mut in_order: Vec<(&str, &str)> = Vec::new();
    for &(name, value) in labels {
        check_name(name, "__")?;
        if name == "le" && matches!(kind, Kind::Histogram(_)) {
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
    let present = in_order.iter().filter(|(_, value)| !value.is_empty());
    Ok(present.fold(String::new(), |text, (name, value)| add_label(text, name, value)))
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
