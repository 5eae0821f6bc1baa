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

function startLinks() {
  const openTarget = (hash) => {
    const target = byId(hash.slice(1));
    if (target?.tagName === "DETAILS") target.open = true;
  };
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link) return;
    openTarget(link.getAttribute("href"));
    if (link.dataset.check === undefined) return;
    event.preventDefault();
    showCases(link.dataset);
  });
  openTarget(location.hash);
}

function start() {
  const { exhibits, heatMaps } = JSON.parse(byId("drawings").textContent);
  for (const figure of document.querySelectorAll("[data-heat-map]"))
    addHeatMap(figure, heatMaps[figure.dataset.heatMap]);
  for (const figure of document.querySelectorAll("[data-exhibit]"))
    addExhibit(figure, exhibits[figure.dataset.exhibit]);
  if (byId("cases")) whenNearScreen(byId("cases"), startCaseBrowser);
  byId("filters")?.addEventListener("focusin", startCaseBrowser);
  startThemeButton();
  startLinks();
}

start();
