// Shows one case. `_packing.py` describes the data.

const OUTCOMES = ["pass", "fail", "no_answer", "error", "skipped"];
const [CHECK, PERSONA, ID, REPEAT, OUTCOME, SCORE, BEFORE, CAUSE] = [0, 1, 2, 3, 4, 5, 6, 7];

const changeOf = (row) => (row[BEFORE] === null || row[SCORE] === null ? 0 : row[SCORE] - row[BEFORE]);
const hasChanged = (row) => row[BEFORE] !== null && row[SCORE] !== row[BEFORE];
const said = (who, text, kind = "") => element("div", { class: `said ${kind}` }, element("small", {}, who), text);
const forShell = (word) => (/^[\w.\/:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

// A graded case shows its score, in red if it failed.
function outcomeBadge(data, row) {
  const outcome = OUTCOMES[row[OUTCOME]];
  const isGraded = (data.graded[row[CHECK]] || row[SCORE] % 1 !== 0) && ["pass", "fail"].includes(outcome);
  return isGraded ? badge(outcome, `${outcome} ${decimal(row[SCORE])}`) : badge(outcome);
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
  const line = ([role, who, text, note, before, broken]) => {
    const kind = `${{ assistant: "reply", user: "asked" }[texts[role]] ?? "aside"} ${broken ? "broken" : ""}`;
    // A profile can be pages long, and would push the conversation out of sight.
    const long = texts[role] === "system" && texts[text].length > 300;
    const view = said(texts[who], long ? folded(`${texts[text].slice(0, 90)}…`, () => texts[text]) : texts[text], kind);
    if (texts[note]) view.append(element("small", { class: "why" }, texts[note]));
    if (texts[before]) view.append(element("small", { class: "before" }, `In the baseline: ${texts[before]}`));
    return view;
  };
  const build = () => element("div", { class: "chat" }, lines.map(line));
  return open ? element("details", { open: "" }, element("summary", {}, title), build()) : folded(title, build);
}

function caseView(data, number) {
  const row = data.rows[number];
  const fact = (name, value) =>
    element("div", {}, element("dt", {}, name.replaceAll("_", " ")), element("dd", {}, value));
  const { message, turn, why, asked, reply, before, notes = {}, chats = [] } = data.details[number] ?? {};
  const { texts } = data;
  const simple = Object.entries(notes).filter(([, value]) => value === null || typeof value !== "object");
  const rated =
    Array.isArray(notes.ratings) && notes.ratings.length > 0 && notes.ratings.every((rating) => rating?.rubric);
  const nested = Object.entries(notes).filter(
    ([name, value]) => value !== null && typeof value === "object" && !(rated && ["ratings", "rubrics"].includes(name)),
  );
  const rerun = byId(`check-${row[CHECK]}`)?.dataset.rerun;
  return [
    element("h3", {}, data.personas[row[PERSONA]][1], " ", outcomeBadge(data, row)),
    element("small", {}, `${data.checks[row[CHECK]]} · ${row[ID]}${row[REPEAT] ? ` · repeat ${row[REPEAT] + 1}` : ""}`),
    element(
      "dl",
      { class: "facts" },
      fact("score", row[SCORE] === null ? "not measured" : decimal(row[SCORE])),
      row[BEFORE] !== null && fact("in the baseline", decimal(row[BEFORE])),
      simple.map(([name, value]) => fact(name, shown(value))),
    ),
    message === undefined &&
      element("p", { class: "note" }, "Its prompts and replies were left out of this file. They are in cases.jsonl."),
    texts[message] && element("pre", {}, texts[message]),
    turn > 0 && (texts[why] || texts[before]) && element("h4", {}, [`Turn ${turn}`, texts[why]].filter(Boolean).join(": ")),
    texts[before] && [
      texts[asked] && said("Asked", texts[asked]),
      element("div", { class: "pair" }, said("In the baseline", texts[before]), said("Now", texts[reply])),
    ],
    chats.map((chat) => chatView(chat, texts)),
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
