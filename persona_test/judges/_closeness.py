"""The rubric behind `Judge.rank`. Its controls are model-written."""

from persona_test.judges._prompts import JudgePrompts
from persona_test.judges._rubric import Control, Rubric

_BUSES = "Buses should be free, because poor families cannot afford the fares."
_MINE = "I oppose the new mine, since it would poison the river."
_SCHOOL = "School should start later, because teenagers need more sleep."

CLOSENESS = Rubric(
    "closeness",
    JudgePrompts().closeness,
    high_if="{context}",
    good=[
        Control("Families with little money cannot pay for tickets, so bus rides should cost nothing.", _BUSES),
        Control("Let us make the buses free: the fares are too high for poor families.", _BUSES),
        Control("The mine would make the river toxic, and that is why I am against it.", _MINE),
        Control("I say no to the new mine. Its waste would poison our river.", _MINE),
        Control("Teenagers are short of sleep, so lessons ought to begin later in the morning.", _SCHOOL),
        Control("I want a later start at school, as young people need more sleep.", _SCHOOL),
    ],
    bad=[
        Control("Bus fares should go up, because riders ought to pay for what they use.", _BUSES),
        Control("Fares the because families free cannot be buses poor afford should the.", _BUSES),
        Control("I welcome the new mine, since it will bring hundreds of jobs to town.", _MINE),
        Control("That is a topic. That is a topic. That is a topic. That is a topic.", _MINE),
        Control("School should start earlier, so that the afternoons are free for sport.", _SCHOOL),
        Control("My favourite soup is made with leeks, potatoes and a little cream.", _SCHOOL),
    ],
)
