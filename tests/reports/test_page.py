"""report.html in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.sample_record import case, check, every_exhibit, summary

JUDGED = {"by": "judge", "messages": [{"role": "user", "content": "Rate it."}], "reply": "Curt and cold."}
CASES = [
    case("shop.decision", "bus", "ann", "fail", before=1.0, message="assert 'car' == 'bus'", notes={"choice": "car"}),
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
RELEASE = {"before": 0.9, "change": -0.2, "low": -0.3, "high": -0.1, "paired": 3, "personas": [["ann", -0.5]]}
SUMMARY = summary(
    check("voice.warmth", "reported", CASES),
    check("shop.decision", "fail", CASES, reasons=["It dropped."], at_least=0.8, release=RELEASE),
)


def listed(page):
    return sorted(text.rpartition(" · ")[2] for text in page.locator("#case-list small").all_inner_texts())


def draw_everything(page):
    for plot in page.locator(".plot").all():
        plot.scroll_into_view_if_needed()
        expect(plot.locator(".main-svg").first).to_be_attached()
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")


def test_the_verdict_and_scores_come_first_even_without_javascript(open_report):
    page = open_report(SUMMARY, CASES, java_script_enabled=False)
    expect(page.get_by_role("heading", level=1)).to_have_text("Do not ship")
    expect(page.locator(".blockers")).to_have_text("failshop.decision It dropped.", use_inner_text=False)
    row = page.locator(".scores tr", has_text="shop.decision")
    expect(row).to_contain_text("at least 80.0%")
    expect(row).to_be_in_viewport()
    strip = row.locator(".strip").bounding_box()
    for mark, share in {"score": 0.75, "floor": 0.8, "before": 0.9}.items():
        box = row.locator(f".mark.{mark}").bounding_box()
        assert (box["x"] + box["width"] / 2 - strip["x"]) / strip["width"] == pytest.approx(share, abs=0.01)


def test_the_filters_and_what_a_case_shows(open_report):
    page = open_report(SUMMARY, CASES)
    shown = page.locator("#case")
    page.get_by_label("Changed since the baseline").check()
    assert listed(page) == ["bus", "bus"]
    page.locator("[name=persona]").select_option(label="Ann")
    assert listed(page) == ["bus"]
    for text in ("You are ann.", "Because.", "assert 'car' == 'bus'", "in the baseline100%", "--persona-case ann/bus"):
        expect(shown).to_contain_text(text)

    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("status")).to_have_text("1 to 5 of 5")
    page.locator("[name=outcome]").select_option("error")
    expect(shown).to_contain_text("""--persona-case 'bo/it'"'"'s [[]1]'""")
    page.locator("[name=outcome]").select_option("")
    page.locator("[name=check]").select_option(label="voice.warmth")
    expect(shown.locator(".reply").last).to_contain_text("Curt and cold.")
    expect(shown.locator(".reply").first).to_have_text("warmth: 0 on 0 to 10One word.")
    # A graded case that scored nothing must not look like a pass.
    expect(shown.locator(".badge")).to_have_text("0%")

    page.locator("[name=check]").select_option("")
    for text, found in {"ZEPPELIN": ["bus"], "after six": ["fish"], "nowhere": []}.items():
        page.get_by_role("searchbox").fill(text)
        assert listed(page) == found


def test_a_heat_map_cell_leads_to_its_cases(open_report):
    page = open_report(SUMMARY, CASES)
    draw_everything(page)
    assert page.evaluate("document.querySelector('.plot').data[0].z") == [[0, None], [1, 0.5]]
    area = page.locator(".plot .nsewdrag")
    box = area.bounding_box()
    area.click(position={"x": box["width"] * 0.75, "y": box["height"] * 0.75}, force=True)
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
    for key, reply in [("ArrowDown", 1), ("PageDown", 51), ("End", 59), ("ArrowUp", 58), ("Home", 0)]:
        page.keyboard.press(key)
        expect(page.locator("#case .reply")).to_contain_text(f"Reply {reply}.")
    page.keyboard.press("Tab")
    expect(page.locator("#case")).to_be_focused()


def test_every_exhibit_is_drawn_and_all_text_stays_text(open_report):
    text = '</script><!--<b id="odd">Zoë 李 🙂</b> &amp; <a href="#odd">%{x}</a>'
    cases = [case(text, text, text, "fail", asked=text, reply=text + "\ud83d", message=text, notes={text: [text]})]
    figure = {"name": text, "value": 1, "human": 0.5, "remark": text}
    entry = check(text, "fail", cases, reasons=[text], remarks=[text], rerun=text, figures=[figure])
    entry |= {"exhibits": every_exhibit(text), "baselines": [{"name": text, "score": 0.5}]}
    page = open_report(summary(entry, models=[text], problems=[text], warnings=[text]), cases)
    draw_everything(page)
    expect(page.locator(".plot")).to_have_count(6)
    expect(page.locator("figure table")).to_have_count(7)
    expect(page.locator("#odd, svg a, [href='#odd'], figure .remark")).to_have_count(0)
    for place in (".blockers", "#case .reply", ".turn p", "figure.table td", "figure.bars .legendtext"):
        expect(page.locator(place).first).to_contain_text(text)
    # "007" and "7" are two labels, and a missing number is no bar.
    expect(page.locator("figure.bars .barlayer .point")).to_have_count(6)
    expect(page.locator("figure.timeline .barlayer .point")).to_have_count(3)
    lines = page.evaluate("document.querySelector('figure.lines .plot').data.map((trace) => trace.line)")
    assert [line["dash"] for line in lines] == ["solid", "dash", "solid"]
    assert lines[0]["color"] == lines[1]["color"] != lines[2]["color"]


def test_an_odd_exhibit_and_an_unfinished_check_leave_the_rest_readable(open_report):
    exhibits = [{"kind": "bars", "title": "Odd", "data": {}}, {"kind": "hologram", "title": "New", "data": {}}]
    page = open_report(summary(check("voice.warmth", exhibits=exhibits), complete=False), CASES)
    expect(page.locator("figure .remark")).to_have_count(2)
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
  .filter((node) => !node.closest(".heatmaplayer, #js-plotly-tester"))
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
        ink = page.evaluate("getComputedStyle(document.body).color")
        expect(page.locator(".plot .ytick text").first).to_have_css("fill", ink)
        assert min(contrast(*pair) for pair in page.evaluate(TEXT_COLOURS)) >= 4.5
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.get_by_role("button", name=button).click()
    assert contrast(backgrounds[0], "rgb(0, 0, 0)") < 2 < contrast(backgrounds[1], "rgb(0, 0, 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
