"""A character written as Markdown or plain text."""

from __future__ import annotations

import re

from persona_test.conversations.importers._draft import Draft, paragraphs
from persona_test.core.personas import LoreEntry

_FRONT_MATTER = re.compile(r"\A\s*+---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^(\w[\w -]{0,60}):[ \t]++(?![|>][-+]?$)(.+)$", re.MULTILINE)
_HEADING = re.compile(r"^(#{1,6})[ \t]++(.+)$", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_ITEM_START = re.compile(r"^[ \t]*+(?:[-*+]|\d{1,9}[.)])[ \t]|\n[ \t]*\n", re.MULTILINE)
_MEMORIES = re.compile(r"memor(?:y|ies)|knowledge|lore(?:book)?", re.IGNORECASE)
_EXAMPLES = re.compile(r"examples?(?: (?:dialog(?:ue)?|chat|line|message)s?)?", re.IGNORECASE)


def markdown_draft(text: str, stem: str) -> Draft:
    """The name is the front matter's `name`, the top heading, or else the file's name."""
    text = _COMMENT.sub("", text)
    front = _FRONT_MATTER.match(text)
    fields = {key.lower(): value.strip(" \t\"'") for key, value in _FIELD.findall(front[1])} if front else {}
    stated = re.sub(r"(?im)^(?:name|id):.*\n?", "", front[1]).strip() if front else ""
    lead, *parts = _HEADING.split(text[front.end() :] if front else text)
    title, described = "", [stated, lead.strip()]
    examples: list[str] = []
    memories: list[str] = []
    special_level, target = 0, described
    for marks, heading, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        heading = heading.strip("#*_: \t")
        if not special_level or len(marks) <= special_level:
            target = (
                memories if _MEMORIES.fullmatch(heading) else examples if _EXAMPLES.fullmatch(heading) else described
            )
            special_level = 0 if target is described else len(marks)
        if target is described and len(marks) == 1 and not title:
            title = heading
        elif target is described and body.strip():
            body = f"{heading}:\n{body.strip()}"
        target.append(body.strip())
    shown = "\n<START>\n".join(examples)
    # A list of lines, where no speaker is named.
    if not re.search(r"^[ \t>*-]*+[^:\n]{1,60}:\**[ \t]", shown, re.MULTILINE):
        shown = "\n".join(f"{{{{char}}}}: {item}" for item in _items(examples))
    return Draft(
        name=fields.pop("name", "") or title or stem,
        id=fields.pop("id", ""),
        description=paragraphs(*described),
        examples=shown,
        lorebook=[LoreEntry(item) for item in _items(memories)],
        traits=fields,
    )


def _items(sections: list[str]) -> list[str]:
    return [" ".join(item.split()) for section in sections for item in _ITEM_START.split(section) if item.strip()]
