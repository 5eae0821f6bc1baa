// Puts exhibits and heat maps into their figures. A chart is drawn when it comes near the screen.

const CHARTS = { bars: barChart, lines: lineChart, circle: circleChart, matrix: matrixChart, timeline: timelineChart };
const NONCE = document.currentScript.nonce;
const drawers = new Map();
const nearScreen = new IntersectionObserver(
  (entries) =>
    entries
      .filter((entry) => entry.isIntersecting)
      .forEach(({ target }) => {
        nearScreen.unobserve(target);
        // A task each, so that the page answers between two charts.
        setTimeout(drawers.get(target));
      }),
  { rootMargin: "300px" },
);

// Starting the library takes longer than all the rest of the page, so it waits for the first chart.
function plotly() {
  if (!window.Plotly) document.head.append(element("script", { nonce: NONCE }, byId("plotly-source").textContent));
  return window.Plotly;
}

function drawCharts() {
  for (const plot of drawers.keys()) nearScreen.observe(plot);
}

function themeColours() {
  const probe = document.body.appendChild(element("i", {}));
  const read = (name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const theme = Object.fromEntries(["text", "muted", "line", "card", "sunk"].map((name) => [name, read(name)]));
  probe.remove();
  return theme;
}

function addChart(figure, name, build, { pick, numbers } = {}) {
  const first = build(themeColours());
  const plot = element("div", { class: "plot", role: "img", "aria-label": `${name}. The numbers follow.` });
  plot.style.height = `${first.height}px`;
  if (first.widest) plot.style.maxWidth = `${first.widest}px`;
  figure.append(
    plot,
    folded("Show the numbers", () => table(name, ...(numbers?.() ?? first.numbers))),
  );
  drawers.set(plot, async () => {
    const theme = themeColours();
    const { traces, layout, height } = build(theme);
    const axis = {
      automargin: true,
      fixedrange: true,
      zeroline: false,
      gridcolor: theme.line,
      ticks: "",
      ticklabelstandoff: 4,
    };
    await plotly().newPlot(
      plot,
      traces.map((trace) => ({ ...trace, hoverinfo: "text" })),
      {
        height,
        margin: { l: 10, r: 10, t: 10, b: 10 },
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        font: { family: "system-ui, sans-serif", size: 12, color: theme.text },
        legend: {
          orientation: "h",
          x: 0,
          xref: "container",
          y: 1,
          yref: "container",
          yanchor: "top",
          tracegroupgap: 0,
        },
        hovermode: "closest",
        hoverlabel: { bgcolor: theme.card, bordercolor: theme.line, font: { color: theme.text }, align: "left" },
        dragmode: false,
        ...layout,
        xaxis: { ...axis, ...layout.xaxis },
        yaxis: { ...axis, ...layout.yaxis },
      },
      { displayModeBar: false, responsive: true },
    );
    if (pick) plot.on("plotly_click", ({ points }) => pick(points[0].y, points[0].x));
  });
}

function transcript({ turns }) {
  const highest = {};
  for (const turn of turns)
    for (const [name, score] of Object.entries(turn.scores ?? {})) highest[name] = Math.max(highest[name] ?? 1, score);
  const chip = ([name, score]) =>
    element(
      "span",
      { class: "chip", style: `--share:${Math.max(0, score / highest[name]) || 0}` },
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

function addExhibit(figure, { kind, title: name, data }) {
  const instead = (why) => figure.append(element("p", { class: "remark" }, `${why} Its data is in summary.json.`));
  if (data === null) return instead("Left out to keep this file small.");
  try {
    if (kind === "table") figure.append(table(name, data.columns, data.rows));
    else if (kind === "transcript") figure.append(transcript(data));
    else addChart(figure, name, (theme) => CHARTS[kind](data, theme));
  } catch {
    // One analysis with odd data must not take the rest of the page with it.
    instead(`This could not be drawn as "${kind}".`);
  }
}

function addHeatMap(figure, { checks, personas, values }, browser) {
  const data = { rows: checks.map(browser.checkLabel), columns: personas.map(browser.personaName), values };
  const pick = (row, column) => browser.show({ check: checks[row], persona: personas[column] });
  const link = (row, column) => {
    if (values[row][column] === null) return null;
    const anchor = element("a", { href: "#cases" }, percent(values[row][column]));
    anchor.addEventListener("click", (event) => {
      event.preventDefault();
      pick(row, column);
    });
    return anchor;
  };
  const numbers = () => [
    ["Persona", ...data.rows],
    data.columns.map((name, column) => [name, ...checks.map((_, row) => link(row, column))]),
  ];
  addChart(figure, "Scores by persona and check", (theme) => matrixChart(data, theme, { scores: true }), {
    pick,
    numbers,
  });
}
