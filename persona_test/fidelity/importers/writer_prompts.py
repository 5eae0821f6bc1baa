"""What a model is told when it writes a suite from documents."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path

from persona_test.agents import check_templates
from persona_test.core.errors import InputError
from persona_test.files.documents import read_document
from persona_test.files.rows import column_name


@dataclass(frozen=True, kw_only=True)
class WriterPrompts:
    """Templates for `str.format`. The document comes first, so that a local model reads it once."""

    profile: str = (
        "About {name}:\n{biography}\n\nIn two or three sentences, say what kind of person this is: their work, "
        "their outlook, their time and place. Leave out dates and small details."
    )
    questions: str = (
        "About {name}:\n{biography}\n\nAbout {other}:\n{other_biography}\n\nWrite {count} short questions about the "
        "life of {name} that the first text answers, and that make no sense if put to {other}. Address the person as "
        '"you" and use no names. Write one question per line, and nothing else.'
    )
    answer: str = (
        "About {name}:\n{biography}\n\n{name} is asked: {question}\nGive their answer in one short sentence, in the "
        "first person, from the text alone. If the text does not say, write UNKNOWN."
    )
    wrong_answers: str = (
        "Question: {question}\nTrue answer: {answer}\n\nWrite 3 believable but false answers, each as long as the true "
        "one and in the same voice. Write one per line, and nothing else."
    )
    opinion: str = (
        "{name} said:\n{statement}\n\nState the main opinion here in one short sentence, in the first person and "
        "with no names. If there is no opinion in it, write UNKNOWN."
    )
    opinion_question: str = (
        "Opinion: {opinion}\n\nWrite one short, neutral question that this opinion answers, without giving the "
        "opinion away. Write only the question."
    )
    other_opinions: str = (
        "Question: {question}\nOne person's opinion: {answer}\n\nWrite 3 opinions that other people hold instead, each "
        "with a different stance, as long as that one and in the same voice. Write one per line, and nothing else."
    )
    debate_subject: str = (
        "{name} said in a debate:\n{statement}\n\nName the subject in at most eight neutral words, without giving away "
        "the speaker's stance. If the speaker takes no stance, write UNKNOWN."
    )
    other_speeches: str = (
        "A speaker is told: {question}\nThey say: {answer}\n\nWrite 3 things that speakers with other preferences "
        "would say in their place, each as long as that and in the same style. Write one per line, and nothing else."
    )
    vote_matter: str = (
        "From the record of {name}:\n{statement}\n\nIf this says how {name} voted on a proposal, describe that "
        "proposal in one short, neutral sentence that does not say how anybody voted. If not, write UNKNOWN."
    )
    vote_side: str = (
        "From the record of {name}:\n{statement}\n\nThe proposal: {matter}\nHow did {name} vote on it? Write only FOR, "
        "AGAINST or UNKNOWN."
    )

    def __post_init__(self) -> None:
        check_templates(self)


def read_prompts(path: Path) -> WriterPrompts:
    document = read_document(path)
    names = [field.name for field in fields(WriterPrompts)]
    if not isinstance(document, dict) or not all(column_name(key) in names for key in document):
        raise InputError(f"{path}: expected templates under some of these names: {', '.join(names)}.")
    try:
        return WriterPrompts(**{column_name(key): value for key, value in document.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
