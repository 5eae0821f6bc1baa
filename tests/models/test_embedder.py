import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

from persona_test.core.errors import FatalModelError, InputError
from persona_test.models import Embedder
from persona_test.models.local._files import fetch_files

TEXTS = ["My dog is ill.", "The puppy needs a vet, and soon, I fear.", "Taxes are too high.", "", "My dog is ill."]


@pytest.fixture(scope="module")
def embedder():
    return Embedder()


@pytest.mark.real_model
def test_rows_are_those_of_each_text_encoded_alone(embedder):
    folder = fetch_files(embedder.name).weights
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    for text, row, tokens in zip(TEXTS, embedder.embed(TEXTS), embedder.embed_tokens(TEXTS, layer=2), strict=True):
        with torch.no_grad():
            states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states
        assert row == pytest.approx(torch.nn.functional.normalize(states[-1].mean(1))[0].numpy(), abs=1e-4)
        assert tokens == pytest.approx(torch.nn.functional.normalize(states[2][0]).numpy(), abs=1e-4)


@pytest.mark.real_model
def test_like_meanings_lie_close(embedder):
    dog, puppy, taxes = embedder.embed(TEXTS[:3])
    assert dog @ puppy > dog @ taxes + 0.2


@pytest.mark.real_model
def test_odd_input(embedder):
    assert embedder.embed([]).shape == (0, 384)
    assert embedder.embed_tokens(["word " * 1000])[0].shape == (256, 384)
    assert np.isfinite(embedder.embed(["\ud800 李 🙂"])).all()
    with pytest.raises(InputError, match="no layer 7"):
        embedder.embed_tokens(["a"], layer=7)
    with pytest.raises(InputError, match="list of texts"):
        embedder.embed("one text")


def test_an_unknown_encoder_is_named():
    with pytest.raises(FatalModelError, match=r"\./nothing"):
        Embedder("./nothing").embed(["a"])


def test_making_one_imports_nothing_heavy():
    script = "import sys, persona_test.models as m; m.Embedder(); assert not {'torch', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
