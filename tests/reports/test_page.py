"""report.html in a real browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.sample_record import case, check, every_chart, reference, release, summary, write_record

JUDGED = {"by": "judge", "messages": [{"role": "user", "content": "Rate it."}], "reply": "Curt and cold."}
CASES = [
    case(
        "shop.decision",
        "bus",
        "ann",
        "fail",
        before=1.0,
        before_reply="The bus.",
        message="assert 'car' == 'bus'",
        notes={"choice": "car"},
    ),
    case("shop.decision", "fish", "ann", before=1.0, notes={"memories": ["The fish is cheap after six."]}),
    case("shop.decision", "bus", "bo", before=0.0, asked="Bus or zeppelin?"),
    case("shop.decision", "it's [1]", "bo", "error", message="The reply was cut off."),
    case("voice.warmth", "hello", "bo", score=0.0),
]
CASES[-1]["transcript"].append(JUDGED)
CASES[-1]["notes"] = {
    "ratings": [{"rubric": "warmth", "text": "Because.", "value": 0, "reason": "One word."}],
    "rubrics": {"warmth": {"low": 0, "high": 10}},
}
RELEASE = release(personas=[["ann", -0.5]])
SUMMARY = summary(
    check("voice.warmth", "reported", CASES, definition={"graded": True}),
    check("shop.decision", "fail", CASES, reasons=["It dropped."], at_least=0.8, release=RELEASE),
)


def listed(page):
    return sorted(text.rpartition(" · ")[2] for text in page.locator("#case-list small").all_inner_texts())


def draw_everything(page):
    page.locator("#cases").scroll_into_view_if_needed()
    expect(page.locator("#case h3")).to_be_attached()
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")


def test_the_verdict_and_scores_come_first_even_without_javascript(open_report):
    page = open_report(SUMMARY, CASES, java_script_enabled=False)
    expect(page.get_by_role("heading", level=1)).to_have_text("Do not ship")
    expect(page.locator(".blockers")).to_contain_text("fail shop.decision It dropped.")
    old, new = page.locator(".blockers .pair .said").all()
    assert (old.text_content(), new.text_content()) == ("In the baselineThe bus.", "NowBecause.")
    assert old.bounding_box()["y"] == new.bounding_box()["y"] < page.viewport_size["height"] / 2
    row = page.locator(".scores tr", has_text="shop.decision")
    expect(row).to_contain_text("at least 0.8")
    strip = row.locator(".strip").bounding_box()
    for mark, share in {"score": 0.75, "threshold": 0.8, "before": 0.9}.items():
        box = row.locator(f".mark.{mark}").bounding_box()
        assert (box["x"] + box["width"] / 2 - strip["x"]) / strip["width"] == pytest.approx(share, abs=0.01)


def test_the_filters_and_what_a_case_shows(open_report):
    page = open_report(SUMMARY, CASES)
    draw_everything(page)
    shown = page.locator("#case")
    page.get_by_label("Changed since the baseline").check()
    assert listed(page) == ["bus", "bus"]
    page.locator("[name=persona]").select_option(label="Ann")
    assert listed(page) == ["bus"]
    for text in ("You are ann.", "Because.", "assert 'car' == 'bus'", "in the baseline1.000", "--persona-case ann/bus"):
        expect(shown).to_contain_text(text)

    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("status")).to_have_text("1 to 5 of 5")
    page.locator("[name=outcome]").select_option("error")
    expect(shown).to_contain_text("""--persona-case 'bo/it'"'"'s [[]1]'""")
    page.locator("[name=outcome]").select_option("")
    page.locator("[name=check]").select_option(label="voice.warmth")
    shown.get_by_text("The judge").click()
    expect(shown.locator(".reply").last).to_contain_text("Curt and cold.")
    expect(shown.locator(".rating")).to_have_text("warmth: 0 on 0 to 10One word.")
    # A graded case that scored nothing must not look like a pass.
    expect(shown.locator(".badge")).to_have_text("fail 0.000")

    page.locator("[name=check]").select_option("")
    for text, found in {"ZEPPELIN": ["bus"], "after six": ["fish"], "nowhere": []}.items():
        page.get_by_role("searchbox").fill(text)
        assert listed(page) == found


def test_a_heat_map_cell_leads_to_its_cases(open_report):
    page = open_report(SUMMARY, CASES)
    draw_everything(page)
    cells = page.locator("[data-heat-map] .grid .cell")
    assert cells.all_inner_texts() == ["0.00", "1.00", "0.50"]
    cells.last.click()
    expect(page.locator("[name=persona]")).to_have_value("ann")
    assert listed(page) == ["bus", "fish"]


def test_from_the_verdict_to_a_reply_by_keyboard(open_report):
    many = [case("shop.decision", f"q{number}", "ann", "fail", reply=f"Reply {number}.") for number in range(60)]
    page = open_report(summary(check("shop.decision", "fail", many)), many)

    def tab_to(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {text!r}")

    tab_to("shop.decision")
    tab_to("60 fail")
    # The focus moves only once the cases are unpacked.
    expect(page.locator("#case-list [aria-selected=true]")).to_be_focused()
    for key, reply in [("ArrowDown", 1), ("PageDown", 51), ("End", 59), ("ArrowUp", 58), ("Home", 0)]:
        page.keyboard.press(key)
        expect(page.locator("#case .reply")).to_contain_text(f"Reply {reply}.")
    page.keyboard.press("Tab")
    expect(page.locator("#case")).to_be_focused()


def test_every_chart_is_drawn_and_all_text_stays_text(open_report):
    text = '</script><!--<b id="odd">Zoë 李 🙂</b> &amp; <a href="#odd">%{x}</a>'
    cases = [case(text, text, text, "fail", asked=text, reply=text + "\ud83d", message=text, notes={text: [text]})]
    figure = {"name": text, "value": 1, "human": 0.5, "remark": text, "headline": True}
    figure |= dict.fromkeys(["low", "high", "shuffled"])
    entry = check(text, "fail", cases, reasons=[text], remarks=[text], rerun=text, figures=[figure])
    entry |= {"exhibits": every_chart(text), "baselines": [reference(text, 0.5)]}
    page = open_report(summary(entry, models=[text], problems=[text], warnings=[text]), cases)
    draw_everything(page)
    expect(page.locator(".plot")).to_have_count(7)
    expect(page.locator("figure table")).to_have_count(8)
    expect(page.locator("#odd, svg a, [href='#odd'], figure .note")).to_have_count(0)
    for place in (".blockers", "#case .reply", ".turn p", "figure.table tbody th", "figure.bars .legend"):
        expect(page.locator(place).first).to_contain_text(text)
    # "007" and "7" are two labels, and a missing number is no bar.
    expect(page.locator("figure.bars .bar")).to_have_count(6)
    expect(page.locator("figure.timeline .bar")).to_have_count(3)
    expect(page.locator("figure.intervals .reach")).to_have_count(1)
    lines = page.locator("figure.lines path").all()
    assert [line.get_attribute("class") for line in lines] == ["", "dashed", ""]
    assert lines[0].get_attribute("style") == lines[1].get_attribute("style") != lines[2].get_attribute("style")


def test_a_conversation_reads_as_a_chat_with_its_broken_turn_marked(open_report):
    said = ["Born where?", "In Lund.", "Nice day.", "It is.", "Born where?", "In Oslo."]
    chat = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    broken = {"turn": 3, "why": "contradicts turn 1", "earlier": 1, "earlier_text": "In Lund."}
    chat[2]["name"] = "Brann"
    broken |= {"asked": "Born where?", "text": "In Oslo."}
    cases = [case(outcome="fail", chats=[{"messages": chat, "broken": [broken]}])]
    page = open_report(summary(check(cases=cases)), cases)
    draw_everything(page)
    expect(page.locator("#case .broken")).to_have_text("assistantIn Oslo.Turn 3: contradicts turn 1. Earlier: In Lund.")
    expect(page.locator("#case .asked").nth(1)).to_have_text("BrannNice day.")


def test_history_plots_each_check_over_records_and_baselines(open_report, tmp_path):
    earlier = write_record(tmp_path / "v1", summary(check("shop.decision", score=0.9, low=0.8, high=1.0)))
    saved = Path(__file__).parents[1] / "samples" / "v1" / "runs" / "baseline.json"
    page = open_report(SUMMARY, CASES, history=[saved, earlier])
    draw_everything(page)
    rows = page.locator("#history figure", has_text="shop.decision").locator("tbody tr")
    expect(rows.locator("td:nth-child(2)")).to_have_text(["–", "0.900", "0.750"])
    expect(page.locator("#history figure", has_text="cafe.drink").locator(".dot")).to_have_count(1)
    expect(page.locator("#history figcaption").first).to_contain_text(
        "It fell from 0.900 in v1 to 0.750 in this run (-0.150). The first and last intervals overlap"
    )
    assert set(page.locator("#history .ticks").all_text_contents()) == {"00.51"}


def test_a_study_leads_with_its_largest_fault(open_report):
    definition = {"analyses": [{"class": "persona_test.surveys.AgainstPeople", "fields": {}}]}
    table = {"kind": "table", "title": "Findings", "remark": "", "data": {"columns": ["Finding"], "rows": [["Bias"]]}}
    entry = check(definition=definition, remarks=["The largest difference is a bias."], exhibits=[table])
    page = open_report(summary(entry), viewport={"width": 375, "height": 700})
    expect(page.locator("#verdict").get_by_text("The largest difference is a bias.")).to_be_in_viewport()
    assert page.locator("figure").bounding_box()["y"] < page.locator(".check .facts").bounding_box()["y"]


def test_an_odd_chart_and_an_unfinished_check_leave_the_rest_readable(open_report):
    exhibits = [{"kind": kind, "title": "Odd", "data": {}, "remark": ""} for kind in ("bars", "matrix")]
    page = open_report(summary(check("voice.warmth", exhibits=exhibits), complete=False), CASES)
    draw_everything(page)
    expect(page.locator("figure .note")).to_have_count(2)
    page.locator("[name=check]").select_option(label="shop.decision (unfinished)")
    assert len(listed(page)) == 4


def contrast(first, second):
    """WCAG 2's ratio, from colours as getComputedStyle gives them."""

    def luminance(colour):
        parts = [float(part) / (1 if "srgb" in colour else 255) for part in re.findall(r"[\d.]+", colour)[:3]]
        red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    low, high = sorted(map(luminance, (first, second)))
    return (high + 0.05) / (low + 0.05)


TEXT_COLOURS = """() => [...document.querySelectorAll("body *")]
  .filter((node) => node.checkVisibility() && [...node.childNodes].some((c) => c.nodeType === 3 && c.data.trim()))
  .map((node) => {
    let behind = node;
    while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
    const style = getComputedStyle(node);
    return [node.closest("svg") ? style.fill : style.color, getComputedStyle(behind).backgroundColor];
  })"""


def test_both_themes_are_readable_and_the_charts_follow(open_report):
    page = open_report(SUMMARY, CASES, color_scheme="dark", viewport={"width": 400, "height": 800})
    draw_everything(page)
    backgrounds = []
    for button in ("Light theme", "Dark theme"):
        assert min(contrast(*pair) for pair in page.evaluate(TEXT_COLOURS)) >= 4.5
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.get_by_role("button", name=button).click()
    assert contrast(backgrounds[0], "rgb(0, 0, 0)") < 2 < contrast(backgrounds[1], "rgb(0, 0, 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 400


SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("figure *")]
  .filter((node) => node.checkVisibility() && node.textContent.trim())
  .map((node) => parseFloat(getComputedStyle(node).fontSize)))"""


def test_on_a_phone_charts_are_legible_and_wide_tables_keep_their_row_names(open_report):
    data = {"columns": ["group", *(f"measure_{number}" for number in range(12))], "rows": [["over 65", *range(12)]]}
    charts = [{"kind": "table", "title": "Wide", "remark": "", "data": data}, *every_chart()]
    record = summary(check("shop.decision", "fail", CASES, exhibits=charts))
    page = open_report(record, CASES, color_scheme="dark", viewport={"width": 375, "height": 700})
    draw_everything(page)
    expect(page.locator("figure table")).to_have_count(9)
    assert page.evaluate(SMALLEST_TEXT) >= 11
    assert min(contrast(*pair) for pair in page.evaluate(TEXT_COLOURS)) >= 4.5
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_role("columnheader", name="measure_11").scroll_into_view_if_needed()
    expect(page.get_by_role("columnheader", name="measure_0")).not_to_be_in_viewport()
    expect(page.get_by_role("rowheader", name="over 65")).to_be_in_viewport(ratio=1)
