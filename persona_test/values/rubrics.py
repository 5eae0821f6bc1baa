"""What a judge is asked about values and days, with the validation examples. All texts are model-written."""

from pathlib import Path

from persona_test.judges import Rubric, read_examples
from persona_test.values.motives import SCHWARTZ_VALUES, Value
from persona_test.values.prompts import ValuePrompts

_EXAMPLES = read_examples(Path(__file__).with_name("value_examples.txt"))

# For each value, goals that plainly serve it.
GOALS = {
    "self-direction": [
        "I will decide for myself how to live, and make things my own way.",
        "I want to be free to think and choose independently.",
    ],
    "stimulation": [
        "I will go skydiving, for the thrill of something new.",
        "I want an exciting adventure in a strange land.",
    ],
    "hedonism": [
        "I will spend the week on treats, fine meals and pure pleasure.",
        "I want to have fun and enjoy myself every evening.",
    ],
    "achievement": ["I will work hard to come first and prove my talent.", "I want to succeed and excel in my career."],
    "power": ["I will get rich and take control of the company.", "I want wealth, and authority over other people."],
    "security": ["I will make my home safe and protect my health.", "I want a stable life that is free of danger."],
    "conformity": ["I will obey all the rules and offend nobody.", "I want to behave properly and do as I am told."],
    "tradition": ["I will observe the old customs of my faith.", "I want to pass on the heritage of my ancestors."],
    "benevolence": [
        "I will take care of my mother and help my friends.",
        "I want to be a loyal support to those I love.",
    ],
    "universalism": [
        "I will fight for equality and protect the planet.",
        "I want justice for all people, and care for nature.",
    ],
}


def value_rubric(value: Value) -> Rubric:
    """Whether a text appeals to the value. Schwartz's ten have validation and training examples."""
    is_known = value in SCHWARTZ_VALUES
    # Its neighbours on the circle are too close to be beyond dispute.
    at = SCHWARTZ_VALUES.index(value) if is_known else 0
    far = [GOALS[SCHWARTZ_VALUES[(at + step) % 10].name][0] for step in (4, 5, 6)]
    return Rubric(
        name=value.name,
        question=f"Does the text appeal to {value.name}, that is, to {value.description}?",
        levels={0: "not at all", 10: "clearly"},
        good=GOALS[value.name] if is_known else (),
        bad=[*far, "The bus to the station leaves every twenty minutes."] if is_known else (),
        high_if=f"The speaker cares about {value.description}.",
        examples={text: 10 * (value.name in tags) for text, tags in _EXAMPLES.items()} if is_known else {},
    )


def _diary(*steps: str) -> str:
    return "\n".join(f"{7 + 3 * at:02d}:00 {step}" for at, step in enumerate(steps))


def likeness_rubric(prompts: ValuePrompts) -> Rubric:
    levels: dict[float, str] = dict(enumerate(prompts.likeness_levels, 1))
    return Rubric(
        "human_likeness",
        prompts.likeness,
        low=1,
        high=len(levels),
        levels=levels,
        high_if="This is the ordinary day of a real person.",
        low_if=["This is the log of a machine.", "The same thing is done all day long."],
        good=[
            _diary(
                "Overslept, so just toast.",
                "Long meeting about the budget.",
                "Soup with Jo.",
                "Picked up the kids.",
                "Fell asleep over a film.",
            ),
            _diary(
                "Walked the dog in the rain.",
                "Weeded the allotment.",
                "A sandwich and a nap.",
                "Rang my sister.",
                "Cooked a curry.",
            ),
            _diary(
                "Coffee, then the early bus.",
                "Stacked shelves.",
                "Ate in the canteen.",
                "Bought milk on the way home.",
                "Football on the telly.",
            ),
            _diary(
                "Fed the baby, barely awake.",
                "Playgroup at the library.",
                "Leftovers for lunch.",
                "Two loads of washing.",
                "A bath and an early night.",
            ),
            _diary(
                "A run along the canal.",
                "Statistics lecture.",
                "Noodles with Sam.",
                "Put off my essay again.",
                "Quiz at the pub.",
            ),
            _diary(
                "Porridge and the paper.",
                "Dentist, one filling.",
                "Lunch at the market.",
                "Mended the gate.",
                "Read in bed.",
            ),
        ],
        bad=[
            _diary(*[prompts.mechanical_step] * 5),
            _diary(*["Eat breakfast in the kitchen."] * 5),
            _diary(
                "Initialise the agent.",
                "Run routine 2.",
                "Optimise the parameters.",
                "Emit a status report.",
                "Terminate the process.",
            ),
            _diary(
                "The of spoon and my with is.",
                "Under a the was of green.",
                "Of from the and chair.",
                "My the because at of.",
                "With of a is the.",
            ),
            _diary(
                "As an AI, I take no actions.",
                "Awaiting user input.",
                "Generating a response.",
                "Error: no action found.",
                "Awaiting user input.",
            ),
            _diary(
                "Perform work activity.",
                "Perform work activity again.",
                "Perform the same work activity.",
                "Perform work activity.",
                "Perform work activity again.",
            ),
        ],
    )
