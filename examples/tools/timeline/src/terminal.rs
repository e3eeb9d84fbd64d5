//! A chart in 80 columns of ASCII, with no colour.

use unicode_width::UnicodeWidthStr;

use crate::chart::{Chart, Count, Mark, MarkKind};
use crate::lane::{Lane, Look};
use crate::scale::Scale;
use crate::text::{fit, printable, shorten};

const COLUMNS: usize = 80;
const LABEL_COLUMNS: usize = 26;
const MAX_NOTE_COLUMNS: usize = 17;
/// What "9 is 16384" takes.
const MIN_NOTE_COLUMNS: usize = 10;
const TICK_GAP: usize = 7;

pub fn draw(chart: &Chart) -> String {
    let page = Page::new(chart);
    let mut lines = page.mark_labels();
    for (title, lanes) in &chart.sections {
        lines.push(page.row(title, vec![' '; page.scale.columns], ""));
        lines.extend(lanes.iter().map(|lane| page.lane(lane)));
    }
    lines.extend(chart.counts.iter().map(|count| page.count(count)));
    lines.extend(page.axis());
    lines.push(String::new());
    lines.extend(legend(chart));
    lines.extend(chart.notes.iter().cloned());
    lines.push(String::new());
    lines.extend(chart.steps.iter().map(|(time, words)| format!("{time:>10}  {words}")));
    lines.iter().map(|line| shorten(line, COLUMNS) + "\n").collect()
}

fn letter(look: Look) -> char {
    match look {
        Look::Unreferenced => '.',
        Look::Idle => '-',
        Look::Listening => '+',
        Look::Holding => '=',
        Look::WindingDown => '~',
        Look::Busy => '#',
        Look::Fired => '*',
        Look::Failed => '!',
    }
}

fn stroke(mark: &Mark) -> char {
    if mark.kind == MarkKind::Deadline { ':' } else { '|' }
}

fn legend(chart: &Chart) -> Vec<String> {
    let entries = chart.looks().into_iter().map(|it| format!("{} {}", letter(it), it.meaning()));
    entries.collect::<Vec<_>>().chunks(5).map(|row| row.join("   ")).collect()
}

struct Page<'a> {
    chart: &'a Chart,
    scale: Scale,
    note_columns: usize,
}

impl Page<'_> {
    /// Each vertical line takes a column of its own, so that it hides nothing.
    fn new(chart: &Chart) -> Page<'_> {
        let lanes = chart.sections.iter().flat_map(|(_, lanes)| lanes);
        let widest_note = lanes.map(|lane| lane.note.width()).max().unwrap_or(0);
        let note_columns = widest_note.clamp(MIN_NOTE_COLUMNS, MAX_NOTE_COLUMNS);
        let lines = chart.marks.len() + chart.far_deadline.iter().count() * 2;
        let scale = Scale::new(chart, COLUMNS - LABEL_COLUMNS - note_columns - lines - 2);
        Page { chart, scale, note_columns }
    }

    /// Each vertical line, and where it is in a row's plot.
    fn lines(&self) -> impl Iterator<Item = (usize, &Mark)> {
        let near = self.chart.marks.iter().map(|mark| (self.scale.column(mark.at), mark));
        let far = self.chart.far_deadline.iter().map(|mark| (self.scale.columns + 1, mark));
        near.chain(far).enumerate().map(|(earlier, (column, mark))| (column + earlier, mark))
    }

    fn row(&self, label: &str, mut cells: Vec<char>, note: &str) -> String {
        cells.extend(self.chart.far_deadline.iter().map(|_| ' '));
        for (place, mark) in self.lines() {
            cells.insert(place, stroke(mark));
        }
        let plot: String = cells.into_iter().collect();
        format!("{} {plot} {}", fit(label, LABEL_COLUMNS), shorten(note, self.note_columns))
    }

    fn lane(&self, lane: &Lane) -> String {
        let cells = self.scale.looks(lane).into_iter().map(|look| look.map_or(' ', letter));
        self.row(&format!(" {}", lane.label), cells.collect(), &lane.note)
    }

    /// A digit a column. Above nine they are ninths of the most, rounded up, so that 0 is none.
    fn count(&self, count: &Count) -> String {
        let levels = self.scale.levels(count);
        let most = levels.iter().flatten().copied().max().unwrap_or(0);
        let digit = |level: u64| b'0' + (u128::from(level) * 9).div_ceil(most.max(9).into()) as u8;
        let cells = levels.iter().map(|level| level.map_or(b' ', digit).into());
        let note = if most > 9 { format!("9 is {most}") } else { String::new() };
        self.row(count.label, cells.collect(), &note)
    }

    /// Each label has a row, to the left of its line, where the later lines have yet to begin.
    fn mark_labels(&self) -> Vec<String> {
        let lines: Vec<_> = self.lines().collect();
        let mut above = vec![' '; COLUMNS];
        let rows = lines.iter().rev().map(|&(place, mark)| {
            let place = LABEL_COLUMNS + 1 + place;
            above[place] = stroke(mark);
            let label = shorten(&mark.label, place - 1);
            let indent = " ".repeat((place - 1).saturating_sub(label.width()));
            format!("{indent}{label} {}", String::from_iter(&above[place..]))
        });
        rows.collect()
    }

    fn axis(&self) -> [String; 2] {
        let mut rule = vec!['-'; self.scale.columns];
        let mut times = String::new();
        for (column, time) in self.scale.ticks(TICK_GAP) {
            rule[column] = '+';
            let lines = self.chart.marks.iter().filter(|it| self.scale.column(it.at) <= column);
            let place = LABEL_COLUMNS + 1 + column + lines.count();
            if times.len() < place {
                times = format!("{times:place$}{time}");
            }
        }
        let mut rule = printable(&self.row("", rule, ""));
        if self.chart.far_deadline.is_some() {
            rule.replace_range(rule.len() - 3.., "//:");
        }
        [rule, times]
    }
}
