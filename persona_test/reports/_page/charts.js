// Each chart maps an exhibit's data to Plotly's traces and layout, and to the same numbers as a table.

// Okabe and Ito's colours, which stay apart for colour-blind readers.
const PALETTE = [
  "#2f86c9",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#d55e00",
  "#56b4e9",
  "#8f8f8f",
  "#b8a900",
  "#8a63d2",
  "#a0673a",
];
const colour = (index) => PALETTE[index % PALETTE.length];

// Plotly reads tags and links in its labels.
const plain = (text) =>
  String(text ?? "")
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
const clipped = (text, most) =>
  plain([...String(text)].length > most ? `${[...String(text)].slice(0, most - 1).join("")}…` : text);
const wrapped = (text) => (String(text).match(/\S.{0,60}(?=\s|$)|\S{61}/gs) ?? []).map(plain).join("<br>");
const places = (items) => items.map((_, index) => index);
const title = (text) => ({ text: plain(text), standoff: 8 });
// By position, because Plotly would merge equal labels and read "007" as a number.
const labelled = (labels, most) => ({
  tickvals: places(labels),
  ticktext: labels.map((label) => clipped(label, most)),
  showgrid: false,
});
const seriesTable = (first, labels, series) => [
  [first, ...Object.keys(series)],
  labels.map((label, index) => [label, ...Object.values(series).map((values) => values[index])]),
];

function barChart({ labels, series, y }) {
  const names = Object.keys(series);
  const sideways = labels.length > 12 || labels.some((label) => String(label).length * labels.length > 70);
  const traces = names.map((name, index) => ({
    type: "bar",
    name: plain(name),
    orientation: sideways ? "h" : "v",
    [sideways ? "y" : "x"]: places(labels),
    [sideways ? "x" : "y"]: series[name],
    hovertext: labels.map((label, at) => `${wrapped(label)}<br>${plain(name)}: ${plain(shown(series[name][at]))}`),
    marker: { color: colour(index) },
  }));
  const [along, across] = [labelled(labels, 34), { title: title(y) }];
  const layout = sideways
    ? { xaxis: across, yaxis: { ...along, autorange: "reversed" } }
    : { xaxis: along, yaxis: across };
  const height = sideways ? 110 + labels.length * (10 + 11 * names.length) : 290;
  return { traces, layout, height, numbers: seriesTable("", labels, series) };
}

function lineChart({ x, series, dashed = [], x_label, y }) {
  const solid = Object.keys(series).filter((name) => !dashed.includes(name));
  // A dashed "Ann, predicted" takes the colour of "Ann".
  const partner = (name) => solid.filter((other) => name.includes(other)).sort((a, b) => b.length - a.length)[0];
  const traces = Object.entries(series).map(([name, values], index) => {
    const [broken, twin] = [dashed.includes(name), partner(name)];
    return {
      type: "scatter",
      mode: broken || x.length > 40 ? "lines" : "lines+markers",
      name: clipped(name, 40),
      legendgroup: String(twin === undefined ? name : twin),
      showlegend: !broken || twin === undefined || solid.length <= 2,
      x,
      y: values,
      hovertext: values.map(
        (value, at) => `${plain(name)}<br>${plain(x_label)} ${plain(shown(x[at]))}: ${plain(shown(value))}`,
      ),
      line: {
        color: colour(twin === undefined ? index : solid.indexOf(twin)),
        width: broken ? 1.5 : 2,
        dash: broken ? "dash" : "solid",
      },
      marker: { size: 5 },
      cliponaxis: false,
    };
  });
  const steps = x.length <= 14 && x.every(Number.isInteger) ? { tickvals: x } : {};
  const layout = {
    xaxis: { title: title(x_label), showgrid: false, ...steps },
    yaxis: { title: title(y), rangemode: "tozero" },
  };
  return { traces, layout, height: 340, numbers: seriesTable(x_label, x, series) };
}

function circleChart({ labels, series }, theme) {
  const angles = labels.map((_, index) => (360 * index) / labels.length);
  const closed = (items) => [...items, items[0]];
  const traces = Object.entries(series).map(([name, values], index) => ({
    type: "scatterpolar",
    mode: "lines+markers",
    name: plain(name),
    r: closed(values),
    theta: closed(angles),
    hovertext: closed(labels.map((label, at) => `${plain(label)}<br>${plain(name)}: ${plain(shown(values[at]))}`)),
    line: { color: colour(index), width: 2 },
    marker: { size: 5 },
  }));
  const all = Object.values(series).flat().filter(Number.isFinite);
  const [low, high] = [Math.min(0, ...all), Math.max(...all)];
  const grid = { gridcolor: theme.line, linecolor: theme.line };
  const polar = {
    bgcolor: "rgba(0,0,0,0)",
    angularaxis: {
      ...labelled(labels, 22),
      ...grid,
      showgrid: true,
      tickvals: angles,
      direction: "clockwise",
      rotation: 90,
    },
    radialaxis: {
      ...grid,
      range: [low * 1.15, high * 1.05 || 1],
      nticks: 4,
      angle: 90 - 180 / labels.length,
      tickangle: 90 - 180 / labels.length,
      showline: false,
      ticks: "",
      tickfont: { size: 10, color: theme.muted },
    },
  };
  return {
    traces,
    layout: { polar, margin: { l: 90, r: 90, t: 50, b: 30 } },
    height: 390,
    numbers: seriesTable("", labels, series),
  };
}

function matrixChart({ rows, columns, values, x_label, y }, theme, { scores = false } = {}) {
  const all = values.flat().filter(Number.isFinite);
  const reach = all.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  const signed = all.some((value) => value < 0);
  const word = scores ? percent : (value) => shown(Math.round(value * 100) / 100);
  const cells = (text) => values.map((row, r) => row.map((value, c) => (value === null ? "" : text(value, r, c))));
  const trace = {
    type: "heatmap",
    x: places(columns),
    y: places(rows),
    z: values,
    zmin: signed ? -reach : 0,
    zmax: scores ? 1 : reach,
    colorscale:
      scores || signed
        ? [
            [0, "#c8501e"],
            [0.5, theme.line],
            [1, "#2673b0"],
          ]
        : [
            [0, theme.sunk],
            [1, "#2673b0"],
          ],
    xgap: columns.length <= 120 ? 1 : 0,
    ygap: 1,
    hoverongaps: false,
    hovertext: cells((value, r, c) => `${wrapped(rows[r])}<br>${wrapped(columns[c])}: ${plain(word(value))}`),
    colorbar: { thickness: 8, outlinewidth: 0, tickformat: scores ? ".0%" : "", nticks: 3, ypad: 0 },
  };
  if (columns.length <= (scores ? 20 : 10))
    Object.assign(trace, {
      text: cells((value) => plain(word(value))),
      texttemplate: "%{text}",
      textfont: { size: columns.length > 7 ? 10 : 12 },
    });
  const named = columns.length <= 64;
  const slanted = columns.some((column) => Math.min(String(column).length, 22) * columns.length > (scores ? 140 : 55));
  const xaxis = {
    ...labelled(columns, 22),
    title: title(x_label),
    showticklabels: named,
    tickangle: slanted ? -45 : 0,
    tickfont: { size: 11 },
  };
  const layout = { xaxis, yaxis: { ...labelled(rows, 48), title: title(y), autorange: "reversed" }, showlegend: false };
  const height = 40 + 26 * Math.max(rows.length, 2) + (named && slanted ? 80 : 10) + (x_label ? 30 : 0);
  return {
    traces: [trace],
    layout,
    height,
    widest: 340 + 140 * columns.length,
    numbers: [["", ...columns], rows.map((row, r) => [row, ...values[r]])],
  };
}

// Shared, so that "sleep" has one colour in every timeline.
const kindsSeen = [];

function timelineChart({ rows }, theme) {
  const clock = (hour) =>
    `${String(Math.floor(hour + 1 / 120)).padStart(2, "0")}:${String(Math.round(hour * 60) % 60).padStart(2, "0")}`;
  const spans = rows.flatMap((row, at) => row.spans.map((span) => ({ ...span, at, label: row.label })));
  const traces = [...new Set(spans.map((span) => span.kind))].map((kind) => {
    const index = kindsSeen.includes(kind) ? kindsSeen.indexOf(kind) : kindsSeen.push(kind) - 1;
    const own = spans.filter((span) => span.kind === kind);
    return {
      type: "bar",
      orientation: "h",
      name: plain(kind),
      y: own.map((span) => span.at),
      base: own.map((span) => span.start),
      x: own.map((span) => span.end - span.start),
      width: 0.7,
      hovertext: own.map(
        (span) => `${clock(span.start)} to ${clock(span.end)}, ${plain(kind)}<br>${wrapped(span.text)}`,
      ),
      marker: {
        color: colour(index),
        line: { color: theme.card, width: 1 },
        pattern: { shape: index < PALETTE.length ? "" : "/" },
      },
    };
  });
  const yaxis = {
    ...labelled(
      rows.map((row) => row.label),
      34,
    ),
    range: [rows.length - 0.5, -0.5],
  };
  const layout = { barmode: "overlay", xaxis: { title: title("hour"), nticks: 14 }, yaxis, showlegend: true };
  const numbers = [
    ["", "From", "To", "Kind", ""],
    spans.map((span) => [span.label, clock(span.start), clock(span.end), span.kind, span.text]),
  ];
  return { traces, layout, height: 110 + 30 * rows.length, numbers };
}
