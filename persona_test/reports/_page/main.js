// Starts the page. It runs before the cases, which may be megabytes, have been read.

function startThemeButton() {
  const [button, prefersDark] = [byId("theme"), matchMedia("(prefers-color-scheme: dark)")];
  const other = () =>
    (document.documentElement.dataset.theme ?? (prefersDark.matches ? "dark" : "light")) === "dark" ? "light" : "dark";
  const relabel = () => (button.textContent = other() === "dark" ? "Dark theme" : "Light theme");
  button.addEventListener("click", () => {
    document.documentElement.dataset.theme = other();
    relabel();
  });
  prefersDark.addEventListener("change", relabel);
  relabel();
  button.hidden = false;
}

async function followAddress() {
  const target = byId(location.hash.slice(1));
  if (target?.tagName === "DETAILS") target.open = true;
  if (location.hash.startsWith("#cases") && byId("cases")) return startCaseBrowser();
}

// The browser reports no change for a link to the address that it is already at.
async function goTo(address) {
  if (address !== location.hash) location.hash = address;
  else if (address.startsWith("#cases?")) (await followAddress())?.();
  else followAddress();
}

function startLinks() {
  document.addEventListener("click", (event) => {
    if (event.target.closest("a[href]")?.getAttribute("href") === location.hash) goTo(location.hash);
  });
  addEventListener("hashchange", followAddress);
  followAddress();
}

function start() {
  const { charts, heatMaps } = JSON.parse(byId("chart-data").textContent);
  for (const figure of document.querySelectorAll("[data-heat-map]"))
    addHeatMap(figure, heatMaps[figure.dataset.heatMap]);
  for (const figure of document.querySelectorAll("[data-chart]")) fillFigure(figure, charts[figure.dataset.chart]);
  if (byId("cases")) whenNearScreen(byId("cases"), startCaseBrowser);
  byId("filters")?.addEventListener("focusin", startCaseBrowser);
  startThemeButton();
  startLinks();
}

start();
