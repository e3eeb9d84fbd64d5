//! From times to columns, which are characters in the terminal and pixels in the picture.

use crate::chart::{Chart, Count};
use crate::lane::{Lane, Look};
use crate::text::seconds;

pub struct Scale {
    pub columns: usize,
    start: f64,
    per_column: f64,
    /// Nothing is drawn outside these.
    from: f64,
    to: f64,
}

impl Scale {
    /// The first mark falls between two columns, so that no column mixes before with after. One
    /// column is kept after the end, for what the counts came to.
    pub fn new(chart: &Chart, columns: usize) -> Scale {
        let per_column = (chart.to - chart.from) / (columns - 2) as f64;
        let pivot = chart.marks.first().map_or(chart.from, |mark| mark.at);
        let start = pivot - ((pivot - chart.from) / per_column).ceil() * per_column;
        Scale { columns, start, per_column, from: chart.from, to: chart.to.min(chart.end) }
    }

    pub fn column(&self, time: f64) -> usize {
        // The nudge keeps rounding from putting the first mark itself a column early.
        (((time - self.start) / self.per_column + 1e-6) as usize).min(self.columns - 2)
    }

    /// When `column` begins.
    pub fn time(&self, column: usize) -> f64 {
        self.start + column as f64 * self.per_column
    }

    pub fn looks(&self, lane: &Lane) -> Vec<Option<Look>> {
        let mut cells = vec![None; self.columns];
        for span in lane.spans() {
            self.raise(&mut cells, (span.from, span.to), span.look);
        }
        cells
    }

    /// The highest in each column, and after them the last.
    pub fn levels(&self, count: &Count) -> Vec<Option<u64>> {
        let mut cells = vec![None; self.columns];
        let ends = count.changes.iter().skip(1).map(|&(at, _)| at).chain([f64::INFINITY]);
        for (&(from, level), to) in count.changes.iter().zip(ends) {
            self.raise(&mut cells, (from.max(count.known_from), to), level);
        }
        let last = count.changes.iter().rfind(|&&(at, _)| at <= self.to);
        cells[self.column(self.to) + 1] = last.map(|&(_, level)| level);
        cells
    }

    fn raise<T: Ord + Copy>(&self, cells: &mut [Option<T>], (from, to): (f64, f64), value: T) {
        let (from, to) = (from.max(self.from), to.min(self.to));
        if from <= to {
            for cell in &mut cells[self.column(from)..=self.column(to)] {
                *cell = (*cell).max(Some(value));
            }
        }
    }

    /// Round times with their columns, at least `gap` columns apart.
    pub fn ticks(&self, gap: usize) -> Vec<(usize, String)> {
        let least = self.per_column * gap as f64;
        let power = 10f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&step| step >= least);
        let step = step.unwrap_or(10.0 * power);
        let decimals = (3.0 - (step.log10() + 1e-6).floor()).max(0.0) as usize;
        let end = self.from + self.per_column * (self.columns - 2) as f64;
        let times = (0..self.columns).map(|n| ((self.from / step).ceil() + n as f64) * step);
        let times = times.take_while(|&time| time <= end);
        times.map(|time| (self.column(time), seconds(time, decimals))).collect()
    }
}
