"""What `persona-test logs` prints and writes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import htpy as h
from markupsafe import Markup

from persona_test.conversations.commands._review import COLUMNS, Flagged, Review, Tally, masked
from persona_test.conversations.importers.logs import Log
from persona_test.core.commands import columns
from persona_test.core.errors import InputError
from persona_test.files.writing import refuse_to_replace, write_csv, write_text
from persona_test.reports import printable

Table = Sequence[Sequence[str]]

_TITLE = "Recorded chats, checked by persona-test"
_ROWS_PRINTED, _ROWS_ON_PAGE = 10, 400
_REASON_PRINTED, _TEXT_ON_PAGE = 100, 4000
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse }
th, td { padding: .2rem 1rem .2rem 0; text-align: left; border-bottom: 1px solid #8884 }
summary { cursor: pointer; padding: .2rem 0 }
details p { margin: .3rem 0 .3rem 1.2rem; padding-left: .6rem; white-space: pre-wrap; border-left: 3px solid #8884 }
details p.fault { border-color: #d33 }
"""


def check_folder(folder: Path) -> None:
    """Refuse to replace files that this command did not write."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file. Name a folder.")
    header = ",".join(f'"{column}"' for column in COLUMNS)
    refuse_to_replace(folder / "chats.csv", "list of chats", lambda path: header in _start_of(path))
    refuse_to_replace(folder / "report.html", "report of `logs`", lambda path: _TITLE in _start_of(path))


def write(review: Review, log: Log, folder: Path) -> None:
    write_csv(folder / "chats.csv", COLUMNS, review.rows())
    write_text(folder / "report.html", _page(review, log))


def summary(review: Review, log: Log, folder: Path) -> str:
    worst = [["Worst chats", "Character", "Score", "Turn", "Reason"]]
    for chat in review.worst[:_ROWS_PRINTED]:
        reason = masked(chat.fault.why)[:_REASON_PRINTED]
        worst.append([masked(chat.id), masked(chat.persona), f"{chat.score:.2f}", str(chat.fault.turn), reason])
    tables = [columns(table) for table in (worst, *_tables(review, _ROWS_PRINTED).values()) if table[1:]]
    problems = ["\n".join([_unread(log), *map(printable, map(masked, log.problems[:_ROWS_PRINTED]))])]
    files = f"Report: {folder / 'report.html'}\nAll chats: {folder / 'chats.csv'}"
    return "\n\n".join([_headline(review), *tables, *problems * bool(log.problems), files])


def _start_of(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        return file.read(500)


def _headline(review: Review) -> str:
    return f"{review.total.flagged:,} of {review.total.chats:,} chats are flagged ({review.total.rate:.1%})."


def _unread(log: Log) -> str:
    return f"Records that could not be read, and were not checked: {log.problem_count:,}."


def _tables(review: Review, length: int) -> dict[str, Table]:
    """The characters with the most flagged chats, and the latest days."""
    total = review.total
    kinds = [[kind, f"{count:,}", f"{count / total.chats:.1%}"] for kind, count in total.kinds.most_common()]
    personas = sorted(review.by_persona.items(), key=lambda pair: (-pair[1].flagged, pair[0]))
    return {
        "By kind of fault": [["Kind of fault", "Chats", "Rate"], *kinds],
        "By character": _rates("Character", personas[:length]),
        "By day": _rates("Day (UTC)", sorted(review.by_day.items())[-length:]),
    }


def _rates(heading: str, tallies: Iterable[tuple[str, Tally]]) -> Table:
    rows = [[heading, "Chats", "Flagged", "Rate", "Commonest fault"]]
    for name, tally in tallies:
        commonest = "".join(kind for kind, _ in tally.kinds.most_common(1))
        rows.append([masked(name), f"{tally.chats:,}", f"{tally.flagged:,}", f"{tally.rate:.1%}", commonest])
    return rows


def _page(review: Review, log: Log) -> str:
    head = h.head[
        h.meta(charset="utf-8"),
        h.title[_TITLE],
        h.meta(name="viewport", content="width=device-width, initial-scale=1"),
        h.style[Markup(_STYLE)],
    ]
    body: list[h.Node] = [h.h1[_TITLE], h.p[_headline(review), " The file chats.csv lists every chat."]]
    if log.problems:
        body.append(h.details[h.summary[_unread(log)], [h.p[masked(problem)] for problem in log.problems]])
    body += [[h.h2[title], _table(rows)] for title, rows in _tables(review, _ROWS_ON_PAGE).items() if rows[1:]]
    if review.worst:
        body += [h.h2["The worst chats"], map(_chat, review.worst), h.h2["The worst of each kind"]]
        body += [[h.h3[kind], map(_chat, review.worst_by_kind[kind])] for kind, _ in review.total.kinds.most_common()]
    return str(h.html(lang="en")[head, h.body[body]])


def _table(rows: Table) -> h.Element:
    header = h.tr[[h.th(scope="col")[cell] for cell in rows[0]]]
    return h.table[h.thead[header], h.tbody[[h.tr[[h.td[cell] for cell in row]] for row in rows[1:]]]]


def _chat(chat: Flagged) -> h.Element:
    def line(who: str, text: str, is_fault: bool = False) -> h.Node:
        shown = masked(text)
        shown = shown if len(shown) <= _TEXT_ON_PAGE else f"{shown[:_TEXT_ON_PAGE]} [...]"
        return h.p(class_={"fault": is_fault})[h.b[f"{masked(who)}: "], shown]

    fault, lines = chat.fault, []
    if fault.earlier_text:
        lines.append(line(f"{chat.persona}, earlier", fault.earlier_text))
    for number, turn in enumerate(chat.turns, fault.turn - len(chat.turns) + 1):
        calls = "".join(f"[calls {call.name}] " for call in turn.tool_calls)
        lines.append(line("User", turn.asked) if turn.asked else None)
        lines.append(line(f"{chat.persona}, turn {number}", calls + turn.reply, number == fault.turn))
    title = f" ({chat.persona}), score {chat.score:.2f}, turn {fault.turn}: {fault.why}"
    return h.details[h.summary[h.b[masked(chat.id)], masked(title)], lines]
