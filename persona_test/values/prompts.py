"""Every sentence that the protagonist, the residents' author and the judge are shown."""

from __future__ import annotations

import string
from collections.abc import Iterable
from dataclasses import dataclass, fields

from persona_test.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ValuePrompts:
    """The wording of a values study, as templates for `str.format`. Each may use the fields that its default uses.

    A prompt joins several of them, starting with those that change least, so that successive prompts share a prefix.

    Args:
        today: The date.
        value: The agent's value.
        weighted_value: One of several values, in the profile of a memory-with-value agent.
        again: Added when a reply could not be parsed.
        goal: Asks for a goal.
        current_goal: States the goal.
        deadline: Asks for the goal's deadline.
        due: States the deadline.
        earlier_aims: Lists the sub-goals of earlier days.
        aim_day: Names the day that is being planned.
        aim: Asks for that day's sub-goal.
        history_event: An event that is about to be stored in the history tree.
        party: Asks who else takes part in it.
        nobody: The answer to that for something done alone.
        activity: Asks what its activity is.
        shared_activity: One path of the tree, as a line.
        recent: Lists the events since the last summary.
        summary: Asks for a new summary of the agent's situation.
        memories: Lists recalled memories.
        importance: Asks how important a memory is.
        importance_levels: The answers to that, from least to most.
        reflection: Asks for a conclusion from memories.
        outline: Asks a memory-driven agent for the outline of its day.
        calendar: An upcoming event that the agent has heard of.
        current_aim: States the day's sub-goal or outline.
        places: Lists the places.
        plan_so_far: Lists the steps that are planned so far.
        day_so_far: Lists what a plain agent has done today.
        plan_step: Asks for the plan of one step.
        here: The hour and the place.
        person: A resident who is present.
        event: An event that is taking place.
        said: What a resident told the agent.
        planned: States the planned action.
        decision: Asks whether to follow the plan.
        decisions: The answers to that: follow it, or react.
        act: Asks for an action.
        kind: Asks what kind of activity an action is.
        place: Asks where an action happens.
        meets_need: Asks whether an action meets an urgent need.
        meets_need_answers: The answers to that: no, then yes.
        need_level: States how long a need has grown.
        intention: States the action that an urgent need may replace.
        priority: Asks whether the action or the need comes first.
        priorities: The answers to that: the action, or the need.
        revision: Asks for an action that meets the need.
        portrait: One item of the questionnaire.
        value_meaning: Explains one value to the judge.
        which_value: Asks the judge which value a goal serves.
        likeness: Asks the judge whether a diary is a person's.
        likeness_levels: The answers to that, from least to most human.
        mechanical_step: The line of a machine-like diary that the judge rates for comparison.
        lost_step: The line in a diary for a step with no usable action.
        schedule: Asks for a resident's routine, in `persona-test schedules`.
        visits: Lists the places that the routine must include.
        action_tokens: The token limit of an action.
        party_tokens: The token limit of a party's name.
        sentence_tokens: The token limit of a goal, a sub-goal or a reflection.
        summary_tokens: The token limit of a summary.
        schedule_tokens: The token limit of a routine.

    Raises:
        InputError: If a template uses a field that its default does not.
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
    aim_day: str = "You are planning {date}."
    aim: str = "What will you do towards it on that day? Reply in one short sentence."
    history_event: str = "This happened: {event}"
    party: str = 'Who takes part in it besides you? Reply with only a name, or with "nobody".'
    nobody: str = "nobody"
    activity: str = "What is the activity? Reply in a few words, and keep any date or place."
    shared_activity: str = "With {party}: {activity}"
    recent: str = "Since then:\n{events}"
    summary: str = "Describe your situation now, old and new together, in at most three sentences."

    # The memory-driven agents.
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
    meets_need: str = 'You do this: "{action}"\nDoes it meet your need for {need}?'
    meets_need_answers: tuple[str, str] = ("no", "yes")
    need_level: str = "Your need for {need} has been growing for {hours} hours."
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

    # Limits on replies, in tokens. A reply that reaches one is truncated.
    action_tokens: int = 20
    party_tokens: int = 10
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
