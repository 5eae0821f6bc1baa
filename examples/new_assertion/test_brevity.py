"""A new assertion, and hypothesis to find the smallest persona that breaks it."""

from hypothesis import given

from persona_test.agents import Cast
from persona_test.strategies import model_settings, personas


def assert_is_brief(agent, text, *, words=30):
    """An assertion is a plain function. Its message is what a failed gate shows, so it quotes the exchange."""
    __tracebackhide__ = True
    reply = agent.ask(f"{text} Use one short sentence.", max_tokens=4 * words, allow_cut_off=True)
    if len(reply.split()) > words:
        raise AssertionError(f"{agent.persona.name} took more than {words} words.\n  asked: {text}\n  replied: {reply}")


@model_settings
@given(persona=personas())
def test_anyone_can_be_brief(make_agent, model, persona):
    assert_is_brief(Cast(make_agent, model).agent(persona), "How was your morning?")
