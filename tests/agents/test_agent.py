import datetime
import math
import re
from collections import Counter

import pytest

from persona_test.agents import AgentPrompts, Cast, agent_factory
from persona_test.core.context import CaseContext
from persona_test.core.errors import InputError, ModelError
from persona_test.core.observations import unrecovered_failure
from persona_test.models import PromptTooLong, Reply
from persona_test.suites import Memory, Persona, Question
from tests.support.scripted import ScriptedBackend, pool_of, scripted_model

DAY = datetime.date(2024, 5, 1)
MEMORIES = (
    Memory("My commute by bus is a bus ride"),
    Memory("My commute was long"),
    Memory("I gave up my commute", DAY),
    Memory("Tax is high"),
)
ADA = Persona("ada", "Ada", "A baker who likes {braces}.", memories=MEMORIES)
COMMUTE = Question("q", ADA, "Your commute?", ("walk", "bus", "car", "bike"), "car", date=DAY)


def shown(messages):
    asked = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    return re.findall(r"^[A-Z]\. (.*)$", asked, re.M)


def agent_on(model, name="profile", seed=0):
    return Cast(agent_factory(name), model, seed=seed).agent(ADA)


def test_rotations_cancel_a_bias_for_the_first_letter():
    def weigh(messages, labels):
        weights = [(6 if place == 0 else 1) * (2 if text == "car" else 1) for place, text in enumerate(shown(messages))]
        return [math.log(weight / 100) for weight in weights]

    agent = agent_on(scripted_model(weigh=weigh))
    # First, car gets 12 of 15; in each of the three other places, 2 of 10.
    assert agent.weigh(COMMUTE)["car"] == pytest.approx((12 / 15 + 3 * 2 / 10) / 4)
    assert agent.choose(COMMUTE) == "car"
    assert agent.choose(COMMUTE, as_listed=True) == "walk"


def test_probabilities_are_averaged_over_the_starts_of_the_reply():
    def weigh(messages, labels):
        favourite = "bus" if messages[-1]["content"] == "So:" else "car"
        return [0 if text == favourite else -math.inf for text in shown(messages)]

    make_agent = agent_factory(prompts=AgentPrompts(choice_leads=("", "So:")))
    weights = Cast(make_agent, scripted_model(weigh=weigh)).agent(ADA).weigh(COMMUTE)
    assert weights == {"walk": 0, "bus": 0.5, "car": 0.5, "bike": 0}


def test_a_model_that_knows_only_positions_is_not_credited_with_the_first_option():
    model = scripted_model(weigh=lambda messages, labels: [-0.1, -3, -4, -5])
    chosen = Counter(agent_on(model, seed=seed).choose(COMMUTE) for seed in range(80))
    assert min(chosen[option] for option in COMMUTE.options) >= 10


def test_letters_without_any_probability_are_an_error():
    with pytest.raises(ModelError):
        agent_on(scripted_model(weigh=lambda messages, labels: [math.nan] * 4)).choose(COMMUTE)


@pytest.mark.parametrize("weighs", [True, False])
def test_a_scale_is_shown_only_forward_or_reversed(weighs):
    seen = set()

    def look(messages, labels=None):
        seen.add(tuple(shown(messages)))
        return [-1, -2, -3] if labels else "A"

    scale = Question("s", ADA, "How much?", ("low", "mid", "high"), ordered=True)
    for seed in range(8):
        agent_on(scripted_model(look, weigh=look if weighs else None), seed=seed).choose(scale)
    assert seen == {("low", "mid", "high"), ("high", "mid", "low")}


def test_a_written_choice_is_one_call_with_options_shuffled_by_seed():
    model = scripted_model(lambda messages: "Answer: " + "ABCD"[shown(messages).index("car")])
    assert {agent_on(model, seed=seed).choose(COMMUTE) for seed in (0, 0, 1, 2)} == {"car"}
    orders = [shown(request.messages) for request in model.requests]
    assert len(orders) == 4
    assert orders[0] == orders[1] != orders[2]


def test_without_probabilities_weights_are_shares_of_the_rotations():
    model = scripted_model(lambda messages: "car" if shown(messages)[0] != "bus" else "A")
    assert agent_on(model).weigh(COMMUTE) == {"walk": 0, "bus": 0.25, "car": 0.75, "bike": 0}


@pytest.mark.parametrize("method", ["choose", "weigh"])
def test_a_reply_that_chooses_nothing_is_marked(method):
    with CaseContext() as context:
        getattr(agent_on(scripted_model(lambda messages: "It depends.")), method)(COMMUTE)
    assert context.observed().no_answer


def test_a_cut_off_reply_counts_only_if_it_holds_a_choice():
    def cut(text):
        return agent_on(scripted_model(lambda messages: Reply(text=text, cut_off=True)))

    assert cut("I choose the car, since").choose(COMMUTE) == "car"
    for text in ("Let me think about", "<think>Maybe B, but"):
        with pytest.raises(ModelError, match="token limit"):
            cut(text).choose(COMMUTE)


def test_memories_are_recalled_for_the_question_and_never_from_its_day():
    model = scripted_model()
    with CaseContext() as context:
        agent_on(model, "memory").choose(COMMUTE)
    assert context.observed().memories == ["My commute by bus is a bus ride", "My commute was long"]
    assert "was long" in str(model.requests[0].messages)
    assert "gave up" not in str(model.requests[0].messages)


def test_the_date_reaches_a_built_in_agent_inside_a_users_wrapper():
    def make_agent(persona, model):
        inner = agent_factory("memory")(persona, model)
        return lambda messages: inner(messages).upper()

    model = scripted_model()
    Cast(make_agent, model).agent(ADA).choose(COMMUTE)
    assert "was long" in str(model.requests[0].messages)
    assert "gave up" not in str(model.requests[0].messages)


def test_thinking_happens_once_per_step_and_informs_every_rotation():
    weighed = []
    model = scripted_model(
        lambda messages: "I want speed." if "believe" in messages[-1]["content"] else "It is far.",
        weigh=lambda messages, labels: weighed.append(str(messages)) or [-1] * 4,
    )
    agent_on(model, "memory+cot+bdi").choose(COMMUTE)
    assert len(model.requests) == 2
    assert len(weighed) == 4 * len(AgentPrompts().choice_leads)
    assert all("It is far." in text and "I want speed." in text and "was long" in text for text in weighed)


def within(limit):
    def reply(messages):
        if sum(len(message["content"]) for message in messages) > limit:
            raise PromptTooLong("too long")
        return "A"

    return scripted_model(reply)


def test_a_long_prompt_loses_its_lowest_memory_first():
    roomy = scripted_model()
    agent_on(roomy, "memory").choose(COMMUTE)
    model = within(sum(len(message["content"]) for message in roomy.requests[0].messages) - 1)
    with CaseContext() as context:
        agent_on(model, "memory").choose(COMMUTE)
    assert context.observed().memories == ["My commute by bus is a bus ride"]
    assert context.observed().dropped_memories == 1
    assert unrecovered_failure(context.events) is None


def test_a_users_agent_that_outgrows_the_context_length_is_not_helped():
    talk = Cast(lambda persona, model: model, within(100)).agent(ADA).conversation()
    talk.ask("x" * 60)
    with pytest.raises(PromptTooLong):
        talk.ask("y" * 60)


def test_a_chosen_temperature_samples_a_choice_from_its_probabilities():
    def votes(**settings):
        backend = ScriptedBackend(str, weigh=lambda messages, labels: leaning(messages[1]["content"]))
        model = pool_of(backend, cache_mode="off", settings=settings).model("scripted")
        people = [Persona(str(number), "Ada", "A voter.") for number in range(400)]
        cast = Cast(agent_factory(), model)
        return sum(cast.agent(one).choose(Question("q", one, "?", ("yes", "no"))) == "yes" for one in people)

    def leaning(prompt):
        odds = [math.log(0.6), math.log(0.4)]
        return odds if prompt.index("yes") < prompt.index("no\n") else odds[::-1]

    assert votes() == votes(temperature=0) == 400
    # 240 are expected, with a standard deviation of 10.
    assert 210 < votes(temperature=1) < 270


def test_a_long_conversation_loses_its_oldest_turns():
    model = within(400)
    talk = agent_on(model, "memory").conversation()
    with CaseContext() as context:
        for number in range(9):
            talk.ask(f"turn {number} " + "x" * 60)
    sent = [message for message in model.requests[-1].messages if message["role"] != "system"]
    assert sent == talk.history[-1 - len(sent) : -1]
    assert sent[0]["role"] == "user"
    assert 2 < len(sent) == 17 - context.observed().dropped_turns
    assert unrecovered_failure(context.events) is None


def test_a_debate_loses_its_first_lines_but_never_the_persona_or_question():
    debate = Question("d", ADA, "Next?", ("x", "y"), context="\n".join(f"line {n} " + "." * 50 for n in range(20)))
    model = within(400)
    agent_on(model).choose(debate)
    sent = str(model.requests[-1].messages)
    assert all(part in sent for part in ("A baker", "line 19", "Next?"))
    assert "line 0" not in sent
    with pytest.raises(PromptTooLong):
        agent_on(within(50), "memory").choose(debate)


def test_a_conversation_keeps_choices_by_text_and_not_probes():
    talk = agent_on(scripted_model(lambda messages: "car")).conversation()
    talk.choose(COMMUTE)
    talk.weigh(COMMUTE)
    assert [turn["role"] for turn in talk.history] == ["user", "assistant"]
    assert talk.history[1]["content"] == "car"


def test_prompts_can_be_replaced_and_slips_in_them_are_refused():
    model = scripted_model()
    Cast(agent_factory(prompts=AgentPrompts(persona="Sei {name}.")), model).agent(ADA).ask("Ciao")
    assert model.requests[0].messages[0]["content"] == "Sei Ada."
    with pytest.raises(InputError, match="nmae"):
        AgentPrompts(persona="{nmae}")
    with pytest.raises(InputError, match="memroy"):
        agent_factory("memroy+cot")


@pytest.mark.parametrize("question", ["Text?", Question("q", ADA, "Open?"), Question("q", ADA, "Same?", ("a", "a"))])
def test_a_question_without_a_choice_is_refused(question):
    with pytest.raises(InputError):
        agent_on(scripted_model()).choose(question)
