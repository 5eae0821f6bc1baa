"""Runs one discussion between agents."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from persona_test.agents import Cast
from persona_test.core import VERSION
from persona_test.core.errors import InputError
from persona_test.core.recording import SideWork, side_work, together
from persona_test.core.seeding import digest, seeded
from persona_test.deliberation._discussion import Discussion, Seat
from persona_test.deliberation._prompts import DeliberationPrompts
from persona_test.deliberation._scenario import OPEN_DISCUSSION
from persona_test.deliberation._transcript import Opinions, Transcript, Turn, display_names
from persona_test.deliberation._transcript_files import save_transcript
from persona_test.deliberation._turn_taking import Floor
from persona_test.files.provenance import Provenance
from persona_test.models import PromptTooLong
from persona_test.replies.languages import SENTENCE_END
from persona_test.replies.turns import own_words
from persona_test.suites import Persona, Question

# Low enough that a reply of that many words ends before its token limit.
_WORDS_PER_TOKEN = 0.6
_TURNS_SUMMED_UP = 8

# Several casts can hold the same discussion on one model. The first to finish gets the plain file name.
_saved: dict[Path, str] = {}


@dataclass(frozen=True)
class Contribution:
    """One member's part in a discussion that has been held."""

    seat: Seat
    transcript: Transcript
    cast: Cast = field(repr=False)

    @property
    def texts(self) -> list[str]:
        """What the member said, turn by turn."""
        return [turn.text for turn in self.transcript.turns if turn.speaker == self.seat.persona.id]


def take_part(seat: Seat, cast: Cast) -> Contribution:
    """Run the seat's discussion, once for all its seats and checks. A seat in a transcript runs nothing.

    Args:
        seat: The case.
        cast: The `cast` fixture.

    Returns:
        The member's contribution, for `QualityIndex`. It has the member's `texts` and the whole `transcript`.
    """
    source = seat.discussion
    return Contribution(seat, source if isinstance(source, Transcript) else simulate(source, cast), cast)


def simulate(discussion: Discussion, cast: Cast) -> Transcript:
    """Run a discussion, once per cast however many cases and checks ask for it.

    Args:
        discussion: The plan.
        cast: Makes the members' agents.

    Returns:
        The transcript, which is also saved if the plan names a folder.

    Raises:
        InputError: If the turn-taking function or the moderator returns something of the wrong kind.
    """

    def hold() -> Transcript:
        transcript = _Meeting(discussion, cast).hold()
        if discussion.save_to:
            _save(transcript, discussion.save_to / _file_name(cast.model.name.partition("@")[0]))
        return transcript

    return cast.once(("discussion", discussion), hold)


class _Member:
    """One member's view. It only ever grows at its end, so that each prompt extends the one before."""

    def __init__(self, persona: Persona, briefing: str) -> None:
        self.persona = persona
        # A system turn is never dropped to fit the context length.
        self.history = [{"role": "system", "content": briefing}]
        # What others have said since this member last spoke.
        self.heard: list[str] = []

    def question(self, name: str, text: str, options: Sequence[str] = ()) -> Question:
        return Question(name, self.persona, text, options, context="\n".join(self.heard), ordered=True)

    def spoke(self, asked: Question, said: str) -> None:
        prompt = "\n\n".join(part for part in (asked.context, asked.text) if part)
        self.history += [{"role": "user", "content": prompt}, {"role": "assistant", "content": said}]
        self.heard = []


class _Meeting:
    def __init__(self, discussion: Discussion, cast: Cast) -> None:
        self._discussion, self._cast = discussion, cast
        self._scenario, self._rules, self._prompts = discussion.scenario, discussion.rules, discussion.rules.prompts
        self._names = display_names(discussion.panel, taken=[self._prompts.moderator_name])
        self._members = {persona.id: _Member(persona, self._briefing()) for persona in discussion.panel}
        sampling = {} if self._rules.temperature is None else {"temperature": self._rules.temperature}
        self._limits = {"max_tokens": self._rules.max_tokens, "allow_cut_off": True, "allow_empty": True, **sampling}
        self._words = max(1, round(self._rules.max_tokens * _WORDS_PER_TOKEN))
        self._agents = {persona.id: cast.agent(persona).with_settings(**self._limits) for persona in discussion.panel}
        self._random = seeded(cast.seed, "turn-taking", discussion.id, cast.repeat)
        self._turns: list[Turn] = []
        self._shortened: list[str] = []

    def hold(self) -> Transcript:
        opening = self._probe()
        for item in self._scenario.items:
            self._tell(self._prompts.announce.format(item=item))
            for number in range(1, self._rules.rounds + 1):
                self._round(item, number)
        return Transcript(
            id=self._discussion.id,
            title=self._scenario.title,
            speakers=self._discussion.panel,
            turns=self._turns,
            opening=opening,
            shortened_prompts=len(self._shortened),
            arm=self._discussion.arm,
            provenance=self._provenance(),
        )

    def _provenance(self) -> Provenance:
        rules = vars(self._rules) | {"prompts": "default" if self._prompts == DeliberationPrompts() else "custom"}
        settings = {"model": self._cast.model.name} | {
            name: getattr(value, "__name__", type(value).__name__) if callable(value) else str(value)
            for name, value in rules.items()
            if value is not None
        }
        return Provenance(version=VERSION, seed=self._cast.seed, settings=settings)

    def _round(self, item: str, number: int) -> None:
        panel = self._discussion.panel
        spoken: list[Persona] = []
        if self._rules.moderator and (opener := self._rules.moderator(self._floor(item, number, spoken))):
            if not isinstance(opener, str):
                raise InputError(f"The moderator returned {opener!r:.80}. It must return text or None.")
            self._add(Turn(speaker=None, text=_one_line(opener), item=item, round=number))
        while len(spoken) < len(panel):
            speaker = self._rules.turn_taking(self._floor(item, number, spoken))
            if speaker is None:
                break
            if speaker not in panel:
                raise InputError(f"Turn-taking returned {speaker!r:.80}. It must return one of `floor.panel`, or None.")
            self._add(Turn(speaker=speaker.id, text=self._speak(speaker, item), item=item, round=number))
            spoken.append(speaker)
            if self._rules.probe_every == "turn":
                self._turns[-1] = dataclasses.replace(self._turns[-1], opinions=self._probe())
        if spoken and self._rules.probe_every == "round":
            self._turns[-1] = dataclasses.replace(self._turns[-1], opinions=self._probe())

    def _speak(self, speaker: Persona, item: str) -> str:
        member = self._members[speaker.id]
        template = self._prompts.speak_openly if item == OPEN_DISCUSSION else self._prompts.speak
        asked = member.question("turn", template.format(words=self._words, item=item))
        with self._exchange() as work:
            reply = self._agents[speaker.id].ask(asked, history=member.history)
        others = [self._prompts.moderator_name, *(name for key, name in self._names.items() if key != speaker.id)]
        said = _finished(own_words(reply, self._names[speaker.id], others), work)
        member.spoke(asked, said or self._prompts.silence)
        return said

    def _probe(self) -> Opinions:
        asks = [(member, probe) for member in self._members.values() for probe in self._scenario.probes]
        answers = together(
            lambda ask: self._ask_in_private(ask[0], self._prompts.probe.format(question=ask[1].text), ask[1].options),
            asks,
        )
        opinions: dict[str, dict[str, float | None]] = {name: {} for name in self._members}
        for (member, probe), answer in zip(asks, answers, strict=True):
            opinions[member.persona.id][probe.id] = answer
        return opinions

    def _ask_in_private(self, member: _Member, text: str, options: Sequence[str]) -> float | None:
        """The expected position among the options, from 0 to 1.

        A fresh agent answers, so that one with its own memory cannot carry the question into the discussion.
        """
        with self._exchange() as work:
            question = member.question("probe", text, options)
            weights = self._cast.agent(member.persona).weigh(question, history=member.history)
        if work.observed().no_answer:
            return None
        return round(sum(place * weights[option] for place, option in enumerate(options)) / (len(options) - 1), 6)

    def _who_wants_to_speak(self, personas: Sequence[Persona]) -> list[float]:
        text, options = self._prompts.request, (self._prompts.request_no, self._prompts.request_yes)
        return together(lambda persona: self._ask_in_private(self._members[persona.id], text, options) or 0.0, personas)

    def _sum_up(self, item: str) -> str:
        lines = [self._line(turn) for turn in self._turns[-_TURNS_SUMMED_UP:]]
        model = self._cast.model.with_defaults(**self._limits)
        while True:
            fields = {"title": self._scenario.title, "turns": "\n".join(lines), "item": item, "words": self._words}
            try:
                with self._exchange() as work:
                    reply = model([{"role": "user", "content": self._prompts.moderate.format(**fields)}])
                return _finished(reply, work)
            except PromptTooLong:
                if not lines:
                    raise
                lines = lines[(len(lines) + 1) // 2 :]

    def _floor(self, item: str, number: int, spoken: Sequence[Persona]) -> Floor:
        return Floor(
            scenario=self._scenario,
            panel=self._discussion.panel,
            item=item,
            round=number,
            turns=tuple(self._turns),
            spoken=tuple(spoken),
            random=self._random,
            ask_who_wants_to_speak=self._who_wants_to_speak,
            sum_up=lambda: self._sum_up(item),
        )

    def _add(self, turn: Turn) -> None:
        self._turns.append(turn)
        self._tell(self._line(turn), but=turn.speaker)

    def _tell(self, line: str, *, but: str | None = None) -> None:
        for name, member in self._members.items():
            if name != but:
                member.heard.append(line)

    def _line(self, turn: Turn) -> str:
        name = self._prompts.moderator_name if turn.speaker is None else self._names[turn.speaker]
        return self._prompts.line.format(name=name, text=turn.text or self._prompts.silence)

    def _briefing(self) -> str:
        lines = []
        for item in self._scenario.agenda:
            lines += [item.title, *(self._prompts.argument.format(side=a, argument=b) for a, b in item.arguments)]
        fields = {"title": self._scenario.title, "briefing": self._scenario.briefing, "agenda": "\n".join(lines)}
        return self._prompts.briefing.format(**fields)

    @contextmanager
    def _exchange(self) -> Iterator[SideWork]:
        """A discussion's prompts grow with the square of its length, so none is kept in the record."""
        with side_work() as work:
            yield work
        if work.observed().dropped_turns:
            self._shortened.append(self._discussion.id)


def _finished(reply: str, work: SideWork) -> str:
    """Drop the sentence that our own token limit truncated, for which a judge would penalize the speaker."""
    text = _one_line(reply)
    calls = [exchange for exchange in work.observed().transcript if exchange["by"] != "agent"]
    ends = [end.end() for end in SENTENCE_END.finditer(text)]
    return text[: ends[-1]] if ends and calls and calls[-1].get("cut_off") else text


def _one_line(text: str) -> str:
    """A line break would let a speaker forge another's turn."""
    return " ".join(text.split())


def _save(transcript: Transcript, folder: Path) -> None:
    content = digest(transcript.label, transcript.opening, [vars(turn) for turn in transcript.turns])
    path = folder.absolute() / f"{_file_name(f'{transcript.id}.{transcript.arm}')}.json"
    if _saved.setdefault(path, content) != content:
        path = path.with_stem(f"{path.stem}-{content[:8]}")
    save_transcript(path, transcript)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[-80:] or "unnamed"
