"""What a release sent to its model, and sentences on how that differs from a baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from persona_test.core.messages import MOST_VALUES, NO_REQUESTS, Requests, shared_start
from persona_test.core.results import CaseResult
from persona_test.core.secrets import mask_personal_data, redact

# The respondents of a large survey share one template, and their profiles would fill the baseline.
_MOST_PERSONAS = 200
_MOST_EDITS = 10
_NAMES_SHOWN = 3
_QUOTE_LENGTH = 200
_CONTEXT_WORDS = 6


class Sent(NamedTuple):
    """What the cases of one check sent to the model under test, with secrets and personal data masked."""

    # Without its system prompts, which are kept by persona. None if no call was seen, as with an agent's own client.
    requests: Requests | None
    prompts: dict[str, list[str]]


def sent_by(cases: Sequence[CaseResult]) -> Sent:
    whole, by_persona = NO_REQUESTS, dict[str, Requests]()
    ordered = sorted(cases, key=attrgetter("persona", "id", "repeat"))
    for (persona, sent), _ in groupby(ordered, attrgetter("persona", "sent")):
        # An agent's reply that was replayed by its `cache_version` names no model, and shows no prompt.
        if sent.models:
            whole |= sent
            if persona in by_persona or len(by_persona) < _MOST_PERSONAS:
                by_persona[persona] = by_persona.get(persona, NO_REQUESTS) | sent
    requests = Requests(
        models=tuple(sorted({_model_name(model) for model in whole.models})),
        served_by=tuple(sorted(map(redact, whole.served_by))),
        settings={name: tuple(sorted(values)) for name, values in sorted(whole.settings.items())},
        tools={name: tuple(sorted(values)) for name, values in sorted(whole.tools.items())},
        most_sent=whole.most_sent,
        most_heard=whole.most_heard,
    )
    prompts = {persona: list(map(masked, own.system_prompts)) for persona, own in by_persona.items()}
    return Sent(requests if by_persona else None, prompts)


def masked(text: str) -> str:
    """A text without secrets and personal data, for a file that is committed or a log that others read."""
    return mask_personal_data(redact(text))


def changes_since(before: Sent, cases: Sequence[CaseResult]) -> list[str] | None:
    """A sentence for each difference from what a baseline sent. None if either side's calls were not seen."""
    (old, old_prompts), (new, new_prompts) = before, sent_by(cases) if before.requests else before
    if not (old and new):
        return None
    return [
        *_model_changes(old, new),
        *_history_changes(old, new),
        *_tool_changes(old.tools, new.tools),
        *_prompt_changes(old_prompts, new_prompts, cases),
        *_setting_changes(old.settings, new.settings),
    ]


def _model_name(model: str) -> str:
    """The address is left out, since each machine may have a server of its own."""
    name, at, address = model.partition("@http")
    return redact(f"{name}#{address.rpartition('#')[2]}" if at and "#" in address else name)


def _model_changes(old: Requests, new: Requests) -> Iterator[str]:
    if old.models != new.models:
        yield f"The model went from {', '.join(old.models)} to {', '.join(new.models)}."
    says_more = (old.served_by, new.served_by) != (old.models, new.models)
    if old.served_by != new.served_by and old.served_by and new.served_by and says_more:
        yield f"The served model went from {', '.join(old.served_by)} to {', '.join(new.served_by)}."


def _history_changes(old: Requests, new: Requests) -> Iterator[str]:
    """Conversations that merely got longer or shorter are no change."""
    was_cut, is_cut = old.most_sent < old.most_heard, new.most_sent < new.most_heard
    if is_cut and (new.most_sent < old.most_sent or (was_cut and new.most_sent > old.most_sent)):
        messages = "1 message" if new.most_sent == 1 else f"{new.most_sent} messages"
        earlier = f"It was cut at {old.most_sent}" if was_cut else f"Up to {old.most_sent} were sent"
        yield f"The history is now cut at {messages}. {earlier} in the baseline."
    elif was_cut and new.most_sent > old.most_sent:
        yield f"The history was cut at {old.most_sent} messages, and now up to {new.most_sent} are sent."


def _tool_changes(old: Mapping[str, Sequence[str]], new: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        if name not in new:
            yield f"The tool {name} was removed."
        elif name not in old:
            yield f"The tool {name} was added."
        elif old[name] != new[name]:
            yield f"The definition of the tool {name} changed."


def _setting_changes(old: Mapping[str, Sequence[str]], new: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        then, now = old.get(name, ["unset"]), new.get(name, ["unset"])
        # A setting such as a request's id differs in every call.
        if then != now and min(len(then), len(now)) < MOST_VALUES:
            yield f"The setting {name} went from {' or '.join(then)} to {' or '.join(now)}."


class _Edit(NamedTuple):
    """A passage of a system prompt before and after. Both are empty if only the order changed."""

    old: str
    new: str


def _prompt_changes(
    old: Mapping[str, Sequence[str]], new: Mapping[str, Sequence[str]], cases: Sequence[CaseResult]
) -> Iterator[str]:
    """The edits that most personas share come first, and then those of the personas that lost most."""
    names, change = {case.persona: case.persona_name or case.persona for case in cases}, defaultdict[str, float](float)
    for case in cases:
        change[case.persona] += 0.0 if case.before is None or case.score is None else case.score - case.before
    personas = sorted(old.keys() & new.keys(), key=lambda persona: (change[persona], persona))
    owners: dict[_Edit, list[str]] = defaultdict(list)
    for persona in personas:
        if set(old[persona]) != set(new[persona]):
            for edit in dict.fromkeys(_persona_edits(old[persona], new[persona])):
                owners[edit].append(names[persona])
    edits = sorted(owners, key=lambda edit: -len(owners[edit]))
    for edit in edits[:_MOST_EDITS]:
        whose = owners[edit]
        more = f" and {len(whose) - _NAMES_SHOWN} more" if len(whose) > _NAMES_SHOWN else ""
        prompt = "the system prompt" + f" of {', '.join(whose[:_NAMES_SHOWN])}{more}" * (len(whose) < len(personas))
        if edit.old and edit.new:
            yield f'A line of {prompt} went from "{_quote(edit.old)}" to "{_quote(edit.new)}"'
        elif edit.old or edit.new:
            yield f'This line {"left" if edit.old else "was added to"} {prompt}: "{_quote(edit.old or edit.new)}"'
        else:
            yield f"The order or the spacing of {prompt} changed."
    if len(edits) > _MOST_EDITS:
        yield "The system prompts have further changes. Save a baseline under another name, and compare the two files."


def _persona_edits(old: Sequence[str], new: Sequence[str]) -> list[_Edit]:
    """Where prompts differ from call to call, as with recalled memories, what all of them share matters most."""
    if max(len(old), len(new)) < MOST_VALUES:
        return _edits(old, new)
    left, added = _only_in_all(old, but_not=new), _only_in_all(new, but_not=old)
    return _edits(left, added) if left or added else _edits(old, new)[:1]


def _only_in_all(prompts: Sequence[str], *, but_not: Sequence[str]) -> list[str]:
    """The sentences that each of `prompts` has, and none of the others."""
    each, others = [_sentences([prompt]) for prompt in prompts], _sentences(but_not)
    return [text for text in _sentences(prompts) if text not in others and all(text in own for own in each)]


def _edits(old_prompts: Sequence[str], new_prompts: Sequence[str]) -> list[_Edit]:
    """Sentences are compared, since a prompt is often written as one long line."""
    old, new = _sentences(old_prompts), _sentences(new_prompts)
    edits = []
    for _, start, stop, new_start, new_stop in SequenceMatcher(None, list(old), list(new), False).get_opcodes():
        left = _lines([(text, line) for text, line in list(old.items())[start:stop] if text not in new])
        added = _lines([(text, line) for text, line in list(new.items())[new_start:new_stop] if text not in old])
        for line in left:
            similar = next((other for other in added if _are_similar(line, other)), "")
            edits.append(_differing_words(line, similar) if similar else _Edit(line, ""))
            added = [other for other in added if other != similar]
        edits += [_Edit("", line) for line in added]
    return edits or [_Edit("", "")]


def _sentences(prompts: Sequence[str]) -> dict[str, int]:
    """Each distinct sentence, with the number of its line."""
    from persona_test.replies.languages import split_sentences

    lines = (line for prompt in prompts for line in prompt.splitlines())
    return {" ".join(text.split()): number for number, line in enumerate(lines) for text in split_sentences(line)}


def _lines(sentences: Sequence[tuple[str, int]]) -> list[str]:
    by_line = defaultdict(list)
    for text, line in sentences:
        by_line[line].append(text)
    return [" ".join(texts) for texts in by_line.values()]


def _are_similar(first: str, second: str) -> bool:
    one, other = set(first.split()), set(second.split())
    return 4 * len(one & other) >= len(one) + len(other)


def _differing_words(old: str, new: str) -> _Edit:
    """A long line is shortened to the words around its change, which a quote of its start could miss."""
    sides = [old.split(), new.split()]
    if max(len(old), len(new)) <= _QUOTE_LENGTH:
        return _Edit(old, new)
    start = max(0, shared_start(*sides) - _CONTEXT_WORDS)
    end = max(0, shared_start(*(words[start:][::-1] for words in sides)) - _CONTEXT_WORDS)
    return _Edit(*("…" * bool(start) + " ".join(words[start : len(words) - end]) + "…" * bool(end) for words in sides))


def _quote(text: str) -> str:
    return text if len(text) <= _QUOTE_LENGTH else f"{text[:_QUOTE_LENGTH]}…"
