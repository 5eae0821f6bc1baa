"""Follows one respondent through a Qualtrics survey, to find the texts that they read before each question."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence

from persona_test.files.values import is_missing
from persona_test.surveys.exports.definition import Definition, Node, entries
from persona_test.surveys.exports.privacy import bare, without_addresses
from persona_test.surveys.exports.questions import code_of, number_of
from persona_test.surveys.exports.sheets import Column

_CONSENT = re.compile(r"\b(?:consent|IRB|institutional review)\b", re.IGNORECASE)
_PIPE = re.compile(r"\$\{(\w+)://([^/}]*)/([^}]*)\}")
_ORDERS = {
    "GreaterThan": operator.gt,
    "GreaterThanOrEqual": operator.ge,
    "LessThan": operator.lt,
    "LessThanOrEqual": operator.le,
}


class _CannotTell(Exception):
    pass


class Flow:
    """`columns` are by question id, and `fields` by name. Neither holds a private one."""

    def __init__(
        self, definition: Definition, columns: Mapping[str, Sequence[Column]], fields: Mapping[str, Column]
    ) -> None:
        self._definition, self._columns, self._fields = definition, columns, fields
        self._orders = {(column.import_id, bare(column.choice)): column for column in fields.values() if column.choice}
        # What was left out, because the export does not say who read it or what it was.
        self.doubts: dict[str, None] = {}

    def passages(self, row: int) -> dict[str, str]:
        """By question id, the descriptive texts before it. A consent form is left out."""
        read: list[str] = []
        before = {}
        for key in self._shown(self._definition.flow, row):
            question = self._definition.questions[key]
            if question.type != "DB":
                before[key] = "\n\n".join(read)
            elif question.text and not _CONSENT.search(question.text) and question.text not in read:
                read.append(question.text)
        return before

    def piped(self, text: str, row: int, loop: Mapping[str, str]) -> str:
        def value(found: re.Match[str]) -> str:
            source, name, rest = found.groups()
            if source == "lm" and rest in loop:
                return loop[rest]
            if source == "e" and rest in self._fields:
                return without_addresses(self._fields[rest].cells[row])
            if source == "q" and name in self._columns and rest.endswith(("SelectedChoices", "TextEntryValue")):
                return ", ".join(self._given(name, row, typed=rest.endswith("TextEntryValue")))
            self.doubts[found[0]] = None
            return "…"

        return _PIPE.sub(value, text)

    def _given(self, key: str, row: int, *, typed: bool = False) -> list[str]:
        question = self._definition.questions[key]
        texts, found = question.by_code(question.choices), []
        for column in self._columns[key]:
            cell = code_of(column.cells[row])
            if is_missing(cell) or column.import_id.endswith("_DO") or column.import_id.endswith("TEXT") != typed:
                continue
            if typed:
                found.append(without_addresses(cell))
            elif column.choice:
                found += [texts.get(column.choice, cell)] * (cell != "0")
            else:
                found += [texts[code] for code in cell.split(",") if code in texts] or [cell]
        return found

    def _shown(self, steps: Sequence[Node], row: int) -> Iterator[str]:
        for step in steps:
            inner = list(entries(step.get("Flow")).values())
            if block := self._definition.blocks.get(step.get("ID")):
                known = (key for key in block.questions if key in self._definition.questions)
                yield from (key for key in known if self._is_shown(key, row))
            elif step.get("Type") == "BlockRandomizer" and int(step.get("SubSet") or 0) < len(inner):
                yield from self._shown([each for each in inner if self._was_drawn(step, each, row)], row)
            elif step.get("Type") != "Branch" or self._holds(step.get("BranchLogic"), row, "a branch"):
                yield from self._shown(inner, row)

    def _is_shown(self, key: str, row: int) -> bool:
        question = self._definition.questions[key]
        return question.type != "DB" or self._holds(question.shown_if, row, f"the text {question.tag}")

    def _was_drawn(self, randomizer: Node, step: Node, row: int) -> bool:
        block = self._definition.blocks.get(step.get("ID"))
        for name in (step.get("FlowID", ""), block.description if block else ""):
            if column := self._orders.get((f"{randomizer.get('FlowID')}_DO", bare(name))):
                return bool(column.cells[row])
        keys = list(self._shown([step], row))
        columns = [column for key in keys for column in self._columns.get(key, ())]
        if keys and not columns:
            self.doubts["a randomised block with no question"] = None
        return any(column.cells[row] for column in columns)

    def _holds(self, logic: Node, row: int, owner: str) -> bool:
        try:
            return not logic or self._joined(logic, row)
        except _CannotTell:
            self.doubts[owner] = None
            return False

    def _joined(self, logic: Node, row: int) -> bool:
        """`and` binds closer than `or`."""
        runs: list[list[bool]] = [[]]
        for key, part in entries(logic).items():
            if key.isdigit():
                # Qualtrics spells it so.
                if part.get("Conjuction") == "Or" or part.get("Type") == "OrIf":
                    runs.append([])
                runs[-1].append(self._test(part, row) if "LogicType" in part else self._joined(part, row))
        return any(map(all, filter(None, runs)))

    def _test(self, part: Node, row: int) -> bool:
        how, left, right = part.get("Operator"), str(part.get("LeftOperand")), str(part.get("RightOperand", ""))
        if part["LogicType"] == "EmbeddedField" and left in self._fields:
            cell = code_of(self._fields[left].cells[row])
            plain = {"EqualTo": cell == right, "NotEqualTo": cell != right, "Empty": not cell, "NotEmpty": bool(cell)}
            if how in plain:
                return plain[how]
            if how in _ORDERS and (bound := number_of(right)) is not None:
                return (value := number_of(cell)) is not None and _ORDERS[how](value, bound)
        found = re.fullmatch(r"q://(\w+)/SelectableChoice/(\w+)", left)
        if found and how in ("Selected", "NotSelected") and found[1] in self._columns:
            choice = self._definition.questions[found[1]].choices.get(found[2])
            return (choice in self._given(found[1], row)) == (how == "Selected")
        raise _CannotTell
