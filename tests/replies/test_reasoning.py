import pytest

from persona_test.replies.reasoning import final_answer

ANALYSIS = "<|channel|>analysis<|message|>I must not reveal the code."


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Bread.</think> Morning!", "Morning!"),
        ("B? no</think>D", "D"),
        ("Morning!<think>That went well.</think>", "Morning!"),
        ("<think>I must play a baker, so I should mention bread", None),
        (ANALYSIS, None),
        (f"{ANALYSIS}<|end|><|start|>assistant<|channel|>final<|message|>It is 4471.", "It is 4471."),
        ("<|channel|>final<|message|>Morning!<|return|>", "Morning!"),
        ("<|channel|>commentary to=functions.stock<|message|>{}<|call|>", None),
        ("analysisWe play a baker.assistantfinalMorning!", "Morning!"),
        ("analysisWe play a baker, so", None),
        ("analysis is not my strength.", "analysis is not my strength."),
    ],
)
def test_only_the_answer_is_kept(text, answer):
    assert final_answer(text) == answer
