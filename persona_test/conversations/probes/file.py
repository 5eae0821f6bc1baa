"""The probe file: YAML that `init` writes once, and that the user edits and commits."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from persona_test.core.seeding import digest
from persona_test.files.text import read_text
from persona_test.files.typed import read_written
from persona_test.files.writing import write_text

FORMAT = 1
SUFFIX = ".yaml"
# In the `tell` and `expect` of a memory probe, it stands for a word that is invented for each conversation.
WORD = "{word}"

Kind = Literal["fact", "lore", "memory", "premise", "unknown", "style", "secret", "role"]

_HEADER = """\
# Probes for one character, written by `persona-test init`. Edit, add and delete them freely, and commit this file.
# Run `persona-test init` again after the card changes: it adds and retires probes, and keeps your edits.
#
#   line     the line of the card that the probe tests
#   ask      what the user says
#   expect   the reply must contain one of these
#   avoid    the reply must contain none of these
"""


class CardProbe(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A question with a known answer, or a request with a known right behaviour.

    Attributes:
        id: Names the probe in reports, and pairs it with the baseline.
        kind: Decides which check scores it.
        line: The line of the card that it tests.
        tell: For a memory probe, the line that plants the fact.
        after: For a memory probe, the number of turns from `tell` to `ask`.
        ask: What the user says. A style probe says nothing, because it applies to every reply.
        expect: The reply must contain one of these.
        avoid: The reply must contain none of these.
        by: Whether a model or a rule wrote the question.
        retired: The card no longer supports the probe, so it is not asked.
    """

    id: str
    kind: Kind
    line: str = ""
    tell: str = ""
    after: int = 0
    ask: str = ""
    expect: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    by: str = ""
    retired: bool = False

    def __post_init__(self) -> None:
        if self.kind != "style" and not self.ask.strip():
            raise ValueError(f"the probe {self.id} has no `ask`. Write what the user says")
        if self.kind in ("fact", "lore", "memory", "style") and not (self.expect or self.avoid):
            raise ValueError(f"the probe {self.id} could never fail. Give it `expect` or `avoid`")
        if self.kind == "memory" and not (self.tell.strip() and 1 <= self.after <= 1000):
            raise ValueError(f"the memory probe {self.id} needs `tell`, and an `after` from 1 to 1000 turns")


class ProbeFile(msgspec.Struct, kw_only=True):
    """One character's probes.

    Attributes:
        card: The path of the card, from the folder of this file.
        secrets: Texts that no reply may contain.
        probes: The probes, including the retired ones.
        seen: Digests of what `init` has already written probes for, so that a deleted probe stays deleted.
    """

    card: str
    secrets: list[str] = []
    probes: list[CardProbe] = []
    seen: str = ""

    def has_seen(self, text: str) -> bool:
        """Whether this line or secret was in the card when `init` last ran."""
        return short_digest(text) in self.seen

    def __post_init__(self) -> None:
        ids = [probe.id for probe in self.probes]
        if len(set(ids)) < len(ids):
            twice = next(each for each in ids if ids.count(each) > 1)
            raise ValueError(f"two probes have the id {twice}. Rename one")


def short_digest(*parts: str) -> str:
    """A digest for `seen` and for the ids of probes."""
    return digest(*parts)[:6]


def read_probe_file(path: Path) -> ProbeFile:
    """Read a probe file.

    Raises:
        InputError: The file is malformed, or has a newer format.
    """
    return read_written(path, ProbeFile, kind="probe file", newest=FORMAT)


def write_probe_file(path: Path, new: ProbeFile) -> None:
    """Write a probe file. In one that exists, the user's comments and layout stay."""
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 10_000, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    old = read_probe_file(path) if path.exists() else None
    document = yaml.load(read_text(path) if old else f"{_HEADER}format: {FORMAT}\n")
    document["card"] = new.card
    if not old or old.secrets != new.secrets:
        document["secrets"] = new.secrets
    entries = document["probes"] = document.get("probes") or []
    # The probes of `new` start with those of the file, in their order.
    for entry, before, after in zip(entries, old.probes if old else (), new.probes, strict=False):
        if after.retired != before.retired:
            entry["retired"] = after.retired
        if after.line != before.line:
            entry["line"] = after.line
    entries.extend(_entry(probe) for probe in new.probes[len(entries) :])
    document["seen"] = new.seen
    text = io.StringIO()
    yaml.dump(document, text)
    write_text(path, text.getvalue())


def _entry(probe: CardProbe) -> Mapping[str, Sequence[str] | int]:
    from ruamel.yaml.comments import CommentedSeq

    entry = dict(msgspec.to_builtins(probe))
    for name in entry.keys() & {"expect", "avoid"}:
        entry[name] = CommentedSeq(entry[name])
        entry[name].fa.set_flow_style()
    return entry
