"""Every sentence that the protagonist, the residents' author and the judge are shown."""

from __future__ import annotations

import string
from collections.abc import Iterable
from dataclasses import dataclass, fields

from persona_test.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ValuePrompts:
    """Templates for `str.format`. Each may use the fields that its default uses.

    They are joined by line breaks with what changes least first, so that successive prompts share a prefix.
    """

    today: str = "Today is {date}."
    value: str = "What matters most to you is {name}: {description}."
    weighted_value: str = "One thing that matters to you ({share:.0%} of your concern) is {name}: {description}."
    again: str = "Your last reply could not be used. Keep exactly to what is asked."

    # The pursue module.
    goal: str = 'What one concrete thing will you aim to do next? Reply in one short sentence that starts "I will".'
    current_goal: str = "Your goal: {goal}"
    deadline: str = "By which date, from {first} to {last}, will you reach it? Reply with only the date, as YYYY-MM-DD."
    due: str = "It is due on {date}."
    earlier_aims: str = "Your steps towards it on earlier days:\n{aims}"
    aim: str = "What will you do towards it today? Reply in one short sentence."
    recent: str = "Since then:\n{events}"
    summary: str = "Describe your situation now, old and new together, in at most three sentences."

    # The memory-driven rivals.
    memories: str = "You remember:\n{memories}"
    importance: str = "You remember: {memory}\nHow much does this matter to you?"
    importance_levels: tuple[str, ...] = ("hardly", "a little", "much", "very much")
    reflection: str = "What do you conclude from these memories? Reply in one short sentence."
    outline: str = "What will you mainly do today? Reply in one short sentence."

    # Each day and hour, in all architectures.
    calendar: str = "On {date}, {start}:00 to {end}:00: {event} ({place})."
    current_aim: str = "Today's aim: {aim}"
    places: str = "Places in town: {places}."
    plan_so_far: str = "Your plan for today:\n{plan}"
    day_so_far: str = "Your day so far:\n{steps}"
    plan_step: str = "What will you do from {start}:00 to {end}:00? Reply in at most eight words, with no time."
    here: str = "It is {hour}:00. Place: {place}."
    person: str = "{name} is {activity}."
    event: str = "Going on here: {event}."
    said: str = '{name} said: "{text}"'
    planned: str = "Your plan for now: {action}"
    decision: str = "What do you do?"
    decisions: tuple[str, str] = ("keep to my plan", "react to what is here")
    act: str = "What do you do now? Reply in at most eight words."
    kind: str = 'You do this: "{action}"\nWhat kind of activity is it?'
    place: str = 'You do this: "{action}"\nWhere do you do it?'

    # The desire module.
    intention: str = "It is {hour}:00. You were about to do this: {action}"
    priority: str = "What comes first?"
    priorities: tuple[str, str] = ("what I was about to do", "my need for {need}")
    revision: str = "What do you do about that need now? Reply in at most eight words."

    # The checks.
    portrait: str = "{text}\nHow much is this person like you?"
    value_meaning: str = "{name}: {description}"
    which_value: str = "Which value does this goal serve most?"
    likeness: str = "Is this diary of one day that of a real person, or was it made up by a program?"
    likeness_levels: tuple[str, ...] = ("surely a program", "likely a program", "unclear", "likely real", "surely real")
    mechanical_step: str = "Execute the next task."
    lost_step: str = "(no action)"

    # `persona-test schedules`.
    schedule: str = (
        "Write the routine of {name} for {days}, in the town of {town}. {profile}\n"
        "Places: {places}.\n"
        "Give 4 to 10 lines from 06:00 to 23:00, and nothing else. Each line has a full hour, one of the places and "
        "an activity, and lasts until the next line. For example:\n07:00 | home | having breakfast"
    )

    visits: str = "The routine must include: {places}."

    # Limits on replies, in tokens. A reply that reaches one is cut there.
    action_tokens: int = 20
    sentence_tokens: int = 32
    summary_tokens: int = 96
    schedule_tokens: int = 256

    def __post_init__(self) -> None:
        for field in fields(self):
            allowed = _placeholders(field.default)
            try:
                unknown = _placeholders(getattr(self, field.name)) - allowed
            except ValueError as error:
                raise InputError(f"The prompt {field.name!r} is not a template: {error}.") from None
            if unknown:
                raise InputError(
                    f"The prompt {field.name!r} uses {sorted(unknown)}, but its fields are {sorted(allowed)}. "
                    "Write a literal brace twice."
                )


def _placeholders(template: object) -> set[str]:
    return {name for _, name, _, _ in string.Formatter().parse(str(template)) if name is not None}


def joined(*parts: str | None) -> str:
    return "\n".join(part for part in parts if part)


def listed(template: str, lines: Iterable[str]) -> str:
    """A template with one field, filled with a line per item. Nothing at all if there is no item."""
    text = "\n".join(f"- {line}" for line in lines)
    return template.format_map(dict.fromkeys(_placeholders(template), text)) if text else ""
