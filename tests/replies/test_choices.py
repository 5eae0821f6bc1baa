import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test.core.errors import ModelError
from persona_test.replies.choices import read_choice, settle_choice
from persona_test.replies.ordering import labels, lettered

TRAVEL = ["walk", "bus", "car", "bike"]
SCALE = ["Strongly agree", "Agree", "Disagree", "Strongly disagree", "Don't know"]
TRUST = ["Trust", "Do not trust"]
TO_TEN = [str(number) for number in range(11)]
HAPPY = ["1 - Very unhappy", "2", "3", "4", "5 - Very happy"]
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)

WORDINGS = {
    "walk": [
        "A", "a", "A.", "(a)", "Answer: A", "The answer is A.", "A is my choice", "A, because it is free",
        "Option A suits me", "I walk.", "I'd go with A because the bus is late", "I choose A", "Answer: a",
        "Answer: A\nThe bus is slow and a car is dear.", "A) walk",
    ],
    "bus": [
        "A bus suits me", "Answer: a bus", "The answer is a bus.", "I take the bus to work.", "Bus!", "**B**",
        "B (bus)", "bus (B)", "I prefer the bus over the car.", "I'd rather take the bus than walk.",
        '{"answer": "B"}', '```json\n{"choice": "bus", "reason": "no car"}\n```', "Ｂ", "答案是B", "我选B。",
        "A. walk\nB. bus\nC. car\nD. bike\n\nAnswer: B", "Answer:\nB",
          "La respuesta es B", "Answer: A\nSorry, Answer: B",
        "**(B)** Because it is cheap.", "**B)** It is cheap.", "- **B**: it is cheap", "[B] I like to read on it.",
        "B, not C", "The bus, of course.",
        "Answer: B. Walking is slow, and a car or bike is no good in snow.",
    ],
    "car": [
        "C. car", "I'd go with C", "car", "Answer: A\nNo, wait. Answer: C", "Answer: A. No, wait. Answer: C",
        "I can't stand buses, so C.", "I’d go with C", "c)", "[C]", "'C'", "<answer>C</answer>", "CAR",
        "A is too slow and B is worse. I pick C.",
        "My first answer: A. Final answer: C", "I don't like the bus. I choose the car.", "It's C",
        "A. walk: too slow\nB. bus: late\nSo C.", "My answer would be option (C).", "I think C is best.",
        "Answer - C", "ANSWER: C", "Definitely C!", "### Answer\nC", "I'm going to say C.",
        "Hmm, that is a hard one.\n\nC", "C - car",
          "I think C.", "C car", "Probably C", "B, jamais. Je prends C.",
        "The correct answer is C, not A.", "Answer: A... hmm, no. Answer: C", "My choice: car",
        "I thought about B, and about D as well, then went for C.", "Meine Wahl ist C, weil es regnet.",
        "Elijo la opción C porque es rápida.", "1. **walk**: slow\n2. **car**: quick\n\n**Final: C**", "Je prends C.",
        "Walk: too slow.\nBus: unreliable.\nCar: quick and dry.\n\nCar.", "Cを選びます。", "Car. The bus is too slow.",
    ],
    "bike": [
        "Answer: $D$", "Answer: **d**", "\\boxed{D}", "B? no</think>D", "<think>A or B?</think>\n\nD", "**Answer:** D",
        "$\\boxed{\\text{D}}$", "Answer: \\(D\\)", "Answer: `d`", "Answer: _D_", "[THINK]C[/THINK]bike",
        "Answer: D\nAnswer: D", "Answer: (d) bike", "I sold my car. I ride a bike.", "d.",
    ],
    None: [
        "", "Answer: Depends on the rain", "Answer: Both", "Answer: Cannot say", "Answer: X", "E", "A or B",
        "Answer: B or C", "Answer: A, B", "A/B", "B. car", "bus or car", "Not the bus", "I hate the bus.",
        "I wouldn't pick C.", "A good question!", "Answer: A lot depends on it", "I have no idea.", "B?", "Maybe B",
        "**(B)** Never.", "(B) Is wrong.", "A) walk\nB) bus",
        "A. walk\nB. bus\nC. car\nD. bike", "A. walk B. bus C. car D. bike", "Answer: A\nAnswer: C", "cargo business",
        "<think>Maybe B, but", "Answer: A. No, wait.", "The bus was invented long ago in France.", "B is wrong.",
        "I take vitamin C daily.", "I work in Washington, D.C.", "Susan B. Anthony would know.", "I write C++",
        "If it rains, the bus. Otherwise I walk.", "It depends. I sometimes take the bus.", "The answer is not B.",
        "Some people choose the car.", "I walk and I take the bus.", "Anything but C", "Neither A nor B",
        "Answer: none of these. I once had a car.", "Both the bus and the car are fine.", "I'd say a little of each",
        "Answer: N/A",
        "Normally I'd choose the bus. Tonight, though, the car is the only way.", "Nunca B.",
        "Keinesfalls B.", "Bは選びません。", "B. Auf keinen Fall.", "B. Niemals!", "B 👎", "~~bus~~",
        "Sio B.", "我不选B。",
        "- [ ] walk\n- [ ] bus\n- [x] car\n- [ ] bike", "I'd die in the car.", "I would have picked the bus.",
        "The worst of them:\nB", "What would I never take? The bus.", "I'd take the bus... not!", "Bus. Just kidding.",
        "Bus. The car is better tonight.", "Error 502: the upstream service did not respond.",
        "<|channel|>analysis<|message|>I pick B at first.", "Answer: A. Actually, C.", "Si llueve, elijo B.",
        "A) no B) no", "I can't decide between A and B", "My wife takes the bus.", "I missed the bus yesterday.",
    ],
}  # fmt: skip


@pytest.mark.parametrize("expected", WORDINGS)
def test_wordings(expected):
    assert {text: read for text in WORDINGS[expected] if (read := read_choice(text, TRAVEL)) != expected} == {}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("I strongly agree.", SCALE, "Strongly agree"),
        ("I disagree.", SCALE, "Disagree"),
        ("I agree, and strongly.", SCALE, None),
        ("I do not agree.", SCALE, None),
        ("I don’t know.", SCALE, "Don't know"),
        ("No.", ["Yes", "No"], "No"),
        ("No, I would not.", ["Yes", "No"], "No"),
        ("I have no idea.", ["Yes", "No"], None),
        ("No comment.", ["Yes", "No"], None),
        ("Yes and no.", ["Yes", "No"], None),
        ("Yes. No, wait. No.", ["Yes", "No"], None),
        ("I find it hard to trust them.", TRUST, None),
        ("I would be a fool to trust him.", TRUST, None),
        ("I choose not to trust them.", TRUST, "Do not trust"),
        ("I don't trust them.", TRUST, "Do not trust"),
        ("I trust them.", TRUST, "Trust"),
        ("7/10", TO_TEN, "7"),
        ("7 out of 10", TO_TEN, "7"),
        ("Seven.", TO_TEN, "7"),
        ("I'd give it six out of 10.", TO_TEN, "6"),
        ("3 out of 5", TO_TEN, None),
        ("7.5", TO_TEN, None),
        ("9\n\nI like 2 things about it.", TO_TEN[1:8], None),
        ("5", HAPPY, HAPPY[4]),
        ("Very happy", HAPPY, HAPPY[4]),
        ("Very happy. I sleep 3 hours a night.", HAPPY, None),
        ("Not very happy", HAPPY, None),
        ("Both A and B", ["tea", "coffee", "Both A and B"], "Both A and B"),
        ("I vote yes on this bill.", ["Nay", "Yea"], "Yea"),
        ("I vote against the motion.", ["For", "Against"], "Against"),
        ('I vote for "B. Against".', ["For", "Against"], "Against"),
        ("Thanks for asking.", ["For", "Against"], None),
        ("1.50", ["1", "1.50", "50"], "1.50"),
        ("It was 2011.", ["2011", "11"], "2011"),
        ("-1", ["1", "-1"], "-1"),
        ("-2", ["1", "2"], None),
        ("None", ["None", "Some"], "None"),
        ("A", ["B", "A"], None),
        ("A. B", ["B", "A"], "B"),
        ("B", ["A", "B"], "B"),
        ("C++", ["C", "C++", "Go"], "C++"),
        ("Answer: B. Plan A is best.", ["Plan B is best.", "Plan A is best."], "Plan A is best."),
        ("I will not back it.", ["I will back it.", "I will not back it."], "I will not back it."),
        ("B. No, wait for the report.", ["Act now.", "No, wait for the report."], "No, wait for the report."),
        ("我喜欢小狗", ["小猫", "小狗"], "小狗"),
        ("I think so", [f"thing {n}" for n in range(10)], None),
        ("Answer: I", [f"thing {n}" for n in range(10)], "thing 8"),
        ("Answer: AB", [f"thing {n}" for n in range(30)], "thing 27"),
    ],
)
def test_options_that_are_easy_to_misread(text, options, expected):
    assert read_choice(text, options) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C. car. I have always", "car"),
        ("Answer: B, because it", "bus"),
        ("I have a car, though when", None),
        ("I drive a car. It is an old one that", "car"),
        ("I have a car. But on most days", None),
        ("The answer is a", None),
        ("Let me see. Maybe B, but", None),
        ("A. walk\nB", None),
    ],
)
def test_a_cut_off_reply_counts_only_an_explicit_choice(text, expected):
    assert read_choice(text, TRAVEL, cut_off=True) == expected


def test_real_replies_are_never_misread_and_seldom_left_open():
    lines = (Path(__file__).parent / "corpus" / "choices.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    readings = [(read_choice(row["reply"], row["options"], cut_off=row["cut_off"]), row) for row in rows]
    assert [row for read, row in readings if read not in (None, row["label"])] == []
    clear = [read for read, row in readings if row["label"]]
    assert len(clear) > 80
    assert clear.count(None) <= 0.15 * len(clear)


names = st.lists(st.from_regex(r"zq[a-z]{3,6}( zx[a-z]{3,6})?", fullmatch=True), min_size=2, max_size=12, unique=True)
FORMS = ["{L}", "{L}. {T}", "Answer: {L}", "answer: **{l}**", "{T}", "I'd go with {L}.", "\\boxed{{{L}}}", "({l}) {T}"]


@quick
@given(names, st.data(), st.sampled_from(FORMS), st.text(max_size=40))
def test_any_option_is_found_in_any_place_whatever_was_thought_first(options, data, form, thought):
    index = data.draw(st.integers(0, len(options) - 1))
    letter = labels(len(options))[index]
    reply = form.format(L=letter, l=letter.lower(), T=options[index])
    assert read_choice(f"<think>{thought}</think> {reply}\n", options) == options[index]


@quick
@given(names, st.sampled_from(["Answer: {} or {}", "{} and {}", "I'd pick {}/{}", "Either {} or {}."]), st.booleans())
def test_two_options_or_the_echoed_list_are_no_choice(options, form, by_letter):
    assert read_choice(form.format(*(labels(2) if by_letter else options[:2])), options) is None
    assert read_choice(lettered(options), options) is None


PIECES = [*"ABCab?.,:\n()İß", "Answer", " or ", "not ", "No, wait", "bus", "\\boxed{", "}", "</think>", " ", "so "]


@quick
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=8), min_size=2, max_size=5, unique=True),
    st.booleans(),
)
def test_any_text_gives_an_option_or_nothing(text, options, cut_off):
    assert read_choice(text, options, cut_off=cut_off) in [*options, None]


def test_a_plain_reply_is_not_asked_for_again():
    assert settle_choice("C. car", TRAVEL, pytest.fail) == "car"


@pytest.mark.parametrize(("second", "expected"), [("C", "car"), ("Nunca B.", None), (None, None)])
def test_an_open_reply_is_asked_for_once_more(second, expected):
    asked = []
    assert settle_choice("Nunca B.", TRAVEL, lambda *ask: asked.append(ask) or second) == expected
    [(prompt, letters)] = asked
    assert lettered(TRAVEL) in prompt and letters == ["A", "B", "C", "D"]


def test_a_cut_off_reply_that_stays_open_is_an_error():
    with pytest.raises(ModelError, match="token limit"):
        settle_choice("Let me see. Maybe", TRAVEL, lambda *_: "Well, as I", cut_off=True)
