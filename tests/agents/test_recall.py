import datetime
import math
import random
from collections import UserList

import pytest

from persona_test.agents.recall import MemoryIndex, PositiveBM25, _Indexes, recall, tokenize
from persona_test.suites import Memory


def found(texts, query, limit=5):
    return [memory.text for memory in recall(tuple(map(Memory, texts)), query, limit=limit)]


@pytest.mark.parametrize(
    ("texts", "query", "expected"),
    [
        (["my dog rex", "tax is high"], "dog", ["my dog rex"]),
        (["my dog rex", "tax is high"], "opera", []),
        (["my dog rex", "tax is high"], "Is my opera long?", []),
        ([], "dog", []),
        (["...", "🙂"], "dog", []),
        (["my dog"], "", []),
        (["a dog", "tax", "my dog"], "Dog?", ["a dog", "my dog"]),
        (["我养了一只小狗", "税太高了"], "小狗", ["我养了一只小狗"]),
        (["税太高了", "犬が好きです"], "犬", ["犬が好きです"]),
        (["मुझे हिन्दी पसंद है", "हाँ नदी"], "हिन्दी", ["मुझे हिन्दी पसंद है"]),
        (["Zoë’s café", "the cafe"], "CAFE\u0301", ["Zoë’s café"]),
        (["my dog’s bowl", "tax"], "dog's 🙂", ["my dog’s bowl"]),
    ],
)
def test_recall(texts, query, expected):
    assert found(texts, query) == expected


def test_a_devanagari_word_stays_one_token():
    assert tokenize("हिन्दी") == ["हिन्दी"]


def test_a_score_worked_by_hand():
    # One of two documents matches, so the IDF is ln 2. It has 3 words against a mean of 2, and the term twice.
    index = MemoryIndex([Memory("dog dog rex"), Memory("tax")])
    assert list(index.scores("dog")) == pytest.approx([math.log(2) * 2 * 2.5 / (2 + 1.5 * (0.25 + 0.75 * 1.5)), 0])


def test_postings_give_the_scores_and_order_of_rank_bm25():
    rng = random.Random(0)
    words = [f"w{number}" for number in range(400)]
    texts = [" ".join(rng.choices(words, [1 / (n + 1) for n in range(400)], k=rng.randint(1, 30))) for _ in range(600)]
    texts.append("w5 " * 300)
    index, library = MemoryIndex(list(map(Memory, texts))), PositiveBM25([text.split() for text in texts])
    for _ in range(20):
        query = [*rng.sample(words[:80], 6), "absent"]
        expected = library.get_scores(query)
        assert index.scores(" ".join(query)) == pytest.approx(expected)
        best = sorted(range(len(texts)), key=lambda row: -round(expected[row], 9))[:5]
        assert [memory.text for memory in index.search(" ".join(query), limit=5, before=None)] == [
            texts[n] for n in best
        ]


def test_late_memories_leave_their_places_to_earlier_ones():
    day = datetime.date(2024, 1, 2)
    memories = (
        Memory("dog", day),
        Memory("dog", day.replace(day=3)),
        Memory("a dog", day.replace(day=1)),
        Memory("my old dog"),
    )
    assert recall(memories, "dog", limit=2, before=day) == list(memories[2:])


def test_an_index_is_built_once_and_the_least_used_goes_when_memory_is_full():
    first, second, third = (tuple(Memory(f"word {n}") for n in range(50)) for _ in range(3))
    indexes = _Indexes(2 * MemoryIndex(first).size)
    kept = indexes.get(first)
    dropped = indexes.get(second)
    assert indexes.get(first) is kept
    indexes.get(third)
    assert indexes.get(first) is kept
    assert indexes.get(second) is not dropped


def test_an_index_comes_back_from_disk_unchanged(monkeypatch):
    class Stored(UserList):
        """As a suite's memories: neither a list nor a tuple."""

    people = [Stored(Memory(f"I keep {n} goats and {p * n % 7} hens.") for n in range(30)) for p in range(1, 4)]
    monkeypatch.setattr("persona_test.agents.recall._of_files", _Indexes(1))
    first = [recall(memories, "3 goats", limit=4) for memories in people]
    monkeypatch.setattr(MemoryIndex, "__init__", None)
    assert [recall(memories, "3 goats", limit=4) for memories in people] == first != [first[0]] * 3
