"""The part of `init` that deals with character cards: finding them, writing their probes and estimating a run."""

from __future__ import annotations

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from persona_test.conversations import Character, load_persona, load_probes
from persona_test.conversations.importers.personas import CARD_SUFFIXES, PROSE_SUFFIXES
from persona_test.conversations.probes.file import SUFFIX, ProbeFile, read_probe_file, write_probe_file
from persona_test.conversations.probes.writing import Update, Writer, update_probes
from persona_test.core.errors import InputError, require
from persona_test.core.secrets import redact
from persona_test.models.options import DEFAULT_CACHE_DIR, DEFAULT_MODEL
from persona_test.reports import printable

if TYPE_CHECKING:
    from persona_test.models import Model

PROBES = Path("persona_specs", "probes")
_COPIES = Path("characters")
# Files of any project, some of which would load as a character.
_NOT_CARDS = ("readme", "license", "changelog", "contributing", "requirements", "package", "composer", "manifest", ".")
_PROJECT_FILES = ("pyproject.toml", "pytest.ini", "setup.cfg", "package.json", "persona_specs", ".git", "*.py")
_USUAL_REPLY_TOKENS = 60


@dataclass(frozen=True)
class _Card:
    character: Character
    source: Path
    # Where CI will find the card, and the card's probe file.
    kept_at: Path
    probe_file: Path


class Cards:
    """The cards that `init` works on.

    Attributes:
        paths: The files that it will write.
    """

    def __init__(self, project: Path, cards: Sequence[_Card]) -> None:
        self._project, self._cards = project, cards
        self.paths = [os.path.relpath(path, project) for card in cards for path in (card.kept_at, card.probe_file)]

    @classmethod
    def named(cls, paths: Sequence[Path]) -> Cards:
        """The cards of these files and folders. The project is the current folder.

        Raises:
            InputError: A file is no character, or a folder holds none.
        """
        known = {card.resolve(): probe_file for probe_file, card in _probe_files(Path())}
        cards: list[_Card] = []
        for source, character in (found for path in paths for found in _loaded(path)):
            # A card is often saved both as JSON and as a picture.
            if any(other.character == character for other in cards):
                continue
            is_inside = source.resolve().is_relative_to(Path.cwd())
            kept_at = source.resolve().relative_to(Path.cwd()) if is_inside else _COPIES / source.name
            if not is_inside and any(other.kept_at == kept_at for other in cards):
                kept_at = _COPIES / character.id / source.name
            names = (f"{character.id}{f'-{number}' * (number > 1)}{SUFFIX}" for number in range(1, len(cards) + 2))
            free = next(PROBES / name for name in names if all(other.probe_file.name != name for other in cards))
            is_ours = kept_at.resolve() in known
            if not is_inside and kept_at.exists() and not is_ours and kept_at.read_bytes() != source.read_bytes():
                raise InputError(f"{source} would be copied over {kept_at}. Move it into the project yourself.")
            cards.append(_Card(character, source, kept_at, known.get(kept_at.resolve(), free)))
        return cls(Path(), cards)

    @classmethod
    def known_in(cls, project: Path) -> Cards | None:
        """The cards that already have probe files in a project."""
        cards = [_Card(load_persona(card), card, card, probe_file) for probe_file, card in _probe_files(project)]
        return cls(project, cards) if cards else None

    def write(self, model: str | None, secrets: Sequence[str]) -> None:
        """Write or update each card's probe file, and print what changed."""
        with contextlib.ExitStack() as stack:
            writer = Writer(functools.cache(lambda: self._open_writer(model or DEFAULT_MODEL, stack)))
            for card in self._cards:
                self._write_one(card, writer, secrets)
        if writer.failure:
            print(f"\nRules wrote the remaining questions, because the model could not: {redact(writer.failure)}")

    def _write_one(self, card: _Card, writer: Writer, secrets: Sequence[str]) -> None:
        # CI sees only the project, so a card from elsewhere is copied into it.
        if card.source.resolve() != card.kept_at.resolve():
            card.kept_at.parent.mkdir(parents=True, exist_ok=True)
            card.kept_at.write_bytes(card.source.read_bytes())
            print(f"wrote {card.kept_at.as_posix()}")
        place = Path(os.path.relpath(card.kept_at, card.probe_file.parent)).as_posix()
        old = read_probe_file(card.probe_file) if card.probe_file.exists() else ProbeFile(card=place)
        update = update_probes(replace(card.character, id=card.probe_file.stem), old, secrets=secrets, writer=writer)
        update.file.card = place
        if update.file != old:
            card.probe_file.parent.mkdir(parents=True, exist_ok=True)
            write_probe_file(card.probe_file, update.file)
        print(printable(f"{'wrote' if update.file != old else 'kept ':<6}{card.probe_file.as_posix()}"), flush=True)
        for line in _summary(update):
            print(printable(f"        {line}"), flush=True)

    def _open_writer(self, name: str, stack: contextlib.ExitStack) -> Model:
        from persona_test.models import ModelPool

        if name.startswith("hf:"):
            require("torch", extra="local")
        print(printable(f"Writing questions with {redact(name)}..."), flush=True)
        return stack.enter_context(ModelPool(cache_dir=self._project / DEFAULT_CACHE_DIR)).model(name, role="writer")


def is_card_or_cast(path: Path) -> bool:
    """Whether a path is a card or a folder of cards, and not a project's folder."""
    if not path.is_dir():
        return path.is_file() or path.suffix.lower() in CARD_SUFFIXES
    for file in _candidates(path):
        with contextlib.suppress(InputError):
            return bool(load_persona(file))
    return False


def cost_of_a_run(project: Path, max_tokens: int) -> str:
    """The calls and tokens of one run of the starter, in words."""
    interviews = load_probes(project / PROBES).interviews()
    reply, calls, tokens = min(max_tokens, _USUAL_REPLY_TOKENS), 0, 0
    for interview in interviews:
        prompt = _tokens(interview.persona.profile + interview.persona.greeting)
        for line in interview.script:
            prompt += _tokens(line)
            calls, tokens, prompt = calls + 1, tokens + prompt, prompt + reply
    return (
        f"Cost of a run: {calls:,} calls in {len(interviews)} conversations, with about {round(tokens, -3):,} tokens "
        f"in and at most {calls * max_tokens:,} out.\nA judge adds three calls for each. `persona-test plan` gives the "
        "price in dollars."
    )


def _tokens(text: str) -> int:
    return len(text.encode()) // 4 + 4


def _summary(update: Update) -> Iterator[str]:
    if update.added:
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(probe.kind for probe in update.added).items())
        writers = Counter(probe.by for probe in update.added)
        yield f"Added {len(update.added)} probes: {kinds}."
        if writers["model"] or writers["rule"]:
            yield f"Of the questions about facts, the model wrote {writers['model']} and a rule {writers['rule']}."
    for line in dict.fromkeys(probe.line for probe in update.retired):
        yield f'Retired the probes of a line that is gone, changed or now secret: "{line}"'
    share = update.covered / max(1, update.lines)
    yield f"The probes cover {update.covered} of the card's {update.lines} lines ({share:.0%})."
    yield from update.messages


def _probe_files(project: Path) -> Iterator[tuple[Path, Path]]:
    """Each probe file, with the path of its card."""
    for path in sorted((project / PROBES).glob(f"*{SUFFIX}")):
        yield path, Path(os.path.normpath(path.parent / read_probe_file(path).card))


def _candidates(folder: Path) -> list[Path]:
    # Any text loads as a character, so in a project only the formats that are made for cards count.
    is_project = any(next(folder.glob(pattern), None) for pattern in _PROJECT_FILES)
    suffixes = set(CARD_SUFFIXES) - set(PROSE_SUFFIXES if is_project else ())
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and path.suffix.lower() in suffixes)
    return [path for path in files if not path.name.casefold().startswith(_NOT_CARDS)]


def _loaded(path: Path) -> Iterator[tuple[Path, Character]]:
    if not path.is_dir():
        yield path, load_persona(path)
        return
    if not is_card_or_cast(path):
        raise InputError(f"{path} holds no character card ({', '.join(CARD_SUFFIXES)}).")
    for file in _candidates(path):
        try:
            yield file, load_persona(file)
        except InputError as error:
            print(printable(f"Left out {error}"))
