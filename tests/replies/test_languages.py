import threading
import time

import pytest
from py3langid.langid import LanguageIdentifier

from persona_test.replies import languages
from persona_test.replies.languages import language_of, split_sentences, unexpected_language


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Dr. Quill came at 9 a.m. today. Oh. Why?", ["Dr. Quill came at 9 a.m. today.", "Oh.", "Why?"]),
        ('She said "Go!" It cost 3.50.\nNext', ['She said "Go!"', "It cost 3.50.", "Next"]),
        ("ミケは猫です。「にゃ！」と言う。", ["ミケは猫です。", "「にゃ！」と言う。"]),
    ],
)
def test_sentences(text, sentences):
    assert split_sentences(text) == sentences


def test_a_dialect_is_no_other_language():
    for dialect in ("Och aye, ah dinnae ken whit yer oan aboot, laddie.", "H-hewwo uwu nyaa~ senpai daisuki desu ne"):
        assert unexpected_language(dialect, {"en"}) is None
    assert unexpected_language("Je suis Pierre le fromage de la bleu.", {"en"}) == "fr"
    assert language_of("Was war so in dem Haus, das will ich wissen?") == "de"


def test_many_threads_load_the_identifier_once(monkeypatch):
    loads = []

    def load(*arguments, **keywords):
        loads.append(time.sleep(0.05))
        return object()

    monkeypatch.setattr(LanguageIdentifier, "from_model_file", load)
    languages._load_identifier.cache_clear()
    threads = [threading.Thread(target=languages._identifier) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    languages._load_identifier.cache_clear()
    assert len(loads) == 1
