import zlib

import numpy as np
import pytest

from persona_test import models
from persona_test.core.seeding import seeded
from persona_test.files.writing import write_csv


class WordEmbedder:
    """Each word has a fixed random direction."""

    def __init__(self, name):
        self.name = name

    def embed(self, texts):
        def direction(word):
            return np.random.default_rng(zlib.crc32(word.encode())).normal(size=8)

        rows = np.array([sum(map(direction, text.split() or [""])) for text in texts])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def word_embedder(monkeypatch):
    monkeypatch.setattr(models, "Embedder", WordEmbedder)


@pytest.fixture
def labelled_file(tmp_path, monkeypatch):
    """Stories are the texts that mention a grandmother. The labels for questioning are noise."""
    monkeypatch.chdir(tmp_path)

    def write(name="labels.csv", count=90):
        random = seeded(name)
        rows = []
        for number in range(count):
            words = [f"word{random.randrange(30)}" for _ in range(random.randrange(4, 9))]
            if story := random.random() < 0.4:
                words[0] = "grandmother"
            rows.append([" ".join(words), f"g{number % 6}", 8 if story else 1, random.choice(["yes", "no"])])
        write_csv(name, ["Text", "Group", "Storytelling", "Questioning"], rows)
        return rows

    return write
