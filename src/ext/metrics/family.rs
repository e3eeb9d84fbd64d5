//! All the series of one name, and their lines in Prometheus's text format, version 0.0.4.

use std::fmt::{self, Display};
use std::rc::Rc;

use super::instruments::Series;

#[derive(PartialEq)]
pub(super) enum Kind {
    Counter,
    Gauge,
    /// Its amounts are whole numbers, shown with the point moved left by `decimals`.
    Histogram {
        bounds: Vec<u64>,
        decimals: u32,
    },
}

pub(super) struct Family {
    pub name: String,
    pub help: String,
    pub kind: Kind,
    /// By their labels, as [`add_label`] writes them, and in that order.
    pub series: Vec<(String, Rc<Series>)>,
}

impl Family {
    pub fn new(name: &str, help: &str, kind: Kind) -> Family {
        Family { name: name.into(), help: help.into(), kind, series: Vec::new() }
    }

    pub fn bounds(&self) -> &[u64] {
        if let Kind::Histogram { bounds, .. } = &self.kind { bounds } else { &[] }
    }

    /// Whether its lines on the page use `name`.
    pub fn takes(&self, name: &str) -> bool {
        match name.strip_prefix(&self.name) {
            Some("") => true,
            Some("_bucket" | "_sum" | "_count") => matches!(self.kind, Kind::Histogram { .. }),
            _ => false,
        }
    }

    /// Where the series with these labels is, or else where it belongs.
    pub fn place_of(&self, labels: &str) -> Result<usize, usize> {
        self.series.binary_search_by(|(known, _)| known.as_str().cmp(labels))
    }

    /// Finds the series, or adds it.
    pub fn series(&mut self, labels: String) -> Rc<Series> {
        let place = self.place_of(&labels).unwrap_or_else(|place| {
            self.series.insert(place, (labels, Rc::new(Series::new(self.bounds()))));
            place
        });
        self.series[place].1.clone()
    }
}

impl Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, help) = (&self.name, escape(&self.help, "\\"));
        let kind = match self.kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram { .. } => "histogram",
        };
        writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        let mut line = |suffix: &str, labels: &str, value: &dyn Display| {
            let (open, close) = if labels.is_empty() { ("", "") } else { ("{", "}") };
            writeln!(f, "{name}{suffix}{open}{labels}{close} {value}")
        };
        for (labels, series) in &self.series {
            let Kind::Histogram { ref bounds, decimals } = self.kind else {
                line("", labels, &series.total.get())?;
                continue;
            };
            let mut so_far = 0;
            for (index, count) in series.counts.iter().enumerate() {
                so_far += count.get();
                let bound = bounds.get(index).map(|&bound| decimal(bound.into(), decimals));
                let labels = add_label(labels, "le", bound.as_deref().unwrap_or("+Inf"));
                line("_bucket", &labels, &so_far)?;
            }
            line("_sum", labels, &decimal(series.total.get(), decimals))?;
            line("_count", labels, &so_far)?;
        }
        Ok(())
    }
}

/// To Prometheus, an empty value is no label at all.
pub(super) fn add_label(labels: &str, name: &str, value: &str) -> String {
    if value.is_empty() {
        return labels.into();
    }
    let comma = if labels.is_empty() { "" } else { "," };
    format!("{labels}{comma}{name}=\"{}\"", escape(value, "\\\""))
}

/// The format escapes the line feed and the `special` characters, and allows no other escape.
fn escape(text: &str, special: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if letter == '\n' || special.contains(letter) {
            escaped.push('\\');
        }
        escaped.push(if letter == '\n' { 'n' } else { letter });
    }
    escaped
}

/// Exact, as a float would not be.
fn decimal(amount: i128, decimals: u32) -> String {
    let (one, width) = (10_i128.pow(decimals), decimals as usize);
    let text = format!("{}.{:0width$}", amount / one, amount % one);
    text.trim_end_matches('0').trim_end_matches('.').into()
}
