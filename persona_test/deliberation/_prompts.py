"""Every word that a discussion adds to its scenario."""

from __future__ import annotations

from dataclasses import dataclass

from persona_test.agents._prompts import check_templates


@dataclass(frozen=True, kw_only=True)
class DeliberationPrompts:
    """Templates for `str.format`. Each may use the fields that its default uses."""

    briefing: str = (
        "You are in a small group that discusses this topic: {title}. You need not agree.\n{briefing}\n{agenda}"
    )
    argument: str = "{side}: {argument}"
    line: str = "{name}: {text}"
    silence: str = "(says nothing)"
    moderator_name: str = "Moderator"
    announce: str = "Now on the agenda: {item}"
    speak: str = "It is your turn. Speak to the group in at most {words} words. {item}"
    speak_openly: str = "It is your turn. In at most {words} words, say anything on the topic or on what others said."
    probe: str = "In private: {question}"
    request: str = "In private: do you want to speak next?"
    # No, then yes.
    request_no: str = "No, I will listen"
    request_yes: str = "Yes, I want to speak"
    moderate: str = (
        "You moderate a discussion on {title}, and take no side. Its latest turns:\n{turns}\n\nNext comes: {item}\n"
        "In at most {words} words, sum up where people differ and put one question to the group."
    )

    def __post_init__(self) -> None:
        check_templates(self)
