"""A codebook says which columns of a survey file make the profile, which are questions, and what their codes mean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems, listed, quoted, suggestion
from persona_test.files.values import parse_flag, parse_number

FORMAT = 1
_FIELDS = ("format", "id", "weight", "missing", "groups", "profile", "questions")
_TRAIT_FIELDS = ("column", "text", "labels", "missing")
_QUESTION_FIELDS = ("column", "text", "options", "missing", "ordered", "positions", "retest")


@dataclass(frozen=True, kw_only=True)
class Variable:
    """A trait or a question."""

    name: str
    column: str
    # None takes the default: an SPSS variable's wording for a question, "Name: {}." for a trait.
    text: str | None = None
    # Text by code, in order. Without any, an SPSS variable's labels are used.
    labels: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    ordered: bool = False
    positions: Sequence[float] | None = None
    retest: str | None = None


@dataclass(frozen=True, kw_only=True)
class Codebook:
    traits: Sequence[Variable]
    questions: Sequence[Variable]
    id: str | None = None
    weight: str | None = None
    groups: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        named = [variable.column for variable in (*self.traits, *self.questions)]
        retests = [question.retest for question in self.questions]
        return [column for column in dict.fromkeys([self.id, self.weight, *named, *retests]) if column]


def parse_codebook(document: Any, place: str) -> Codebook:
    if not isinstance(document, Mapping):
        raise InputError(f"{place}: a codebook is a mapping with `profile` and `questions`.")
    if str(document.get("format", FORMAT)) != str(FORMAT):
        raise InputError(f"{place}: it has format {document['format']}, and this release reads {FORMAT}. Upgrade it.")
    with Problems() as problems:
        _check_fields(document, _FIELDS, place, problems)
        missing, groups, single = [], [], {}
        with problems.catch(f"{place}, missing"):
            missing = _texts(document.get("missing"))
        with problems.catch(f"{place}, groups"):
            groups = _texts(document.get("groups"))
        for name in ("id", "weight"):
            with problems.catch(f"{place}, {name}"):
                single[name] = _text(document.get(name)) or None
        traits = _variables(document.get("profile"), _TRAIT_FIELDS, missing, f"{place}, profile", problems)
        questions = _variables(document.get("questions"), _QUESTION_FIELDS, missing, f"{place}, questions", problems)
        for trait in traits:
            if trait.text and "{}" not in trait.text:
                problems.add(f"{place}, profile, {trait.name}", "its text needs {} where the value goes.")
        names = [trait.name for trait in traits]
        for group in groups:
            if group not in names:
                problems.add(f"{place}, groups", f"{quoted(group)} is not in `profile`{suggestion(group, names)}.")
    return Codebook(traits=traits, questions=questions, groups=groups, **single)


def _variables(
    entries: Any, fields: Sequence[str], missing: Sequence[str], place: str, problems: Problems
) -> list[Variable]:
    if isinstance(entries, list | tuple) and all(isinstance(name, str) for name in entries):
        entries = {name: {} for name in entries}
    if not entries or not isinstance(entries, Mapping):
        problems.add(place, "name at least one column, in a list or as the keys of a mapping.")
        return []
    variables = []
    for name, given in entries.items():
        entry = given if isinstance(given, Mapping) else {"text": given} if given else {}
        _check_fields(entry, fields, f"{place}, {name}", problems)
        with problems.catch(f"{place}, {name}"):
            variables.append(_variable(str(name), entry, missing))
    return variables


def _variable(name: str, entry: Mapping[str, Any], missing: Sequence[str]) -> Variable:
    given = entry.get("options") or entry.get("labels") or {}
    if isinstance(given, Mapping):
        labels = {_text(code): _text(label) for code, label in given.items()}
    elif isinstance(given, list | tuple):
        labels = {label: label for label in _texts(given)}
    else:
        raise InputError("give its options as a list of texts, or as a mapping from each code to its text.")
    if not all(labels.values()):
        raise InputError("one of its options has no text.")
    positions = [parse_number(text) for text in _texts(entry.get("positions"))] or None
    return Variable(
        name=name,
        column=_text(entry.get("column")) or name,
        text=_text(entry["text"]) if "text" in entry else None,
        labels=labels,
        missing=_texts(entry["missing"]) if "missing" in entry else missing,
        ordered=parse_flag(_text(entry.get("ordered")) or "no") or positions is not None,
        positions=positions,
        retest=_text(entry.get("retest")) or None,
    )


def _check_fields(entry: Mapping[str, Any], known: Sequence[str], place: str, problems: Problems) -> None:
    for name in map(str, entry):
        if name not in known:
            problems.add(place, f"{quoted(name)} is no field{suggestion(name, known)}. They are {listed(known)}.")


def _text(value: Any) -> str:
    if isinstance(value, Mapping | list | tuple):
        raise InputError("expected one text, not a list or mapping. In YAML, quote a text that starts with { or [.")
    return "" if value is None else str(value).strip()


def _texts(values: Any) -> list[str]:
    return [text for value in (values if isinstance(values, list | tuple) else [values]) if (text := _text(value))]
