//! Prometheus's text format, version 0.0.4.

use std::fmt::{self, Display, Write};

/// Times are kept in nanoseconds and shown in seconds.
pub(super) const DECIMALS_OF_SECONDS: u32 = 9;

#[derive(PartialEq)]
pub(super) enum Kind {
    Counter,
    Gauge,
    Histogram(Scale),
}

/// A histogram's buckets. Its amounts are whole numbers, shown with the point moved left.
#[derive(Clone, PartialEq)]
pub(super) struct Scale {
    pub bounds: Vec<u64>,
    pub decimals: u32,
}

/// Wherever it takes `labels`, they are as [`add_label`] writes them.
#[derive(Default)]
pub(super) struct Page {
    text: String,
    family: String,
}

impl Page {
    /// The samples that follow belong to this family.
    pub fn begin_family(&mut self, name: &str, kind: &Kind, help: &str) {
        name.clone_into(&mut self.family);
        let kind = match kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram(_) => "histogram",
        };
        let _ = write!(self.text, "# HELP {name} ");
        push_escaped(&mut self.text, help, b"\\");
        let _ = writeln!(self.text, "\n# TYPE {name} {kind}");
    }

    pub fn sample(&mut self, labels: &str, value: &dyn Display) {
        self.line("", labels, value);
    }

    /// `counts` has the amounts in each bucket alone, and last those above every bound.
    pub fn histogram(&mut self, labels: &str, scale: &Scale, counts: &[u64], sum: u128) {
        let shown = |amount| Decimal { amount, decimals: scale.decimals };
        let mut so_far = 0;
        for (index, count) in counts.iter().enumerate() {
            so_far += count;
            let bound = scale.bounds.get(index).map(|&bound| shown(bound.into()).to_string());
            let labels = add_label(labels.into(), "le", bound.as_deref().unwrap_or("+Inf"));
            self.line("_bucket", &labels, &so_far);
        }
        self.line("_sum", labels, &shown(sum));
        self.line("_count", labels, &so_far);
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn line(&mut self, suffix: &str, labels: &str, value: &dyn Display) {
        let (open, close) = if labels.is_empty() { ("", "") } else { ("{", "}") };
        let _ = writeln!(self.text, "{}{suffix}{open}{labels}{close} {value}", self.family);
    }
}

pub(super) fn add_label(mut labels: String, name: &str, value: &str) -> String {
    let comma = if labels.is_empty() { "" } else { "," };
    let _ = write!(labels, "{comma}{name}=\"");
    push_escaped(&mut labels, value, b"\\\"");
    labels + "\""
}

/// The format escapes the line feed and the `special` characters, and allows no other escape.
fn push_escaped(to: &mut String, text: &str, special: &[u8]) {
    for letter in text.chars() {
        if letter == '\n' || u8::try_from(letter).is_ok_and(|byte| special.contains(&byte)) {
            to.push('\\');
        }
        to.push(if letter == '\n' { 'n' } else { letter });
    }
}

/// Exact, as a float would not be.
struct Decimal {
    amount: u128,
    decimals: u32,
}

impl Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = 10_u128.pow(self.decimals);
        write!(f, "{}", self.amount / one)?;
        let (mut fraction, mut width) = (self.amount % one, self.decimals as usize);
        if fraction == 0 {
            return Ok(());
        }
        while fraction % 10 == 0 {
            (fraction, width) = (fraction / 10, width - 1);
        }
        write!(f, ".{fraction:0width$}")
    }
}
