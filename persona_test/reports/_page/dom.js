"use strict";

// Everything from the record enters the page through here, as text nodes: never as markup.
function element(tag, attributes, ...children) {
  const drawn = ["svg", "path"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const byId = (id) => document.getElementById(id);
const decimal = (score) => score.toFixed(3);
const badge = (outcome, text) => element("span", { class: `badge ${outcome}` }, text ?? outcome.replace("_", " "));

// JSON that `_packing.py` compressed into a script element.
function unpacked(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function whenNearScreen(node, act) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      act();
    },
    { rootMargin: "600px" },
  );
  observer.observe(node);
}

function shown(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "number") return String(Math.abs(value) >= 100 ? Math.round(value) : +value.toPrecision(3));
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function table(name, columns, rows) {
  const head = element(
    "tr",
    {},
    columns.map((column) => element("th", { scope: "col" }, shown(column))),
  );
  const cell = (value, column) => {
    const content = value instanceof Node ? value : shown(value);
    // A number and its interval stay on one line.
    const attributes = content.length <= 30 ? { class: "nowrap" } : {};
    return column ? element("td", attributes, content) : element("th", { scope: "row" }, content);
  };
  const body = rows.map((row) => element("tr", {}, row.map(cell)));
  const grid = element("table", {}, element("thead", {}, head), element("tbody", {}, body));
  return element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": name }, grid);
}

// Its content is built when it is first opened.
function folded(title, build) {
  const details = element("details", {}, element("summary", {}, title));
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}
