"""Every word that the agents add to a persona and a question."""

from __future__ import annotations

import string
from dataclasses import dataclass, fields
from typing import Any

from persona_test.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class AgentPrompts:
    """Templates for `str.format`. Each may use the fields that its default uses."""

    persona: str = "You are {name}. {profile}\nAnswer as this person would, in the first person."
    memories: str = "Things you remember:\n{memories}"
    # The question comes before the options, so that all orders of the options share one prefix.
    choice: str = "{question}\n{options}\nAnswer with the letter of one option."
    # A reply in words is parsed, so its format is shown. A real letter in the example would attract answers.
    written_choice: str = '{question}\n{options}\nPick one option. Reply with its letter, as in "Answer: X".'
    # The reply's possible starts before the letter. Each has a lean of its own, so the probabilities are averaged.
    choice_leads: tuple[str, ...] = ("", "Answer:", "The answer is")
    chain_of_thought: str = "Do not answer yet. Think it through step by step, as yourself, in a few sentences."
    belief_desire_intention: str = (
        "Do not answer yet. Write three short lines: what you believe about this, what you want, and what you "
        "therefore intend to do."
    )
    thoughts: str = "Your private thoughts on what follows:\n{thoughts}"

    def __post_init__(self) -> None:
        check_templates(self)
        if isinstance(self.choice_leads, str) or not self.choice_leads:
            raise InputError('`choice_leads` takes one or more texts, such as ("Answer:",).')


def check_templates(prompts: Any) -> None:
    """Refuse a template of a prompts dataclass that names a field which its default does not."""
    for field in fields(prompts):
        if isinstance(field.default, tuple):
            continue
        allowed = _placeholders(str(field.default))
        try:
            unknown = _placeholders(getattr(prompts, field.name)) - allowed
        except (TypeError, ValueError) as error:
            raise InputError(f"The prompt {field.name!r} is not a template: {error}.") from None
        if unknown:
            raise InputError(
                f"The prompt {field.name!r} uses {sorted(unknown)}, but its fields are {sorted(allowed)}. "
                "Write a literal brace twice."
            )


def _placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in string.Formatter().parse(template) if name is not None}
