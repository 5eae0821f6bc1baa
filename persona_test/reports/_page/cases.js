// The case browser. `_packing.py` describes its data.

const OUTCOMES = ["pass", "fail", "no_answer", "error", "skipped"];
const PAGE_SIZE = 50;
const [CHECK, PERSONA, ID, OUTCOME, SCORE, BEFORE] = [0, 1, 2, 3, 4, 5];

const hasChanged = (row) => row[BEFORE] !== null && row[SCORE] !== row[BEFORE];
const said = (who, text, kind = "") => element("div", { class: `said ${kind}` }, element("small", {}, who), text);
const forShell = (word) => (/^[\w.\/:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function outcomeBadge(row) {
  const outcome = OUTCOMES[row[OUTCOME]];
  // A graded case has the outcome "pass" whatever it scored.
  const graded = outcome === "pass" && row[SCORE] < 1;
  return graded ? badge("graded", percent(row[SCORE])) : badge(outcome);
}

function noteView(value) {
  const isGroup = (item) => item !== null && typeof item === "object";
  const items = (group) =>
    Array.isArray(group) ? group.map(inline) : Object.entries(group).map(([key, item]) => `${key}: ${inline(item)}`);
  const inline = (item) => (isGroup(item) ? items(item).join(" · ") : shown(item));
  const lines = Object.values(value).every((item) => typeof item === "number")
    ? [inline(value) || "none"]
    : items(value);
  return element(
    "ul",
    {},
    lines.map((text) => element("li", {}, text)),
  );
}

// The judge's scores and reasons. What it read is shown once, however many rubrics it applied to it.
function ratingsView(ratings, rubrics) {
  return ratings.flatMap(({ rubric, text, value, reason }, at) => {
    const scale = rubrics?.[rubric];
    const heading = `${rubric}: ${shown(value)}${scale ? ` on ${shown(scale.low)} to ${shown(scale.high)}` : ""}`;
    return [
      text !== ratings[at - 1]?.text && said("judged text", text),
      said(heading, reason || "The judge gave no reason.", "rating"),
    ];
  });
}

function chatView([title, lines, open], texts) {
  const line = ([role, who, text, remark, broken]) => {
    const kind = `${{ assistant: "reply", user: "asked" }[texts[role]] ?? "aside"} ${broken ? "broken" : ""}`;
    // A profile can be pages long, and would push the conversation out of sight.
    const long = texts[role] === "system" && texts[text].length > 300;
    const view = said(texts[who], long ? folded(`${texts[text].slice(0, 90)}…`, () => texts[text]) : texts[text], kind);
    if (texts[remark]) view.append(element("small", { class: "why" }, texts[remark]));
    return view;
  };
  const build = () => element("div", { class: "chat" }, lines.map(line));
  return open ? element("details", { open: "" }, element("summary", {}, title), build()) : folded(title, build);
}

function caseView(data, number) {
  const row = data.rows[number];
  const fact = (name, value) =>
    element("div", {}, element("dt", {}, name.replaceAll("_", " ")), element("dd", {}, value));
  const { message, reply, before, notes = {}, chats = [] } = data.details[number] ?? {};
  const simple = Object.entries(notes).filter(([, value]) => value === null || typeof value !== "object");
  const rated =
    Array.isArray(notes.ratings) && notes.ratings.length > 0 && notes.ratings.every((rating) => rating?.rubric);
  const nested = Object.entries(notes).filter(
    ([name, value]) => value !== null && typeof value === "object" && !(rated && ["ratings", "rubrics"].includes(name)),
  );
  const rerun = byId(`check-${row[CHECK]}`)?.dataset.rerun;
  return [
    element("h3", {}, data.personas[row[PERSONA]][1], " ", outcomeBadge(row)),
    element("small", {}, `${data.checks[row[CHECK]]} · ${row[ID]}`),
    element(
      "dl",
      { class: "facts" },
      fact("score", row[SCORE] === null ? "not measured" : percent(row[SCORE])),
      row[BEFORE] !== null && fact("in the baseline", percent(row[BEFORE])),
      simple.map(([name, value]) => fact(name, shown(value))),
    ),
    message === undefined &&
      element("p", { class: "remark" }, "Its prompts and replies were left out of this file. They are in cases.jsonl."),
    data.texts[message] && element("pre", {}, data.texts[message]),
    hasChanged(row) &&
      data.texts[before] &&
      element("div", { class: "pair" }, said("In the baseline", data.texts[before]), said("Now", data.texts[reply])),
    chats.map((chat) => chatView(chat, data.texts)),
    rated && [element("h4", {}, "Ratings"), ...ratingsView(notes.ratings, notes.rubrics)],
    nested.flatMap(([name, value]) => [element("h4", {}, name.replaceAll("_", " ")), noteView(value)]),
    rerun && [
      element("h4", {}, "Run this case alone"),
      element(
        "pre",
        {},
        `${rerun.trimEnd()} ${forShell(`${data.personas[row[PERSONA]][0]}/${row[ID]}`.replace(/^-|[*?[]/g, "[$&]"))}`,
      ),
    ],
  ]
    .flat()
    .filter(Boolean);
}

function caseBrowser(data) {
  const [form, list] = [byId("filters"), byId("case-list")];
  const fields = form.elements;
  const names = new Map(data.personas);
  let [matches, selected] = [[], 0];

  data.checks.forEach((label, number) => fields.check.add(new Option(label, number)));
  OUTCOMES.forEach((outcome) => fields.outcome.add(new Option(outcome.replace("_", " "), outcome)));
  const collator = new Intl.Collator(undefined, { numeric: true });
  const people = [...names].sort((a, b) => collator.compare(a[1], b[1]));
  fields.persona.append(
    element(
      "optgroup",
      { label: "By name" },
      people.map(([id, name]) => new Option(name, id)),
    ),
  );
  fields.changed.disabled = !data.rows.some((row) => row[BEFORE] !== null);
  if (fields.changed.disabled) fields.changed.parentElement.title = "This run was not compared with a baseline.";

  function textFilter(text) {
    const has = (value) => value.toLowerCase().includes(text);
    const hits = data.texts.map(has);
    const inDetail = ({ message, notes, chats }) =>
      hits[message] ||
      chats.some(([, lines]) => lines.some(([, , text]) => hits[text])) ||
      has(JSON.stringify(Object.values(notes)));
    return (row, number) =>
      has(row[ID]) || has(data.personas[row[PERSONA]][1]) || (number in data.details && inDetail(data.details[number]));
  }

  function filter() {
    const { check, persona, outcome, text, changed } = fields;
    const [checkNumber, who, outcomeNumber] = [+check.value, persona.value, OUTCOMES.indexOf(outcome.value)];
    const tests = [
      check.value && ((row) => row[CHECK] === checkNumber),
      who && ((row) => data.personas[row[PERSONA]][0] === who),
      outcome.value && ((row) => row[OUTCOME] === outcomeNumber),
      changed.checked && hasChanged,
      text.value.trim() && textFilter(text.value.trim().toLowerCase()),
    ].filter(Boolean);
    matches = [...data.rows.keys()].filter((number) => tests.every((test) => test(data.rows[number], number)));
    select(0);
  }

  function option(number, position) {
    const row = data.rows[number];
    const reply = data.texts[data.details[number]?.reply] ?? "";
    const change = hasChanged(row) ? `was ${percent(row[BEFORE])} · ` : "";
    const item = element(
      "div",
      { role: "option", "aria-selected": position === selected, tabindex: position === selected ? 0 : -1 },
      element("span", {}, element("b", {}, data.personas[row[PERSONA]][1]), " ", shown(reply).slice(0, 120)),
      outcomeBadge(row),
      element("small", {}, `${change}${data.checks[row[CHECK]]} · ${row[ID]}`),
    );
    item.addEventListener("click", () => select(position, true));
    return item;
  }

  function select(position, focus = false) {
    selected = Math.max(0, Math.min(position, matches.length - 1));
    const start = selected - (selected % PAGE_SIZE);
    const page = matches.slice(start, start + PAGE_SIZE);
    const scrolled = selected === start ? 0 : list.scrollTop;
    list.replaceChildren(...page.map((number, at) => option(number, start + at)));
    list.scrollTop = scrolled;
    const [first, last, all] = [start + 1, start + page.length, matches.length].map((count) =>
      count.toLocaleString("en"),
    );
    byId("matches").textContent = page.length ? `${first} to ${last} of ${all}` : "No case matches";
    byId("earlier").disabled = start === 0;
    byId("later").disabled = start + PAGE_SIZE >= matches.length;
    byId("case").replaceChildren(...(page.length ? caseView(data, matches[selected]) : []));
    const broken = byId("case").querySelector(".broken");
    byId("case").scrollTop = broken ? broken.offsetTop - byId("case").clientHeight / 2 : 0;
    if (focus) list.children[selected - start]?.focus();
  }

  function show({ check = "", persona = "", outcome = "", changed = false, text = "" }) {
    Object.entries({ check, outcome, text }).forEach(([name, value]) => (fields[name].value = value));
    if (persona && !names.has(persona)) fields.persona.add(new Option(persona, persona));
    fields.persona.value = persona;
    fields.changed.checked = Boolean(changed);
    filter();
    byId("cases").scrollIntoView();
    (list.firstElementChild ?? fields.check).focus({ preventScroll: true });
  }

  const turnPage = (pages) => select(selected - (selected % PAGE_SIZE) + pages * PAGE_SIZE);
  byId("earlier").addEventListener("click", () => turnPage(-1));
  byId("later").addEventListener("click", () => turnPage(1));
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_SIZE, PageUp: -PAGE_SIZE, End: Infinity, Home: -Infinity }[
      event.key
    ];
    if (!step) return;
    event.preventDefault();
    select(selected + step, true);
  });
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  // The fields are cleared only after this event.
  form.addEventListener("reset", () => setTimeout(filter));
  filter();
  return show;
}

let caseBrowserStarted;

function startCaseBrowser() {
  const read = new Promise((resolve) =>
    document.readyState === "loading" ? addEventListener("DOMContentLoaded", resolve) : resolve(),
  );
  return (caseBrowserStarted ??= read.then(() => unpacked("case-data")).then(caseBrowser));
}

const showCases = async (filters) => (await startCaseBrowser())(filters);
