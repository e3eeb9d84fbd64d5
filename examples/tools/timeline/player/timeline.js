// The timeline: the lanes that the terminal and the SVG draw, with a cursor.
"use strict";

class Timeline {
  constructor(view, numbersByPort) {
    this.view = view;
    const percent = (columns) => `${(100 * columns) / view.columns}%`;
    const placed = (element, column, width) => {
      Object.assign(element.style, { left: percent(column), width: width && percent(width) });
      return element;
    };
    const lanes = view.lanes.map(({ section, label, note, bars }, index) => {
      const plot = html("div", "", ...bars.map(([column, width, look]) => placed(html("i", look), column, width)));
      const isFirst = section !== view.lanes[index - 1]?.section;
      const number = section === "connections" && numbersByPort.get(label.split(" ")[0]);
      const title = clipped("", label);
      if (number) title.prepend(html("b", "badge", number), " ");
      const name = html("span", "caption", html("span", "faint", isFirst ? section : ""), title);
      return html("div", isFirst ? "lane first" : "lane", name, plot, clipped("faint", note));
    });
    $("lanes").replaceChildren(...lanes);
    $("ticks").replaceChildren(...view.ticks.map(([column, time]) => placed(html("span", "", time), column)));
    $("lines").replaceChildren(...view.marks.map(([column]) => placed(html("i", ""), column)));
    $("marks").replaceChildren(...spacedOut(view).map(([column, label]) => placed(html("span", "", label), column)));
    const keys = view.legend.map(([look, meaning]) => html("span", "", html("span", "key", html("i", look)), meaning));
    $("legend").replaceChildren(...keys);
  }

  showCursor(time) {
    const { from, to } = this.view;
    const part = (time - from) / (to - from);
    $("cursor").style.left = `${100 * Math.max(0, Math.min(part, 1))}%`;
    $("cursor").classList.toggle("outside", part < 0 || part > 1);
  }

  timeUnder({ clientX }) {
    const { left, width } = $("plot").getBoundingClientRect();
    return this.view.from + ((clientX - left) / width) * (this.view.to - this.view.from);
  }
}

/** The marks whose labels have room. The others still get their lines. */
function spacedOut({ marks, columns }) {
  let free = 0;
  return marks.filter(([column]) => column >= free && (free = column + columns / 6));
}
