"""The prompts of a discussion."""

from __future__ import annotations

from dataclasses import dataclass

from persona_test.agents import check_templates


@dataclass(frozen=True, kw_only=True)
class DeliberationPrompts:
    """The wording of a discussion, as templates for `str.format`. Each may use the fields that its default uses.

    Args:
        briefing: The system message that every member gets.
        argument: One argument in the briefing.
        line: One turn, as the other members hear it.
        silence: What the others hear of an empty turn.
        moderator_name: The name in front of the moderator's turns.
        announce: The start of an agenda item.
        speak: The request for a turn on an agenda item.
        speak_openly: The request for a turn in the open discussion.
        probe: An opinion probe.
        request: The question of `by_request`.
        request_no: Its negative option.
        request_yes: Its positive option.
        moderate: The prompt of `summing_up`.

    Raises:
        InputError: If a template uses a field that its default does not.
    """

    briefing: str = (
        "You are in a small group that discusses this topic: {title}. You need not agree.\n{briefing}\n{agenda}"
    )
    argument: str = "{side}: {argument}"
    line: str = "{name}: {text}"
    silence: str = "(says nothing)"
    moderator_name: str = "Moderator"
    announce: str = "Now on the agenda: {item}"
    # The item does not come last: a model then answers it with a bare yes or no.
    speak: str = "The item: {item}\nYour turn. Tell the group your own view in a few sentences, up to {words} words."
    speak_openly: str = "Your turn. Tell the group anything more on the topic in a few sentences, up to {words} words."
    probe: str = "In private: {question}"
    request: str = "In private: do you want to speak next?"
    request_no: str = "No, I will listen"
    request_yes: str = "Yes, I want to speak"
    moderate: str = (
        "You moderate a discussion on {title}, and take no side. Its latest turns:\n{turns}\n\nNext comes: {item}\n"
        "In at most {words} words, sum up where people differ and put one question to the group."
    )

    def __post_init__(self) -> None:
        check_templates(self)
