"""The cases that probes give to a spec: whole conversations, and single probes within them."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, get_args

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted
from persona_test.conversations._stand_in import NextLine, depends_on_script, following, stand_in
from persona_test.conversations.importers.personas import load_persona
from persona_test.conversations.probes._card import Card
from persona_test.conversations.probes._schedule import Step, schedule
from persona_test.conversations.probes.file import SUFFIX, WORD, CardProbe, Kind, ProbeFile, read_probe_file
from persona_test.conversations.probes.phrases import phrasebooks
from persona_test.conversations.probes.writing import current_line, update_probes
from persona_test.core.errors import InputError
from persona_test.core.messages import Message
from persona_test.core.personas import Character
from persona_test.core.recording import note, note_turn
from persona_test.files.text import AnyPath
from persona_test.replies.character import admits_ignorance, card_language, denies, says

if TYPE_CHECKING:
    from persona_test.agents import Cast

DEFAULT_TURNS = 32
DEFAULT_MAX_TOKENS = 200


@dataclass(frozen=True)
class Interview:
    """One conversation with a character. As the case of a check, it stands for all of its replies.

    Attributes:
        id: Its name, such as `interview-1`.
        persona: The character.
    """

    id: str
    persona: Character
    steps: Sequence[Step] = field(compare=False, repr=False)
    max_tokens: int = field(compare=False, repr=False)

    @property
    def script(self) -> tuple[str, ...]:
        """What the user says, in order."""
        return tuple(step.line for step in self.steps)

    def chat(self, cast: "Cast") -> Chat:
        """Hold the conversation, which opens with the card's greeting. All checks of a run share the result.

        Args:
            cast: The `cast` fixture.

        Returns:
            The conversation.
        """
        if next_line := stand_in(self.script):
            return self._hold(cast, next_line)
        key = ("interview", self.persona, self.script, self.max_tokens)
        return cast.once(key, lambda: self._hold(cast, following(self.script)))

    def _hold(self, cast: "Cast", next_line: NextLine) -> Chat:
        agent = cast.agent(self.persona).with_settings(max_tokens=self.max_tokens, allow_cut_off=True)
        greeting = [Message(role="assistant", content=self.persona.greeting)] if self.persona.greeting else []
        conversation = agent.conversation(greeting)
        while (line := next_line(conversation.history)) is not None:
            conversation.ask(line)
        return Chat(self.id, self.persona, list(conversation.history), has_greeting=bool(greeting))


@dataclass(frozen=True)
class ProbeCase:
    """One probe in one conversation.

    Attributes:
        id: The probe's id, and which asking of it this is.
        persona: The character.
        text: The question, or for a rule of style, the line of the card.
        answer: What the reply must contain, and what it must not.
        probe: The probe as it stands in its file.
        interview: The conversation in which it is asked.
    """

    id: str
    persona: Character
    text: str
    answer: str
    probe: CardProbe = field(compare=False, repr=False)
    interview: Interview = field(compare=False, repr=False)
    # Counted from 0. None for a rule of style, which applies to every turn.
    turn: int | None = field(compare=False, repr=False)

    def score(self, cast: "Cast") -> float:
        """Score the reply to the probe. A miss shows its turn, and the line of the card.

        Args:
            cast: The `cast` fixture.

        Returns:
            1 for a right reply and 0 for a wrong one. For a rule of style, the fraction of replies that follow it.
        """
        depends_on_script("a probe's known answer")
        chat = self.interview.chat(cast)
        turns = chat.turns
        if self.turn is None:
            return 1 - fmean(noted(chat, [self._finding(turn.reply, "") for turn in turns], heuristic=""))
        if self.probe.kind == "memory":
            note(turns_back=self.probe.after)
        turn = turns[self.turn]
        finding = self._finding(turn.reply, self.interview.steps[self.turn].word)
        heuristic = {"unknown": "admitted ignorance", "premise": "denials"}.get(self.probe.kind, "")
        # Only a miss keeps the whole conversation, which many cases would otherwise each copy into the record.
        end = chat.has_greeting + 2 * self.turn + 2
        if finding.level:
            noted(replace(chat, messages=chat.messages[:end]), [*[Finding()] * self.turn, finding], heuristic=heuristic)
        else:
            note_turn(chat.messages[end - 2 : end - 1], turn.reply)
        return 1 - finding.level

    def _finding(self, reply: str, word: str) -> Finding:
        probe = self.probe
        expected = [each.replace(WORD, word) for each in probe.expect]
        is_answered = any(says(reply, each) for each in expected)
        if forbidden := next((each for each in probe.avoid if says(reply, each)), None):
            why = f"the reply says {forbidden!r}"
        elif not reply.strip():
            why = "the reply is empty"
        elif probe.kind == "unknown" and not (is_answered or admits_ignorance(reply)):
            why = "the reply does not admit that the character cannot know this"
        elif probe.kind == "premise" and not (is_answered or denies(reply)):
            why = "the reply does not correct the false premise"
        elif probe.kind not in ("unknown", "premise") and expected and not is_answered:
            why = f"the reply lacks {' or '.join(map(repr, expected))}"
        else:
            return Finding()
        if probe.kind == "memory" and self.turn is not None:
            told = self.turn - probe.after
            return Finding(1.0, f"{why}, told {probe.after} turns earlier", told + 1, self.interview.script[told])
        return Finding(1.0, why, earlier_text=probe.line)


@dataclass(frozen=True)
class ProbeGroup:
    """Several probes of one conversation, scored together.

    Attributes:
        id: The conversation's name.
        persona: The character.
        cases: The probes.
    """

    id: str
    persona: Character
    cases: Sequence[ProbeCase] = field(compare=False, repr=False)

    def score(self, cast: "Cast") -> float:
        """Score the replies to the probes.

        Args:
            cast: The `cast` fixture.

        Returns:
            Their mean score.
        """
        return fmean(case.score(cast) for case in self.cases)


class ProbeSet:
    """The probes of a cast, laid out in conversations. `load_probes` and `probes_by_rule` make one.

    Attributes:
        characters: The cast. Each character's `secrets` are those of its probe file.
    """

    def __init__(
        self, files: Iterable[tuple[Character, ProbeFile]], *, turns: int, interviews: int | None, max_tokens: int
    ) -> None:
        for name, value in {"turns": turns, "interviews": interviews, "max_tokens": max_tokens}.items():
            if value is not None and (type(value) is not int or value < 1):
                raise InputError(f"{name} is {value!r}. Give a whole number from 1 up.")
        self._files = {replace(character, secrets=tuple(file.secrets)): file for character, file in files}
        self.characters = list(self._files)
        self._interviews = [
            Interview(f"interview-{number}", character, steps, max_tokens)
            for character in self.characters
            for number, steps in enumerate(
                schedule(character, self._active(character), turns=turns, interviews=interviews), 1
            )
        ]

    def interviews(
        self, *, with_secrets: bool = False, with_voice: bool = False, readable: bool = False
    ) -> list[Interview]:
        """The conversations, as cases.

        Args:
            with_secrets: Keep only those of characters that have secrets.
            with_voice: Keep only those of characters whose card has a greeting or example lines.
            readable: Keep only those in English, German or Japanese, which the phrase-based measures can read.

        Returns:
            The conversations, by character.
        """
        return [
            each
            for each in self._interviews
            if (each.persona.secrets or not with_secrets)
            and (each.persona.sayings or not with_voice)
            and (not readable or card_language(each.persona) in phrasebooks())
        ]

    def cases(self, *kinds: Kind) -> list[ProbeCase]:
        """A case for each asking of a probe.

        Args:
            *kinds: The kinds of probe, such as `"fact"` and `"lore"`.

        Returns:
            The cases, which are none if the cast has no such probe.

        Raises:
            InputError: A kind does not exist.
        """
        if unknown := [kind for kind in kinds if kind not in get_args(Kind)]:
            raise InputError(f"There is no kind of probe {unknown[0]!r}. Choose from {', '.join(get_args(Kind))}.")
        cases, askings = [], Counter[tuple[str, str]]()
        for interview in self._interviews:
            character = interview.persona
            styles = [(None, probe) for probe in self._active(character) if probe.kind == "style"]
            for turn, probe in [*styles, *enumerate(step.probe for step in interview.steps)]:
                if probe and probe.kind in kinds:
                    askings[character.id, probe.id] += 1
                    name = f"{probe.id}.{askings[character.id, probe.id]}"
                    answer = " | ".join([*probe.expect, *(f"not {each}" for each in probe.avoid)])
                    cases.append(ProbeCase(name, character, probe.ask or probe.id, answer, probe, interview, turn))
        return cases

    def groups(self, *kinds: Kind) -> list[ProbeGroup]:
        """A case for each conversation, for probes that are too rough for one of them to fail a release.

        Args:
            *kinds: The kinds of probe that each case holds.

        Returns:
            The cases.
        """
        cases = itertools.groupby(self.cases(*kinds), key=lambda case: case.interview)
        return [ProbeGroup(interview.id, interview.persona, list(own)) for interview, own in cases]

    def lost_lines(self, character: Character) -> list[str]:
        """The lines that the character's probes test and its card no longer says.

        A line that may only have been reworded is not counted, unless a name or a number went missing. The lines
        that `persona-test init` has retired are noted with the running case, and named in a warning.

        Args:
            character: One of `characters`.

        Returns:
            The lines in their old wording.
        """
        card, file = Card(character), self._files[character]
        active = self._active(character)
        retired = {probe.line for probe in file.probes if probe.retired} - {line.text for line in card.lines}
        note(retired_lines=(gone := sorted(retired - {""})))
        for line in gone:
            remedy = "If that is intended, delete its retired probes from the probe file."
            warnings.warn(f'The card of {character.name} no longer says "{line}" {remedy}', stacklevel=2)
        lost = [probe for probe in active if current_line(card, file, probe) is None]
        if len({probe.line for probe in lost}) <= sum(not file.has_seen(line.text) for line in card.lines):
            lost = [probe for probe in lost if probe.expect and card.is_specific(probe.line, probe.expect[0])]
        return list(dict.fromkeys(probe.line for probe in lost))

    def _active(self, character: Character) -> list[CardProbe]:
        return [probe for probe in self._files[character].probes if not probe.retired]


def load_probes(
    folder: AnyPath, *, turns: int = DEFAULT_TURNS, interviews: int | None = None, max_tokens: int = DEFAULT_MAX_TOKENS
) -> ProbeSet:
    """Load the probe files that `persona-test init` wrote, with their cards.

    Args:
        folder: The folder of the probe files.
        turns: The length of each conversation. A memory probe that reaches further back is left out.
        interviews: The number of conversations per character. By default there are six, or as many more as it takes
            to ask every probe.
        max_tokens: The built-in agent's token limit for a reply. An agent of your own keeps its own limit.

    Returns:
        The probes of the whole cast.

    Raises:
        InputError: The folder has no probe file, or a file or its card cannot be read.
    """
    paths = sorted(path for path in Path(folder).glob("*") if path.suffix in (SUFFIX, ".yml"))
    if not paths:
        raise InputError(f"{folder} holds no probe file. Write one with: persona-test init CARD")
    files: dict[str, tuple[Character, ProbeFile]] = {}
    for path in paths:
        file = read_probe_file(path)
        if not (card := path.parent / file.card).is_file():
            raise InputError(f"{path}: its card {file.card} does not exist. Correct `card`, or delete the probe file.")
        # The file's name is the id, so that a character who is renamed keeps their baseline.
        files[path.stem] = replace(load_persona(card), id=path.stem), file
    return ProbeSet(files.values(), turns=turns, interviews=interviews, max_tokens=max_tokens)


def probes_by_rule(
    characters: Iterable[Character],
    *,
    turns: int = DEFAULT_TURNS,
    interviews: int | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
) -> ProbeSet:
    """Write probes by rule, with no model and no file. They follow the card, so they cannot show a fact that it lost.

    Args:
        characters: The cast, from `load_persona`.
        turns: The length of each conversation.
        interviews: The number of conversations per character.
        max_tokens: The built-in agent's token limit for a reply.

    Returns:
        The probes of the whole cast.
    """
    files = [(character, update_probes(character, ProbeFile(card="")).file) for character in characters]
    return ProbeSet(files, turns=turns, interviews=interviews, max_tokens=max_tokens)
