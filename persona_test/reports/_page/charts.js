// Each chart maps its data to elements, and to the same numbers as a table. Everything is placed in percent
// and coloured by CSS, so a chart follows the page's width and theme without being drawn again.

// Okabe and Ito's colours, which stay apart for colour-blind readers.
const PALETTE = "#2f86c9 #e69f00 #009e73 #cc79a7 #d55e00 #56b4e9 #8f8f8f #b8a900 #8a63d2 #a0673a".split(" ");
const ink = (index) => `--ink:${PALETTE[index % PALETTE.length]};`;
const numbersIn = (values) => values.flat(Infinity).filter(Number.isFinite);
const seriesTable = (first, labels, series, word = (value) => value) => [
  [first, ...Object.keys(series)],
  labels.map((label, index) => [label, ...Object.values(series).map((values) => word(values[index]))]),
];

// Round ticks that span `values`, and `at`, which gives a value's place from 0 to 100.
function scale(values, { whole = false, steps = 4 } = {}) {
  const all = numbersIn(values);
  const least = all.reduce((a, b) => Math.min(a, b), all[0] ?? 0);
  const most = all.reduce((a, b) => Math.max(a, b), all[0] ?? 0);
  const rough = Math.max((most - least || 1) / steps, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
  const first = Math.floor(least / step + 1e-9);
  const count = Math.max(1, Math.ceil(most / step - 1e-9) - first);
  const ticks = Array.from({ length: count + 1 }, (_, index) => +((first + index) * step).toPrecision(12));
  return { ticks, at: (value) => (100 * (value - ticks[0])) / (count * step) };
}

const between = ({ at }, from, to) => `left:${at(Math.min(from, to))}%;right:${100 - at(Math.max(from, to))}%;`;
const gridLines = ({ ticks, at }, side) =>
  ticks.map((tick) => element("i", { class: `rule ${side} ${tick === 0 ? "zero" : ""}`, style: `${side}:${at(tick)}%` }));
const axis = ({ ticks, at }, side, word = shown) =>
  element(
    "div",
    { class: `ticks ${side}` },
    ticks.map((tick) => element("span", { style: `${side}:${at(tick)}%` }, word(tick))),
  );
const legend = (keys) =>
  element(
    "p",
    { class: "legend" },
    keys.map(([name, style, kind = ""]) => element("span", {}, element("i", { class: `key ${kind}`, style }), name)),
  );
const seriesLegend = (series) => legend(Object.keys(series).map((name, index) => [name, ink(index)]));
const axisTitle = (text) => text && element("small", { class: "axis-title" }, text);

// A label and a track for each row, over one axis.
function tracks(labels, along, title, marksOf, notes = []) {
  const row = (label, index) => [
    element("span", {}, shown(label), notes[index] && element("small", {}, notes[index])),
    element("div", { class: "track" }, gridLines(along, "left"), marksOf(index)),
  ];
  const foot = [element("span", {}), element("div", {}, axis(along, "left"), axisTitle(title))];
  return element("div", { class: "tracks" }, labels.map(row), foot);
}

function barChart({ labels, series, y }) {
  const along = scale([0, Object.values(series)]);
  const bars = (row) =>
    Object.entries(series).map(([name, values], index) => {
      const title = `${labels[row]}\n${name}: ${shown(values[row])}`;
      const style = ink(index) + between(along, 0, values[row]);
      return element("div", { class: "lane", title }, Number.isFinite(values[row]) && element("i", { class: "bar", style }));
    });
  return { parts: [seriesLegend(series), tracks(labels, along, y, bars)], numbers: seriesTable("", labels, series) };
}

function intervalChart({ labels, series, x_label, notes }) {
  const along = scale([0, Object.values(series)]);
  const word = (each) => (each ? `${shown(each[0])} (${shown(each[1])} to ${shown(each[2])})` : null);
  const intervals = (row) =>
    Object.entries(series).map(([name, values], index) => {
      const [value, low, high] = values[row] ?? [];
      return element(
        "div",
        { class: "lane", style: ink(index), title: `${labels[row]}\n${name}: ${shown(word(values[row]))}` },
        numbersIn([low, high]).length === 2 && element("i", { class: "reach", style: between(along, low, high) }),
        Number.isFinite(value) && element("i", { class: "dot", style: `left:${along.at(value)}%;bottom:50%` }),
      );
    });
  const numbers = seriesTable("", labels, series, word);
  if (notes) [numbers[0], ...numbers[1]].forEach((row, at) => row.push(at ? notes[at - 1] : ""));
  return { parts: [seriesLegend(series), tracks(labels, along, x_label, intervals, notes ?? [])], numbers };
}

// Points are [x, y] from 0 to 100, from the bottom left. The line breaks at a missing one.
const path = (points, attributes) =>
  element("path", {
    d: points.map((point, at) => (point ? `${points[at - 1] ? "L" : "M"}${point[0]} ${100 - point[1]}` : "")).join(""),
    ...attributes,
  });
const drawing = (paths) => element("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths);
const dot = ([x, y], style, title) => element("i", { class: "dot", style: `${style}left:${x}%;bottom:${y}%`, title });
const plane = (height, along, word, ...content) =>
  element(
    "div",
    { class: "plane" },
    axis(height, "bottom", word),
    element("div", { class: "area" }, gridLines(height, "bottom"), content),
    element("span", {}),
    along,
  );

function lineChart({ x, series, dashed = [], x_label, y }) {
  const along = scale(x, { whole: x.every(Number.isInteger), steps: 6 });
  const height = scale([0, Object.values(series)]);
  const solid = Object.keys(series).filter((name) => !dashed.includes(name));
  // A dashed "Ann, predicted" takes the colour of "Ann".
  const partner = (name) => solid.filter((other) => name.includes(other)).sort((a, b) => b.length - a.length)[0];
  const lines = Object.entries(series).map(([name, values], index) => ({
    name,
    kind: dashed.includes(name) ? "dashed" : "",
    style: ink(partner(name) === undefined ? index : solid.indexOf(partner(name))),
    points: x.map((each, at) => Number.isFinite(values[at]) && [along.at(each), height.at(values[at])]),
  }));
  const dots = ({ name, style, points }) =>
    points.map((point, at) => point && dot(point, style, `${name}\n${shown(x[at])}: ${shown(series[name][at])}`));
  const keys = lines.filter(({ name, kind }) => !kind || partner(name) === undefined || solid.length <= 2);
  const parts = [
    (keys.length > 1 || keys[0]?.name !== y) && legend(keys.map(({ name, style, kind }) => [name, style, kind])),
    y && element("small", {}, y),
    plane(
      height,
      element("div", {}, axis(along, "left"), axisTitle(x_label)),
      shown,
      drawing(lines.map(({ points, style, kind }) => path(points, { style, class: kind }))),
      x.length <= 40 && lines.filter(({ kind }) => !kind).map(dots),
    ),
  ];
  return { parts, numbers: seriesTable(x_label, x, series) };
}

// One check over the releases. Each of `scores` is [score, low, high], or null where the release lacks the check.
function historyChart({ releases: labels, scores }) {
  const height = scale([0, 1], { steps: 2 });
  const across = (at) => (100 * at) / Math.max(labels.length - 1, 1);
  const word = (value) => (Number.isFinite(value) ? decimal(value) : null);
  const points = scores.map((each, at) => each && [across(at), height.at(each[0])]);
  const reaches = scores.map(
    (each, at) =>
      Number.isFinite(each?.[1]) &&
      path([1, 2].map((end) => [across(at), height.at(each[end])]), { class: "reach" }),
  );
  const ends = element("div", { class: "ends" }, element("span", {}, labels[0]), element("span", {}, labels.at(-1)));
  const dots = points.map((point, at) => point && dot(point, "", `${labels[at]}: ${word(scores[at][0])}`));
  return {
    parts: [plane(height, ends, shown, drawing([reaches, path(points, {})]), dots)],
    numbers: [
      ["Release", "Score", "Low", "High"],
      labels.map((label, at) => [label, ...[0, 1, 2].map((part) => word(scores[at]?.[part]))]),
    ],
  };
}

function circleChart({ labels, series }) {
  const outward = scale([0, Object.values(series)], { steps: 3 });
  const place = (index, reach) => {
    const angle = (2 * Math.PI * index) / labels.length;
    return [50 + (reach * Math.sin(angle)) / 2, 50 + (reach * Math.cos(angle)) / 2];
  };
  const closed = (points, attributes) => path([...points, points[0]], attributes);
  const text = ([x, y], words, kind) => element("span", { class: kind, style: `left:${x}%;bottom:${y}%` }, words);
  const rings = outward.ticks.map((tick) =>
    closed(labels.map((_, at) => place(at, outward.at(tick))), { class: "ring" }),
  );
  const shapes = Object.entries(series).map(([name, values], index) => {
    const points = labels.map((_, at) => Number.isFinite(values[at]) && place(at, outward.at(values[at])));
    const title = (at) => `${labels[at]}\n${name}: ${shown(values[at])}`;
    return [closed(points, { style: ink(index) }), points.map((each, at) => each && dot(each, ink(index), title(at)))];
  });
  const side = (x) => (x > 55 ? "after" : x < 45 ? "before" : "");
  const wheel = element(
    "div",
    { class: "wheel" },
    drawing([rings, shapes.map(([outline]) => outline)]),
    outward.ticks.map((tick) => text(place(0.5, outward.at(tick) * 0.95), shown(tick), "muted")),
    shapes.map(([, dots]) => dots),
    labels.map((label, at) => text(place(at, 112), label, side(place(at, 112)[0]))),
  );
  return { parts: [seriesLegend(series), wheel], numbers: seriesTable("", labels, series) };
}

function matrixChart({ rows, columns, values, x_label, y }, { scores = false } = {}) {
  const all = numbersIn(values);
  const reach = all.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  const word = scores ? (value) => value.toFixed(2) : (value) => shown(Math.round(value * 100) / 100);
  const shade = (value) => {
    const lean = scores ? 2 * value - 1 : value / reach;
    return `--ink:var(${lean < 0 ? "--low" : "--high"});--level:${Math.abs(lean)};`;
  };
  const [worded, named] = [columns.length <= (scores ? 20 : 12), columns.length <= 64];
  const cell = (value, row, column) => {
    if (!Number.isFinite(value)) return element("i", {});
    const title = `${rows[row]}\n${columns[column]}: ${word(value)}`;
    const attributes = { class: "cell", style: shade(value), title, "data-at": `${row} ${column}` };
    return element("i", attributes, worded && word(value));
  };
  const upright = columns.some((column) => String(column).length * columns.length > 60);
  const head = (name) => element("span", { class: `head ${upright ? "upright" : ""}`, title: name }, shown(name));
  const cellWidth = worded ? "minmax(2.2rem,7rem)" : named ? "minmax(.9rem,3rem)" : "minmax(0,1fr)";
  const grid = element(
    "div",
    { class: `grid ${named ? "named" : ""}`, style: `--columns:repeat(${columns.length},${cellWidth})` },
    rows.map((name, row) => [element("span", {}, shown(name)), columns.map((_, at) => cell(values[row][at], row, at))]),
    named && [element("span", {}), columns.map(head)],
  );
  const ends = scores ? [0, 0.5, 1] : all.some((value) => value < 0) ? [-reach, 0, reach] : [0, reach];
  return {
    parts: [
      legend(ends.map((value) => [word(value), shade(value), "cell"])),
      y && element("small", {}, y),
      element("div", { class: "scroll" }, grid),
      axisTitle(x_label),
    ],
    numbers: [["", ...columns], rows.map((row, at) => [row, ...values[at]])],
  };
}

// Shared, so that "sleep" has one colour in every timeline.
const kindsSeen = [];

function timelineChart({ rows }) {
  const clock = (hour) =>
    `${String(Math.floor(hour + 1 / 120)).padStart(2, "0")}:${String(Math.round(hour * 60) % 60).padStart(2, "0")}`;
  const spans = rows.flatMap((row) => row.spans.map((span) => ({ ...span, label: row.label })));
  const kinds = [...new Set(spans.map((span) => span.kind))];
  kindsSeen.push(...kinds.filter((kind) => !kindsSeen.includes(kind)));
  const look = (kind) => [ink(kindsSeen.indexOf(kind)), kindsSeen.indexOf(kind) < PALETTE.length ? "" : "striped"];
  const along = scale(spans.map((span) => [span.start, span.end]), { whole: true, steps: 8 });
  const block = ({ start, end, kind, text }) => {
    const [style, pattern] = look(kind);
    const title = `${clock(start)} to ${clock(end)}, ${kind}\n${text}`;
    return element("i", { class: `bar ${pattern}`, style: style + between(along, start, end), title });
  };
  const day = (at) => element("div", { class: "lane" }, rows[at].spans.map(block));
  return {
    parts: [legend(kinds.map((kind) => [kind, ...look(kind)])), tracks(rows.map((row) => row.label), along, "hour", day)],
    numbers: [
      ["", "From", "To", "Kind", ""],
      spans.map((span) => [span.label, clock(span.start), clock(span.end), span.kind, span.text]),
    ],
  };
}
