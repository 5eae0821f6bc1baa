import pytest

from persona_test.models.local.entailment import infer

MODEL = "cross-encoder/nli-deberta-v3-small"


@pytest.mark.real_model
def test_the_probabilities_are_those_of_transformers_at_any_length():
    import transformers

    plain = transformers.pipeline("text-classification", MODEL, top_k=None, dtype="float32")
    pairs = [("I have a dog, and we walk far. " * times, "I have no pets.") for times in (1, 16, 30, 2)]
    for (premise, hypothesis), found in zip(pairs, infer(MODEL, pairs), strict=True):
        expected = {each["label"]: each["score"] for each in plain({"text": premise, "text_pair": hypothesis})}
        assert found._asdict() == pytest.approx(expected, abs=1e-5)
