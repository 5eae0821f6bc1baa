import pytest

from persona_test.models.local.entailment import infer

# The first is stored in float32, and the second in half precision.
MODELS = ["cross-encoder/nli-deberta-v3-small", "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"]


@pytest.mark.real_model
@pytest.mark.parametrize("name", MODELS)
def test_the_probabilities_are_those_of_transformers_at_any_length(name):
    import transformers

    plain = transformers.pipeline("text-classification", name, top_k=None, dtype="float32")
    pairs = [("I have a dog, and we walk far. " * times, "I have no pets.") for times in (1, 16, 30, 2)]
    for (premise, hypothesis), found in zip(pairs, infer(name, pairs), strict=True):
        expected = {each["label"]: each["score"] for each in plain({"text": premise, "text_pair": hypothesis})}
        if "not_entailment" in expected:
            expected = {"entailment": expected["entailment"], "neutral": expected["not_entailment"], "contradiction": 0}
        assert found._asdict() == pytest.approx(expected, abs=1e-5)
