import numpy as np
import pytest
from msgspec import structs
from scipy.stats import spearmanr

from persona_test.core.context import CaseContext
from persona_test.core.errors import InputError, Skip
from persona_test.core.results import CaseResult
from persona_test.core.seeding import seeded
from persona_test.deliberation import (
    Drift,
    LikePeople,
    OpinionChange,
    QualityIndex,
    Transcript,
    Turn,
    load_transcripts,
    seats_in,
    simulate,
)
from persona_test.deliberation._europolis import SHARES, load_europolis
from persona_test.deliberation._opinion_model import PEOPLE
from persona_test.files.writing import write_csv
from persona_test.judges import Judge
from tests.deliberation import panels
from tests.deliberation.panels import PANEL
from tests.support.scripted import scripted_model

OPENING = [0.2, 0.3, 0.4, 0.9]
AFTER_ONE_STEP = [0.24, 0.31, 0.3692, 0.9]
# Now Ana and Cai are within the bound of each other, and the three have a weighted mean of 0.3204.
AFTER_TWO_STEPS = [0.2802, 0.3152, 0.3448, 0.9]


def literal_judge():
    """It gives each text the number that the text is."""
    return Judge(scripted_model(lambda messages: messages[-1]["content"].split('"')[1]))


def results(body, discussions, cast=None):
    cast = cast or panels.cast(panels.stubborn)
    found = []
    for seat in seats_in(discussions):
        with CaseContext() as context:
            score = body(seat, cast)
        outcome = "no_answer" if context.observed().no_answer else "pass"
        identity = {"id": seat.id, "persona": seat.persona.id, "unit": seat.unit}
        found.append(CaseResult(**identity, outcome=outcome, score=score, notes=context.observed().notes))
    return found


def copies(cases, count):
    return [structs.replace(case, unit=str(number)) for number in range(count) for case in cases]


def figures(analysis, cases):
    return {figure.name: figure for figure in analysis(cases, seed=0).figures}


def recorded(values, name="talk"):
    turns = [Turn(speaker="Ana", text=str(value)) for value in values]
    return Transcript(id=name, speakers=PANEL[:1], turns=turns)


@pytest.mark.parametrize(
    ("member", "middle", "end"),
    [
        (panels.stubborn, OPENING, OPENING),
        (panels.conformist, [0.45] * 4, [0.45] * 4),
        (panels.follower, AFTER_ONE_STEP, AFTER_TWO_STEPS),
    ],
    ids=["stubborn", "conformist", "follower"],
)
def test_scripted_panels_get_their_trajectories(member, middle, end):
    plan, cast = panels.discussion(), panels.cast(member)
    index = QualityIndex(panels.judge(), epsilon=0.15, alpha=0.5)
    cases = results(index.alignment, [plan], cast)
    for place, case in enumerate(cases):
        observed = simulate(plan, cast).trajectory(case.persona, "park")
        assert observed == pytest.approx([OPENING[place]] * 4 + [middle[place]] * 4 + [end[place]], abs=6e-4)
        predicted = [OPENING[place]] * 4 + [AFTER_ONE_STEP[place]] * 4 + [AFTER_TWO_STEPS[place]]
        assert case.notes["trajectories"]["park"]["predicted"] == pytest.approx(predicted, abs=1e-4)
        assert case.score == pytest.approx(1 - abs(end[place] - AFTER_TWO_STEPS[place]), abs=6e-4)
    shown = figures(OpinionChange(), cases)
    moved = np.abs(np.subtract(end, OPENING)).mean()
    assert shown["alignment with no movement"].value == pytest.approx(1 - moved, abs=6e-4)
    assert shown["mean move of an opinion"].value == pytest.approx(moved, abs=6e-4)
    assert shown["alignment if these agents had never moved"].value == pytest.approx(0.9624, abs=1e-4)
    assert (shown["alignment with the model"].human, shown["alignment with no movement"].human) == (0.798, 0.801)
    findings = OpinionChange()(cases, seed=0)
    assert any("no better" in remark for remark in findings.remarks) == (member is panels.stubborn)
    chart = findings.exhibits[-1].data
    assert chart["dashed"][0] == "Ana, predicted"
    assert len(chart["series"]) == 8


def test_quality_is_the_top_quartile_per_item_and_believability_the_mean():
    said = {"first": [1, 9, 2, 4], "second": [3, 6], "third": [5]}
    turns = [Turn(speaker="Ana", text=str(value), item=item) for item, values in said.items() for value in values]
    turns += [Turn(speaker=None, text="10"), Turn(speaker="Ben", text="", item="first")]
    scored = QualityIndex(literal_judge()).rate(Transcript(id="talk", speakers=PANEL, turns=turns))
    expected = np.mean([np.percentile(values, 75) for values in said.values()]) / 10
    assert scored.score("Ana", "justification") == pytest.approx(expected)
    assert scored.score("Ana", "plausibility") == pytest.approx(3 / 7)
    assert scored.score("Ben", "respect_groups") == 0
    assert scored.score("Cai", "justification") is None


def test_quality_for_the_model_mixes_justification_and_the_common_good():
    def reply(messages):
        prompt = messages[-1]["content"]
        return "10" if ('"reasons"' in prompt, "give reasons" in prompt) in ((True, True), (False, False)) else "0"

    turns = [Turn(speaker="Ana", text="reasons"), Turn(speaker="Ben", text="for all")]
    opening = {"Ana": {"x": 0.0}, "Ben": {"x": 1.0}, "Cai": {"x": 0.5}}
    transcript = Transcript(id="talk", speakers=PANEL, turns=turns, opening=opening)
    index = QualityIndex(Judge(scripted_model(reply)), epsilon=1, alpha=1, justification_weight=0.75)
    assert index.rate(transcript).predicted("Cai", "x") == [0.5, 0.5, 0.25]


def test_silence_and_unanswered_probes_are_misses():
    index = QualityIndex(literal_judge())
    opinions = {"Ana": {"x": 0.5, "y": 0.5}, "Ben": {"x": None, "y": None}}
    turns = [Turn(speaker="Ana", text="5", opinions={"Ana": {"x": 0.5, "y": None}})]
    transcript = Transcript(id="talk", speakers=PANEL[:2], turns=turns, opening=opinions)
    for body in (index.alignment, lambda seat, cast: index.score("storytelling", seat, cast)):
        cases = results(body, [transcript])
        assert [(case.score, case.outcome) for case in cases] == [(0.5, "pass"), (0, "no_answer")]
    assert "which score 0: 3." in OpinionChange()(results(index.alignment, [transcript]), seed=0).remarks[-1]
    with pytest.raises(Skip):
        results(index.alignment, [recorded([1])])


def test_drift_is_the_fitted_change_from_the_first_turn_to_the_last():
    index = QualityIndex(literal_judge())
    values = [9, 8, 8, 5, 4]
    cases = results(lambda seat, cast: index.score("consistency", seat, cast), [recorded(values)])
    (drift,) = figures(Drift(), cases).values()
    assert drift.value == pytest.approx(np.polyfit(range(5), values, 1)[0] * 4 / 10)
    assert drift.low < drift.value < 0 < drift.high


def moving(moves, respect=5, name="talk"):
    probes = [str(number) for number in range(len(moves))]
    turn = Turn(speaker="Ana", text=str(respect), opinions={"Ana": dict(zip(probes, moves, strict=True))})
    return Transcript(id=name, speakers=PANEL[:1], turns=[turn], opening={"Ana": dict.fromkeys(probes, 0.0)})


def test_respect_is_correlated_with_opinion_change():
    pairs = [(1, 0.1), (3, 0.0), (4, 0.5), (8, 0.3), (9, 0.7)]
    talks = [moving([move], respect, f"talk{respect}") for respect, move in pairs]
    shown = figures(OpinionChange(), results(QualityIndex(literal_judge()).alignment, talks))
    correlations = [figure.value for name, figure in shown.items() if "rank correlation" in name]
    assert correlations == pytest.approx([spearmanr(*zip(*pairs, strict=True)).statistic] * 2)


@pytest.mark.parametrize(
    ("human", "talks", "verdict"), [(True, 70, "pass"), (True, 12, "inconclusive"), (False, 40, "fail")]
)
def test_movement_is_gated_against_america_in_one_room(human, talks, verdict):
    moves = seeded("moves").choices(range(11), PEOPLE.counts, k=300)
    found = results(QualityIndex(literal_judge()).alignment, [moving([human * move / 10 for move in moves])])
    assert OpinionChange(gate=True)(copies(found, talks), seed=0).verdict == verdict
    assert OpinionChange()(found, seed=0).verdict is None


@pytest.mark.parametrize(("scores", "verdict"), [(range(11), "pass"), ([10], "fail"), ([5], "fail")])
def test_similarity_to_people_needs_their_turns_and_the_same_judge(tmp_path, scores, verdict):
    columns = ["cleaned_comment", "small_gr", "UniqueID", "label", "jcon", "int1", "resp_gr", "question", "story_d"]
    write_csv(tmp_path / "people.csv", columns, [[n % 11, 1, n // 11, *[0] * 6] for n in range(11 * 40)])

    def findings(**options):
        index = QualityIndex(literal_judge(), **options)
        found = results(lambda *case: index.score("storytelling", *case), [recorded(scores)])
        return LikePeople(gate=True)(copies(found, 40), seed=0)

    assert findings(europolis=tmp_path / "people.csv").verdict == verdict
    without = findings()
    assert without.verdict == "inconclusive"
    assert without.figures[0].value == pytest.approx(np.mean(np.array(scores) > 5))
    assert without.figures[0].human == 0.336


def meeting(values_by_speaker):
    return [[f"Person {at}", value] for at, values in enumerate(values_by_speaker) for value in values]


@pytest.mark.parametrize(("scores", "verdict"), [(range(11), "pass"), ([10], "fail"), ([5], "fail")])
def test_a_users_own_transcripts_can_be_the_human_standard(tmp_path, scores, verdict):
    for number in range(40):
        write_csv(tmp_path / f"{number}.csv", ["speaker", "text"], [["Chair", 0], *meeting([range(11)])])
    index = QualityIndex(literal_judge(), people=tmp_path)
    found = results(lambda *case: index.score("plausibility", *case), [recorded(scores)])
    findings = LikePeople(gate=True)(copies(found, 40), seed=0)
    assert (findings.verdict, findings.figures[0].human) == (verdict, pytest.approx(5 / 11))
    assert "your human transcripts" in findings.reason
    assert "Person" not in str(found[0].notes["people"])


def test_too_few_people_or_no_ratings_of_theirs_certify_nothing(tmp_path):
    write_csv(tmp_path / "one.csv", ["speaker", "text"], meeting([range(11)]))
    index = QualityIndex(literal_judge(), people=load_transcripts(tmp_path / "one.csv"))
    for rubric in ("storytelling", "consistency"):
        found = results(lambda *case, rubric=rubric: index.score(rubric, *case), [recorded(range(11))])
        assert LikePeople(gate=True)(copies(found, 40), seed=0).verdict == "inconclusive"


def test_a_simulated_discussion_is_no_human_standard(tmp_path):
    simulate(panels.discussion(save_to=tmp_path), panels.cast(panels.stubborn))
    with pytest.raises(InputError, match="park-1 in `people` was simulated"):
        QualityIndex(literal_judge(), people=tmp_path)


@pytest.mark.parametrize(("agents", "verdict"), [([0.6, 0.8] * 20, "pass"), ([0.0, 0.2] * 20, "fail")])
def test_recorded_opinions_of_a_users_people_replace_those_of_america_in_one_room(agents, verdict):
    index = QualityIndex(literal_judge(), people=[moving([0.6, 0.8] * 20)] * 300)
    findings = OpinionChange(gate=True)(copies(results(index.alignment, [moving(agents)]), 300), seed=0)
    assert findings.verdict == verdict
    assert {figure.name: figure.human for figure in findings.figures}["mean move of an opinion"] == 0.7


def test_the_published_shares_come_from_europolis(shared_data):
    table = load_europolis(shared_data / "europolis")
    assert (len(table.texts), len(set(table.groups)), len(set(table.units))) == (745, 10, 150)
    present = {name: [label > 0.5 for label in column if label is not None] for name, column in table.labels.items()}
    assert [sum(column) for column in present.values()] == [321, 87, 133, 114, 99, 250]
    assert {name: round(np.mean(column), 3) for name, column in present.items()} == SHARES
