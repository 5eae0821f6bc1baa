// Lists, filters and sorts the cases. The filters and the open case are in the address: #cases?outcome=fail&case=...

const PAGE_SIZE = 50;
const FILTERS = ["text", "check", "persona", "outcome", "cause", "most", "sort"];
// These letters have no accent that Unicode could take off.
const PLAIN_LETTERS = { ß: "ss", ø: "o", ł: "l", đ: "d", ð: "d", æ: "ae", œ: "oe", ı: "i", "’": "'" };

const plain = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase()
    .replace(/[ßøłđðæœı’]/g, (letter) => PLAIN_LETTERS[letter]);
const casesAddress = (filters) => `#cases?${new URLSearchParams(filters)}`;

const severity = (row) => ({ error: 0, fail: 1, no_answer: 1, pass: 2, skipped: 3 })[OUTCOMES[row[OUTCOME]]];
const ORDERS = {
  "": (a, b) => severity(a) - severity(b) || changeOf(a) - changeOf(b) || a[SCORE] - b[SCORE],
  lowest: (a, b) => (a[SCORE] ?? 2) - (b[SCORE] ?? 2),
  highest: (a, b) => (b[SCORE] ?? -1) - (a[SCORE] ?? -1),
  drop: (a, b) => changeOf(a) - changeOf(b),
};

// Returns a function from a query to a test of rows. A case matches if each word is somewhere in it.
function searchIn(data) {
  const textsOf = ({ message, why, asked, reply, before, chats }) => [
    ...[message, why, asked, reply, before],
    ...chats.flatMap(([, lines]) => lines.flatMap((line) => line.slice(1, 5))),
  ];
  let index;
  const build = () => ({
    checks: data.checks.map(plain),
    personas: data.personas.map((persona) => plain(persona.join(" "))),
    causes: data.causes.map(plain),
    texts: data.texts.map(plain),
    own: data.rows.map((row, number) => {
      const notes = data.details[number]?.notes;
      return plain(notes ? `${row[ID]} ${JSON.stringify(Object.values(notes))}` : row[ID]);
    }),
  });
  function testFor(word) {
    index ??= build();
    const [checks, personas, causes, texts] = ["checks", "personas", "causes", "texts"].map((name) =>
      index[name].map((text) => text.includes(word)),
    );
    return (row, number) =>
      checks[row[CHECK]] ||
      personas[row[PERSONA]] ||
      causes[row[CAUSE]] ||
      index.own[number].includes(word) ||
      (number in data.details && textsOf(data.details[number]).some((text) => texts[text]));
  }
  return (query) => {
    const tests = plain(query).split(/\s+/).filter(Boolean).map(testFor);
    return (row, number) => tests.every((test) => test(row, number));
  };
}

function matchingCases(data, search, { text, check, persona, outcome, cause, most, sort, changed }) {
  const outcomes = outcome === "fail" ? ["fail", "no_answer"] : [outcome];
  const tests = [
    check && ((row) => data.checks[row[CHECK]] === check),
    persona && ((row) => data.personas[row[PERSONA]][0] === persona),
    outcome && ((row) => outcomes.includes(OUTCOMES[row[OUTCOME]])),
    cause && ((row) => data.causes[row[CAUSE]] === cause),
    most && ((row) => row[SCORE] !== null && row[SCORE] <= Number(most)),
    changed && hasChanged,
    text && search(text),
  ].filter(Boolean);
  const order = ORDERS[sort ?? ""];
  return [...data.rows.keys()]
    .filter((number) => tests.every((test) => test(data.rows[number], number)))
    .sort((a, b) => order(data.rows[a], data.rows[b]));
}

function addChoices(data, fields) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const people = [...new Map(data.personas)].sort((a, b) => collator.compare(a[1], b[1]));
  for (const label of data.checks) fields.check.add(new Option(label, label));
  for (const cause of data.causes.slice(1).sort(collator.compare)) fields.cause.add(new Option(cause, cause));
  fields.persona.append(element("optgroup", { label: "By name" }, people.map(([id, name]) => new Option(name, id))));
  fields.changed.disabled = !data.rows.some((row) => row[BEFORE] !== null);
  if (fields.changed.disabled) fields.changed.parentElement.title = "This run was not compared with a baseline.";
}

// Returns the function that brings the browser in line with the address.
function caseBrowser(data) {
  const [form, list, view] = [byId("filters"), byId("case-list"), byId("case")];
  const [fields, search] = [form.elements, searchIn(data)];
  const keyOf = (number) => {
    const row = data.rows[number];
    return [data.checks[row[CHECK]], data.personas[row[PERSONA]][0], row[ID], row[REPEAT]].join("/");
  };
  const chosenFilters = () =>
    Object.fromEntries(
      [...FILTERS.map((name) => [name, fields[name].value]), ["changed", fields.changed.checked && "1"]].filter(
        ([, value]) => value,
      ),
    );
  let [matches, selected, lastStep] = [[], 0, null];

  // Typing a word or holding an arrow key is one step for Back, and so is each click.
  function remember(step, open) {
    const address = casesAddress({ ...chosenFilters(), ...(open && matches.length && { case: keyOf(matches[selected]) }) });
    if (address !== location.hash) history[step && step === lastStep ? "replaceState" : "pushState"](null, "", address);
    lastStep = step;
  }

  function option(number, position) {
    const row = data.rows[number];
    const reply = data.texts[data.details[number]?.reply] ?? "";
    const change = hasChanged(row) ? `was ${decimal(row[BEFORE])} · ` : "";
    const item = element(
      "div",
      { role: "option", "aria-selected": position === selected, tabindex: position === selected ? 0 : -1 },
      element("span", {}, element("b", {}, data.personas[row[PERSONA]][1]), " ", reply.slice(0, 120)),
      outcomeBadge(data, row),
      element("small", {}, `${change}${data.checks[row[CHECK]]} · ${row[ID]}`),
    );
    item.addEventListener("click", () => {
      select(position, true);
      remember(null, true);
      // On a phone the case is below the list.
      view.scrollIntoView({ block: "nearest" });
    });
    return item;
  }

  function select(position, focus = false) {
    selected = Math.max(0, Math.min(position, matches.length - 1));
    const start = selected - (selected % PAGE_SIZE);
    const page = matches.slice(start, start + PAGE_SIZE);
    const scrolled = selected === start ? 0 : list.scrollTop;
    list.replaceChildren(...page.map((number, at) => option(number, start + at)));
    list.scrollTop = scrolled;
    const [first, last, all] = [start + 1, start + page.length, matches.length].map((n) => n.toLocaleString("en"));
    byId("matches").textContent = page.length ? `${first} to ${last} of ${all}` : "No case matches";
    byId("earlier").disabled = start === 0;
    byId("later").disabled = start + PAGE_SIZE >= matches.length;
    view.replaceChildren(...(page.length ? caseView(data, matches[selected]) : []));
    // A case with the baseline's reply already starts with its broken turn.
    const broken = !view.querySelector(".pair") && view.querySelector(".broken");
    view.scrollTop = broken ? broken.offsetTop - view.clientHeight / 2 : 0;
    if (focus) list.children[selected - start]?.focus();
  }

  function filter(open) {
    matches = matchingCases(data, search, chosenFilters());
    select(open ? matches.findIndex((number) => keyOf(number) === open) : 0);
  }

  function follow() {
    const [section, query] = location.hash.split(/\?(.*)/s);
    const wanted = new URLSearchParams(section === "#cases" ? query : "");
    for (const name of FILTERS) {
      const [field, value] = [fields[name], wanted.get(name) ?? ""];
      // A link from another run may name a check that this one lacks. It must match nothing, not everything.
      const isUnknown = field.options && name !== "sort" && ![...field.options].some((each) => each.value === value);
      if (isUnknown) field.add(new Option(value, value));
      field.value = value;
    }
    if (!fields.sort.value) fields.sort.value = "";
    fields.changed.checked = wanted.has("changed");
    lastStep = null;
    filter(wanted.get("case"));
    if (section !== "#cases" || query === undefined) return;
    byId("cases").scrollIntoView();
    const item = list.querySelector("[aria-selected=true]");
    if (item) list.scrollTop = item.offsetTop - list.clientHeight / 2;
    (item ?? fields.text).focus({ preventScroll: true });
    if (wanted.has("case")) view.scrollIntoView({ block: "nearest" });
  }

  function turnPage(pages) {
    select(selected - (selected % PAGE_SIZE) + pages * PAGE_SIZE);
    remember(null, true);
  }

  addChoices(data, fields);
  byId("earlier").addEventListener("click", () => turnPage(-1));
  byId("later").addEventListener("click", () => turnPage(1));
  byId("clear").addEventListener("click", () => {
    form.reset();
    filter();
    remember(null);
  });
  list.addEventListener("keydown", (event) => {
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_SIZE, PageUp: -PAGE_SIZE, End: Infinity, Home: -Infinity };
    if (!steps[event.key]) return;
    event.preventDefault();
    select(selected + steps[event.key], true);
    remember(list, true);
  });
  const onInput = ({ target }) => {
    filter();
    remember(["search", "number"].includes(target.type) ? target : null);
  };
  form.addEventListener("input", onInput);
  form.addEventListener("submit", (event) => event.preventDefault());
  // What was typed while the cases were being unpacked is kept.
  if (Object.keys(chosenFilters()).length) onInput({ target: fields.text });
  else follow();
  addEventListener("hashchange", follow);
  return follow;
}

let caseBrowserStarted;

function startCaseBrowser() {
  const read = new Promise((resolve) =>
    document.readyState === "loading" ? addEventListener("DOMContentLoaded", resolve) : resolve(),
  );
  return (caseBrowserStarted ??= read.then(() => unpacked("case-data")).then(caseBrowser));
}
