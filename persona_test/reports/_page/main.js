// Starts the page.

function startThemeButton() {
  const [button, prefersDark] = [byId("theme"), matchMedia("(prefers-color-scheme: dark)")];
  const other = () =>
    (document.documentElement.dataset.theme ?? (prefersDark.matches ? "dark" : "light")) === "dark" ? "light" : "dark";
  const relabel = () => (button.textContent = other() === "dark" ? "Dark theme" : "Light theme");
  button.addEventListener("click", () => {
    document.documentElement.dataset.theme = other();
    relabel();
    drawCharts();
  });
  prefersDark.addEventListener("change", () => {
    relabel();
    drawCharts();
  });
  relabel();
  button.hidden = false;
}

function startLinks(browser) {
  const openTarget = (hash) => {
    const target = byId(hash.slice(1));
    if (target?.tagName === "DETAILS") target.open = true;
  };
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link) return;
    openTarget(link.getAttribute("href"));
    if (!link.parentElement.matches(".chips")) return;
    event.preventDefault();
    browser.show({ check: link.closest(".check").dataset.check, ...link.dataset });
  });
  openTarget(location.hash);
}

function start() {
  const browser = caseBrowser(embedded("case-data"));
  const { exhibits, heatMaps } = embedded("drawings");
  for (const figure of document.querySelectorAll("[data-heat-map]"))
    addHeatMap(figure, heatMaps[figure.dataset.heatMap], browser);
  for (const figure of document.querySelectorAll("[data-exhibit]")) {
    addExhibit(figure, exhibits[figure.closest(".check").dataset.check][figure.dataset.exhibit]);
  }
  startThemeButton();
  startLinks(browser);
  drawCharts();
}

start();
