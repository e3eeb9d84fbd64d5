//! A chart as an SVG. It brings its own background, so it reads on a light page and on a dark one,
//! and each look has a shape as well as a colour.

use svg::node::element::{Group, Line, Rectangle, Text, Title};
use svg::{Document, Node};
use unicode_width::UnicodeWidthStr;

use crate::chart::{Chart, Count, Mark, MarkKind};
use crate::lane::{Lane, Look};
use crate::scale::Scale;
use crate::text::shorten;

const WIDTH: usize = 880;
const MARGIN: usize = 16;
const ROW: usize = 19;
const COUNT_HEIGHT: usize = 30;
/// Of the monospaced font at `FONT_SIZE`, rounded up.
const LETTER: usize = 7;
const FONT_SIZE: f64 = 11.5;
pub(crate) const LABEL_LEFT: usize = 104;
const PLOT_LEFT: usize = 296;
const PLOT_COLUMNS: usize = 420;
const FAR_DEADLINE: usize = PLOT_LEFT + PLOT_COLUMNS + 28;
pub(crate) const NOTE_LEFT: usize = FAR_DEADLINE + 10;
const TICK_GAP: usize = 64;

const PAPER: &str = "#fbfcfd";
const INK: &str = "#1f2328";
const FAINT_INK: &str = "#59636e";
const RULE: &str = "#d1d9e0";
const GREEN: &str = "#2c8c63";
const BLUE: &str = "#1f66c9";
pub(crate) const RED: &str = "#c7242f";

pub fn draw(chart: &Chart) -> String {
    let scale = Scale::new(chart, PLOT_COLUMNS);
    let marks = chart.marks.iter().map(|mark| (PLOT_LEFT + scale.column(mark.at), mark));
    let far = chart.far_deadline.iter().map(|mark| (FAR_DEADLINE, mark));
    let marks: Vec<_> = marks.chain(far).collect();
    let rows = label_rows(&marks);

    let y = MARGIN + rows.iter().max().map_or(0, |last| last + 1) * ROW;
    let mut sheet = Sheet { scale, y, shapes: Group::new() };
    for (title, lanes) in &chart.sections {
        sheet.section(title, lanes);
    }
    for count in &chart.counts {
        sheet.count(count);
    }
    for (&(x, mark), row) in marks.iter().zip(rows) {
        sheet.mark(x, MARGIN + row * ROW, mark);
    }
    sheet.axis(chart);
    sheet.legend(chart);
    sheet.words(chart);
    sheet.finish()
}

/// Labels stand to the left of their lines. One that would meet the next line's goes a row lower.
fn label_rows(marks: &[(usize, &Mark)]) -> Vec<usize> {
    let mut rows = vec![0; marks.len()];
    for (index, pair) in marks.windows(2).enumerate().rev() {
        let is_clear = pair[0].0 + (pair[1].1.label.width() + 2) * LETTER < pair[1].0;
        rows[index] = rows[index + 1] + usize::from(!is_clear);
    }
    rows
}

/// Drawn from the top down. `y` is the top of the next row.
struct Sheet {
    scale: Scale,
    y: usize,
    shapes: Group,
}

impl Sheet {
    fn section(&mut self, title: &str, lanes: &[Lane]) {
        self.shapes.append(line((MARGIN, self.y), (WIDTH - MARGIN, self.y), RULE));
        self.y += 3;
        self.shapes.append(text(MARGIN, self.y, title, FAINT_INK));
        for lane in lanes {
            self.captions(&lane.label, &lane.note);
            let looks = self.scale.looks(lane);
            let mut runs: Vec<_> = runs(&looks).collect();
            // The points are wider than their columns, so they go on top.
            runs.sort_by_key(|&(.., look)| look);
            for (x, width, look) in runs {
                self.shapes.append(bar(x, self.y, width, look));
            }
            self.y += ROW;
        }
        self.y += 3;
    }

    fn captions(&mut self, label: &str, note: &str) {
        let label = shorten(label, (PLOT_LEFT - LABEL_LEFT) / LETTER - 1);
        self.shapes.append(text(LABEL_LEFT, self.y, &label, INK));
        let note = shorten(note, (WIDTH - NOTE_LEFT) / LETTER - 1);
        self.shapes.append(text(NOTE_LEFT, self.y, &note, FAINT_INK));
    }

    fn count(&mut self, count: &Count) {
        let levels = self.scale.levels(count);
        let most = levels.iter().flatten().copied().max().unwrap_or(0);
        let floor = self.y + COUNT_HEIGHT + 4;
        for (x, width, level) in runs(&levels).filter(|&(.., level)| level > 0) {
            let height = (level as f64 / most as f64 * COUNT_HEIGHT as f64).ceil() as usize;
            let colour = if count.label.ends_with("handles") { GREEN } else { BLUE };
            self.shapes.append(
                rectangle(x, floor - height, width, height, colour)
                    .set("opacity", 0.4)
                    .set("shape-rendering", "crispEdges"),
            );
            if width > (level.to_string().len() + 1) * LETTER {
                let digits = text(x + width / 2, floor - ROW + 2, &level.to_string(), INK);
                self.shapes.append(digits.set("text-anchor", "middle"));
            }
        }
        self.y = floor - ROW + 2;
        if let Some((x, width, last)) = runs(&levels).last() {
            let digits = text(x + width + 2, self.y, &last.to_string(), INK);
            self.shapes.append(digits.set("font-weight", "bold"));
        }
        self.captions(count.label, &format!("at most {most}"));
        self.y = floor;
    }

    fn mark(&mut self, x: usize, top: usize, mark: &Mark) {
        let dashes = if mark.kind == MarkKind::Deadline { "4 3" } else { "none" };
        let stroke = line((x, top + 3), (x, self.y), RED).set("stroke-dasharray", dashes);
        self.shapes.append(stroke.set("stroke-width", 1.5));
        let label = text(x - 6, top - 2, &shorten(&mark.label, PLOT_LEFT / LETTER - 2), RED);
        self.shapes.append(label.set("text-anchor", "end").set("font-weight", "bold"));
    }

    fn axis(&mut self, chart: &Chart) {
        let (y, right) = (self.y, PLOT_LEFT + PLOT_COLUMNS);
        self.shapes.append(line((PLOT_LEFT, y), (right + 12, y), FAINT_INK));
        if chart.far_deadline.is_some() {
            for x in [right + 12, right + 17] {
                self.shapes.append(line((x - 2, y + 5), (x + 2, y - 5), FAINT_INK));
            }
            self.shapes.append(line((right + 17, y), (FAR_DEADLINE + 6, y), FAINT_INK));
        }
        for (column, time) in self.scale.ticks(TICK_GAP) {
            let x = PLOT_LEFT + column;
            self.shapes.append(line((x, y), (x, y + 4), FAINT_INK));
            self.shapes.append(text(x, y + 3, &time, FAINT_INK).set("text-anchor", "middle"));
        }
        self.y += ROW + 8;
    }

    fn legend(&mut self, chart: &Chart) {
        let mut x = MARGIN;
        for look in chart.looks() {
            let is_point = look >= Look::Fired;
            self.shapes.append(match is_point {
                true => bar(x + 14, self.y, 1, look),
                false => bar(x, self.y, 20, look),
            });
            self.shapes.append(text(x + 26, self.y, look.meaning(), FAINT_INK));
            x += 38 + look.meaning().len() * LETTER;
        }
        self.y += ROW + 5;
    }

    fn words(&mut self, chart: &Chart) {
        self.shapes.append(line((MARGIN, self.y), (WIDTH - MARGIN, self.y), RULE));
        self.y += 5;
        let notes = chart.notes.iter().map(|note| ("", note, FAINT_INK));
        let steps = chart.steps.iter().map(|(time, words)| (&**time, words, INK));
        for (time, words, colour) in steps.chain(notes) {
            let words = shorten(words, (WIDTH - MARGIN - LABEL_LEFT) / LETTER);
            self.shapes.append(text(MARGIN, self.y, time, FAINT_INK));
            self.shapes.append(text(LABEL_LEFT, self.y, &words, colour));
            self.y += ROW - 2;
        }
    }

    fn finish(self) -> String {
        let height = self.y + MARGIN - 4;
        let card = rectangle(1, 1, WIDTH - 2, height - 2, PAPER).set("rx", 8).set("stroke", RULE);
        let document = Document::new()
            .set("width", WIDTH)
            .set("height", height)
            .set("viewBox", (0, 0, WIDTH, height))
            .set("font-family", "ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace")
            .set("font-size", FONT_SIZE)
            .add(Title::new("A timeline of an event loop, drawn from its trace"));
        format!("{}\n", document.add(card).add(self.shapes))
    }
}

/// The left edge, the width and the value of each stretch of equal cells.
fn runs<T: Copy + PartialEq>(cells: &[Option<T>]) -> impl Iterator<Item = (usize, usize, T)> {
    let mut x = PLOT_LEFT;
    cells.chunk_by(|a, b| a == b).filter_map(move |run| {
        x += run.len();
        Some((x - run.len(), run.len(), run[0]?))
    })
}

fn bar(x: usize, top: usize, width: usize, look: Look) -> Box<dyn Node> {
    let middle = top + ROW / 2;
    let band =
        |height: usize, colour| rectangle(x, middle - height / 2, width.max(2), height, colour);
    match look {
        Look::Unreferenced => {
            line((x, middle), (x + width, middle), FAINT_INK).set("stroke-dasharray", "2 3").into()
        }
        Look::Idle => band(2, BLUE).into(),
        Look::Listening => band(6, PAPER).set("stroke", BLUE).into(),
        Look::Holding => band(6, GREEN).into(),
        Look::WindingDown => band(10, "#ffe3ad").set("stroke", "#a86400").into(),
        Look::Busy => band(12, BLUE).into(),
        Look::Fired => rectangle(x - 4, middle - 4, width + 7, 8, INK).set("rx", 4).into(),
        Look::Failed => {
            let cross = Group::new().set("stroke-width", 2.5);
            let cross = cross.add(line((x - 5, middle - 6), (x + 5, middle + 6), RED));
            cross.add(line((x - 5, middle + 6), (x + 5, middle - 6), RED)).into()
        }
    }
}

fn rectangle(x: usize, y: usize, width: usize, height: usize, colour: &str) -> Rectangle {
    let placed = Rectangle::new().set("x", x).set("y", y);
    placed.set("width", width).set("height", height).set("fill", colour)
}

fn line(from: (usize, usize), to: (usize, usize), colour: &str) -> Line {
    let start = Line::new().set("x1", from.0).set("y1", from.1);
    start.set("x2", to.0).set("y2", to.1).set("stroke", colour)
}

fn text(x: usize, row_top: usize, words: &str, colour: &str) -> Text {
    Text::new(words).set("x", x).set("y", row_top + 13).set("fill", colour)
}
