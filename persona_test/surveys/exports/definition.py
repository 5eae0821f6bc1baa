"""A Qualtrics survey's definition (.qsf): its questions, and the order in which they can be shown."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from persona_test.core.errors import InputError
from persona_test.files.documents import read_json
from persona_test.files.text import AnyPath

# JSON as Qualtrics writes it, in which an empty or a densely numbered object may be a list, or the text "None".
Node = Any


@dataclass(frozen=True, kw_only=True)
class Defined:
    tag: str
    text: str
    type: str
    selector: str
    # Texts by id, in the order shown. In a matrix the choices are its rows, and the answers its scale.
    choices: Mapping[str, str]
    answers: Mapping[str, str]
    # The code that an export has for an id, where that is another.
    recodes: Mapping[str, str]
    # The label that an export has for an id, where the survey's author changed it.
    export_labels: Mapping[str, str]
    has_several_answers: bool
    wants_number: bool
    range: tuple[float, float] | None
    shown_if: Node

    @property
    def scale(self) -> Mapping[str, str]:
        """The texts by id that a cell can hold."""
        return self.answers if self.type == "Matrix" else self.choices

    @property
    def aliases(self) -> dict[str, str]:
        return {label: self.scale[key] or key for key, label in self.export_labels.items() if key in self.scale}

    def by_code(self, texts: Mapping[str, str]) -> dict[str, str]:
        coded = {self.recodes.get(key, key): text or key for key, text in texts.items()}
        # Where options share a code, a cell cannot tell them apart.
        return coded if len(coded) == len(texts) else {}


class Block(msgspec.Struct, frozen=True):
    description: str
    questions: Sequence[str]
    # For each round of a loop, its fields by number.
    loops: Mapping[str, Mapping[str, str]]


@dataclass(frozen=True, kw_only=True)
class Definition:
    questions: Mapping[str, Defined] = field(default_factory=dict)
    blocks: Mapping[str, Block] = field(default_factory=dict)
    flow: Sequence[Node] = ()

    def loop_fields(self, question: str, loop: str) -> Mapping[str, str]:
        return next((block.loops.get(loop, {}) for block in self.blocks.values() if question in block.questions), {})


def read_definition(path: AnyPath) -> Definition:
    document = read_json(path)
    try:
        payloads: dict[str, list[Node]] = {}
        for element in document["SurveyElements"]:
            payloads.setdefault(element["Element"], []).append(element["Payload"])
        blocks = [block for payload in payloads.get("BL", ()) for block in entries(payload).values()]
        return Definition(
            questions={payload["QuestionID"]: _question(payload) for payload in payloads["SQ"]},
            blocks={block["ID"]: _block(block) for block in blocks if block["Type"] != "Trash"},
            flow=[step for payload in payloads.get("FL", ()) for step in payload["Flow"]],
        )
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{path}: not a survey definition ({error!r}). In Qualtrics, use Tools, Import/Export, Export survey."
        ) from None


def entries(node: Node) -> dict[str, Node]:
    pairs = enumerate(node) if isinstance(node, list) else node.items() if isinstance(node, dict) else ()
    return {str(key): value for key, value in pairs}


def plain(html: object) -> str:
    from markupsafe import Markup

    visible = re.sub(r"(?is)<(style|script)\b.*?(?:</\1>|$)", "", str(html))
    spaced = re.sub(r"(?i)<(?=/?(?:br|p|div|li|td|tr|h\d)\b)", " <", visible)
    return " ".join(Markup(spaced).striptags().split())


def _question(payload: Node) -> Defined:
    def texts(name: str, order: str) -> dict[str, str]:
        found = entries(payload.get(name))
        keys = [str(key) for key in entries(payload.get(order)).values() if str(key) in found] or found
        return {key: plain(found[key].get("Display", "")) for key in keys}

    slider, selector = entries(payload.get("Configuration")), payload.get("Selector") or ""
    ends = slider.get("CSSliderMin"), slider.get("CSSliderMax")
    return Defined(
        tag=payload.get("DataExportTag") or payload["QuestionID"],
        text=plain(payload.get("QuestionText", "")),
        type=payload["QuestionType"],
        selector=selector,
        choices=texts("Choices", "ChoiceOrder"),
        answers=texts("Answers", "AnswerOrder"),
        recodes={key: str(code) for key, code in entries(payload.get("RecodeValues")).items()},
        export_labels={key: plain(label) for key, label in entries(payload.get("VariableNaming")).items()},
        has_several_answers=selector.startswith(("MA", "MSB")) or payload.get("SubSelector") == "MultipleAnswer",
        wants_number=entries(entries(payload.get("Validation")).get("Settings")).get("ContentType") == "ValidNumber",
        range=(float(ends[0] or 0), float(ends[1])) if ends[1] and payload["QuestionType"] == "Slider" else None,
        shown_if=payload.get("DisplayLogic"),
    )


def _block(block: Node) -> Block:
    rounds = entries(entries(entries(block.get("Options")).get("LoopingOptions")).get("Static"))
    return Block(
        description=block.get("Description") or "",
        questions=[each["QuestionID"] for each in entries(block.get("BlockElements")).values() if "QuestionID" in each],
        loops={loop: {key: plain(text) for key, text in entries(own).items()} for loop, own in rounds.items()},
    )
