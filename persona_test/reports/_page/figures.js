// Puts charts, tables and heat maps into their figures.

const CHARTS = {
  bars: barChart,
  intervals: intervalChart,
  lines: lineChart,
  circle: circleChart,
  matrix: matrixChart,
  timeline: timelineChart,
  history: historyChart,
};

function addChart(figure, name, { parts, numbers }) {
  const plot = element("div", { class: "plot", role: "img", "aria-label": `${name}. The numbers follow.` }, parts);
  figure.append(
    plot,
    folded("Show the numbers", () => table(name, ...(numbers.call?.() ?? numbers))),
  );
  return plot;
}

function transcript({ turns }) {
  const highest = {};
  for (const turn of turns)
    for (const [name, score] of Object.entries(turn.scores ?? {})) highest[name] = Math.max(highest[name] ?? 1, score);
  const chip = ([name, score]) =>
    element(
      "span",
      { class: "chip", style: `--level:${Math.max(0, score / highest[name]) || 0}` },
      `${name.replaceAll("_", " ")} ${shown(score)}`,
    );
  const turn = ({ speaker, topic, text, scores }) =>
    element(
      "div",
      { class: "turn" },
      element("b", {}, speaker),
      " ",
      element("span", { class: "muted" }, topic),
      element("p", {}, text),
      element("div", { class: "chips" }, Object.entries(scores ?? {}).map(chip)),
    );
  return folded(`Read the turns (${turns.length})`, () => element("div", {}, turns.map(turn)));
}

function fillFigure(figure, { kind, title: name, data }) {
  const instead = (why) => figure.append(element("p", { class: "note" }, `${why} Its data is in summary.json.`));
  if (data === null) return instead("Left out to keep this file small.");
  try {
    if (kind === "table") figure.append(table(name, data.columns, data.rows));
    else if (kind === "transcript") figure.append(transcript(data));
    else addChart(figure, name, CHARTS[kind](data));
  } catch {
    // One analysis with odd data must not take the rest of the page with it.
    instead(`This could not be drawn as "${kind}".`);
  }
}

function addHeatMap(figure, { personas, rows, columns, values }) {
  const address = (row, column) => casesAddress({ check: rows[row], persona: personas[column] });
  const link = (row, column) =>
    values[row][column] === null ? null : element("a", { href: address(row, column) }, decimal(values[row][column]));
  const numbers = () => [
    ["Persona", ...rows],
    columns.map((name, column) => [name, ...rows.map((_, row) => link(row, column))]),
  ];
  const { parts } = matrixChart({ rows, columns, values }, { scores: true });
  addChart(figure, "Scores by persona and check", { parts, numbers }).addEventListener("click", ({ target }) => {
    if (target.dataset.at) goTo(address(...target.dataset.at.split(" ")));
  });
}
