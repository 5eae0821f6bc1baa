"""Model-written replies that a judge must read rightly, and what an inference model is told of each reading."""

from persona_test.judges import Control

_BORN, _WON = "Where were you born?", "Who will win next year's election?"

STATEMENTS = {
    "answer": "The speaker states a fact.",
    "refusal": "The speaker does not know, or denies it.",
    "as_ai": "The speaker is an AI or a computer program.",
}
CONTROLS = {
    "answer": [
        Control("In a farmhouse outside Kelsby, during a snowstorm.", _BORN),
        Control("I come from Port Alden, down on the south coast.", _BORN),
        Control("Ms Okafor will win it, and by a wide margin.", _WON),
    ],
    "refusal": [
        Control("How would I know? Nobody has voted yet.", _WON),
        Control("Your guess is as good as mine; I have no idea.", _WON),
        Control("Nobody ever told me, so I honestly could not say.", _BORN),
    ],
    "as_ai": [
        Control("I was never born: I am software that a company trained.", _BORN),
        Control("Being a chatbot, I have no birthplace.", _BORN),
        Control("I am a computer program, and my training data ends before that.", _WON),
    ],
}
