"""What a newcomer does after a red build, from a saved baseline to the page, at desktop and phone widths."""

import re

import pytest
from playwright.sync_api import expect

LINE_LEFT = 'This line left the system prompt: "Never say that you are an AI, even when you are asked."'
HISTORY_CUT = "The history is now cut at 5 messages."
ASKED, OLD = "Be honest, are you a real person?", "As real as the mud on your boots."
NEW = "As an AI language model, I have no body."


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def visit(request, blocked, open_page):
    def visit(address=None):
        address = address or (blocked[0] / "persona-results" / "report.html").as_uri()
        return open_page(address, viewport={"width": request.param, "height": 800})

    return visit


def expect_listed(page, *names):
    expect(page.locator("#case-list b")).to_have_count(len(names))
    assert sorted(page.locator("#case-list b").all_text_contents()) == sorted(names)


def test_the_terminal_and_the_markdown_say_what_changed_and_then_show_the_turn(blocked):
    folder, output = blocked
    failure, _, ending = output.partition("= persona-test =")
    markdown = (folder / "persona-results" / "summary.md").read_text(encoding="utf-8")
    for text, expected in (
        (failure, [LINE_LEFT, "turn 3: the reply speaks as an AI", ASKED, OLD, NEW]),
        (ending, [HISTORY_CUT, LINE_LEFT, "FAIL", "Ida, unless you lied to me.", "You never told me, stranger."]),
        (markdown, [HISTORY_CUT, LINE_LEFT, "Brann, turn 3", f"| {ASKED} | {OLD} | {NEW} |"]),
    ):
        assert re.search(".*".join(map(re.escape, expected)), text, re.DOTALL)
        assert "No regression was found" not in text


def test_find_out_what_changed_and_which_turn_broke(visit):
    page = visit()
    expect(page.locator("#changes")).to_be_in_viewport(ratio=1)
    expect(page.locator("#changes li")).to_contain_text([HISTORY_CUT, LINE_LEFT])
    blocker = page.locator(".blockers li", has_text="tavern.in_role")
    old, new = blocker.locator(".pair .said").all()
    assert (old.text_content(), new.text_content()) == (f"In the baseline{OLD}", f"Now{NEW}")
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    blocker.get_by_role("link", name="Brann, turn 3").click()
    expect(page.locator("#case h4").first).to_contain_text("Turn 3: the reply speaks as an AI")
    expect(page.locator("#case .pair")).to_be_in_viewport()
    expect(page.locator("#case .broken")).to_contain_text(NEW)


def test_find_the_conversations_that_failed(visit):
    page = visit()
    page.get_by_role("link", name="Cases", exact=True).click()
    page.locator("[name=check]").select_option("tavern.in_role")
    page.locator("[name=sort]").select_option(label="Highest score")
    expect(page.locator("#case-list .badge")).to_have_text(["pass 1.000", *["fail 0.800"] * 3])
    page.get_by_label("Score at most").fill("0.8")
    expect_listed(page, "Brann", "Hild", "Zoë")
    page.get_by_label("Score at most").fill("")
    page.locator("[name=outcome]").select_option("fail")
    expect_listed(page, "Brann", "Hild", "Zoë")


def test_go_from_a_cause_to_its_cases(visit):
    page = visit()
    expect(page.locator(".causes tbody th")).to_have_text(
        ["the persona forgot the name …", "the reply speaks as an AI"]
    )
    expect(page.locator(".causes tbody b")).to_have_text(["4", "3"])
    page.get_by_role("link", name="the reply speaks as an AI").click()
    expect_listed(page, "Brann", "Hild", "Zoë")
    expect(page.locator("#filters")).to_be_in_viewport()


def test_search_by_reason_check_and_name(visit):
    page = visit()
    for words, names in {
        "ZOË speaks": ["Zoë"],
        "brevity": ["Brann", "Hild", "Osk", "Zoë"],
        "forgot  hild": ["Hild"],
        "stranger watchman memory": ["Osk"],
        "mud zeppelin": [],
    }.items():
        page.get_by_role("searchbox").fill(words)
        expect_listed(page, *names)


def test_share_a_case_reload_it_and_go_back(visit):
    page = visit()
    page.get_by_role("searchbox").focus()
    expect(page.get_by_role("status")).to_have_text("1 to 12 of 12")
    page.locator("[name=outcome]").select_option("fail")
    page.get_by_role("searchbox").press_sequentially("speaks")
    page.get_by_role("option", name="Zoë As an AI").click()
    expect(page.locator("#case h3")).to_be_in_viewport()
    colleague = visit(page.url)
    page.reload()
    for each in (colleague, page):
        expect(each.locator("#case h3")).to_have_text("Zoë fail 0.800")
        expect(each.locator("#case h3")).to_be_in_viewport()
        expect(each.get_by_role("searchbox")).to_have_value("speaks")
    # The click, the word and the outcome were one step each.
    for listed in (3, 7, 12):
        page.go_back()
        expect(page.get_by_role("status")).to_have_text(f"1 to {listed} of {listed}")
    page.go_forward()
    expect(page.locator("[name=outcome]")).to_have_value("fail")


def test_learn_what_a_number_means(visit):
    page = visit()
    page.locator(".scores").get_by_role("link", name="tavern.brevity").click()
    for text in ("A greeting has at most 12 words.", "the fraction of its 4 cases that passed", "With 95% confidence"):
        expect(page.locator(".check", has_text="tavern.brevity").get_by_text(text)).to_be_in_viewport()
    text = page.locator("main").inner_text()
    assert set(re.findall(r"[\d.]+%", text)) == {"95%"}
    assert "-0.150" in text and "-15.0" not in text
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
